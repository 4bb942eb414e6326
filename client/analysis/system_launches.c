#include "client/analysis/system_launches.h"

#include <string.h>
#include <strings.h>

#include "client/model/lookup.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define NAMED_PREFIX "launching: "
#define NUMBERED_PREFIX "launchingActivity#"
#define LOGGER_PREFIX "MetricsLogger:launchObserverNotify"

// What system_server writes in one call is no further apart than this, even if it loses its CPU meanwhile.
#define SAME_CALL_NS (50 * NS_PER_MS)

enum {
    // Far more than ever overlap. It keeps the work in proportion to the recording.
    MOST_OVERLAPPING = 64,
};

enum notice_kind {
    NOTICE_REQUESTED,
    NOTICE_NOT_COUNTED,
    NOTICE_LAUNCHED,
    NOTICE_FINISHED,
    NOTICE_CANCELED,
    NOTICE_KIND_COUNT,
};

// One of MetricsLogger's slices.
struct notice {
    uint64_t time_ns;
    enum notice_kind kind;
    bool taken;
};

// A "launching: PACKAGE" slice, with those that go on from it.
struct named_launch {
    struct system_launch launch;
    bool taken, inside_numbered;
};

struct reading {
    const struct profile *profile;
    const struct timeline *timeline;
    VEC(struct notice) notices;
    VEC(struct named_launch) named;
    system_launch_list launches;
};

const char *startup_type_name(enum startup_type type)
{
    static const char *const names[STARTUP_TYPE_COUNT] = {"", "hot", "relaunch", "warm", "cold"};
    return names[type];
}

enum startup_type startup_type_named(const char *name, size_t length)
{
    for (enum startup_type type = 0; type < STARTUP_TYPE_COUNT; type++)
        if (strlen(startup_type_name(type)) == length && !strncasecmp(name, startup_type_name(type), length))
            return type;
    return STARTUP_OF_UNKNOWN_TYPE;
}

// NULL if the text does not start so.
static const char *after_prefix(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

// ---- MetricsLogger ----

static void read_notices(struct reading *reading)
{
    static const char *const names[NOTICE_KIND_COUNT] = {"IntentStarted", "IntentFailed", "ActivityLaunched",
                                                         "ActivityLaunchFinished", "ActivityLaunchCancelled"};
    VEC_EACH (task, &reading->timeline->tasks) {
        VEC_EACH (slice, &task->slices) {
            const char *name =
                *slice->name == *LOGGER_PREFIX ? after_prefix(slice->name, LOGGER_PREFIX) : NULL;
            for (enum notice_kind kind = 0; name && kind < NOTICE_KIND_COUNT; kind++)
                if (strcmp(name, names[kind]) == 0)
                    VEC_PUSH(&reading->notices, (struct notice){slice->start_ns, kind, false});
        }
    }
    VEC_SORT(&reading->notices, compare_times);
}

// The first notice of either kind in the call that was going on then, or NULL.
static const struct notice *notice_at(const struct reading *reading, uint64_t time_ns, enum notice_kind one,
                                      enum notice_kind other)
{
    size_t first = FIRST_FROM(&reading->notices, time_ns);
    for (size_t i = first; i < MIN(reading->notices.count, first + MOST_OVERLAPPING); i++) {
        const struct notice *notice = &reading->notices.items[i];
        if (notice->time_ns <= time_ns + SAME_CALL_NS && (notice->kind == one || notice->kind == other))
            return notice;
    }
    return NULL;
}

static enum launch_outcome outcome_by_notices(const struct reading *reading,
                                              const struct system_launch *named)
{
    const struct notice *begun = notice_at(reading, named->start_ns, NOTICE_LAUNCHED, NOTICE_NOT_COUNTED);
    const struct notice *ended = notice_at(reading, named->end_ns, NOTICE_FINISHED, NOTICE_CANCELED);
    if (begun && begun->kind == NOTICE_NOT_COUNTED)
        return LAUNCH_SAME_PROCESS;
    return named->outcome == LAUNCH_DISPLAYED && ended && ended->kind == NOTICE_CANCELED ? LAUNCH_CANCELED
                                                                                         : named->outcome;
}

// The last request before that time which has neither failed nor led to another launch, or NULL.
static const struct notice *take_request(struct reading *reading, uint64_t time_ns)
{
    size_t after = FIRST_FROM(&reading->notices, time_ns + 1);
    for (size_t i = after; i > after - MIN(after, MOST_OVERLAPPING); i--) {
        struct notice *notice = &reading->notices.items[i - 1];
        if (notice->kind == NOTICE_NOT_COUNTED || notice->taken)
            break;
        if (notice->kind == NOTICE_REQUESTED) {
            notice->taken = true;
            return notice;
        }
    }
    return NULL;
}

// ---- "launching: PACKAGE" ----

// A program may give a slice of its own such a name. system_server's own name is not always known.
static const char *launched_package(const struct timeline *timeline, const struct async_slice *slice)
{
    const char *package = after_prefix(slice->name, NAMED_PREFIX);
    if (!package || strpbrk(package, " /") || (!strchr(package, '.') && strcmp(package, "android") != 0))
        return NULL;
    return strchr(timeline_process(timeline, slice->pid).name, '.') ? NULL : package;
}

// For a trampoline into another package, Android ends one slice and at once begins the next, with no notice
// between them.
static bool goes_on_in(const struct reading *reading, const struct system_launch *launch,
                       const struct async_slice *slice, const char *package)
{
    return reading->notices.count && launch->outcome == LAUNCH_DISPLAYED &&
           strcmp(launch->package, package) != 0 && slice->start_ns >= launch->end_ns &&
           slice->start_ns <= launch->end_ns + SAME_CALL_NS &&
           FIRST_FROM(&reading->notices, launch->end_ns) ==
               FIRST_FROM(&reading->notices, slice->start_ns + 1);
}

static void read_named(struct reading *reading)
{
    VEC_EACH (slice, &reading->timeline->async_slices) {
        const char *package = launched_package(reading->timeline, slice);
        if (!package)
            continue;
        if (!reading->named.count)
            read_notices(reading);
        struct system_launch *last =
            reading->named.count ? &reading->named.items[reading->named.count - 1].launch : NULL;
        struct system_launch launch = {slice->start_ns, slice->end_ns, package, "",
                                       .outcome = slice->whole ? LAUNCH_DISPLAYED : LAUNCH_UNFINISHED};
        if (last && goes_on_in(reading, last, slice, package)) {
            const char *first = *last->trampoline ? last->trampoline : last->package;
            launch.start_ns = last->start_ns;
            launch.trampoline = strcmp(first, package) == 0 ? "" : first;
            *last = launch;
        } else {
            VEC_PUSH(&reading->named, (struct named_launch){.launch = launch});
        }
    }
}

// After a trampoline, older releases end the slice under the other package's name, which leaves it open.
static void end_at_notice(const struct reading *reading, struct system_launch *launch)
{
    size_t first = FIRST_FROM(&reading->notices, launch->start_ns);
    for (size_t i = first; i < MIN(reading->notices.count, first + MOST_OVERLAPPING); i++) {
        const struct notice *notice = &reading->notices.items[i];
        if (notice->kind == NOTICE_REQUESTED || notice->time_ns > launch->end_ns)
            return;
        if (notice->kind == NOTICE_FINISHED || notice->kind == NOTICE_CANCELED) {
            launch->end_ns = notice->time_ns;
            launch->outcome = LAUNCH_DISPLAYED;
            return;
        }
    }
}

static void add_unnumbered(struct reading *reading)
{
    VEC_EACH (named, &reading->named) {
        const struct notice *request = take_request(reading, named->launch.start_ns);
        if (named->inside_numbered)
            continue;
        struct system_launch launch = named->launch;
        if (launch.outcome == LAUNCH_UNFINISHED)
            end_at_notice(reading, &launch);
        launch.outcome = outcome_by_notices(reading, &launch);
        launch.start_ns = request ? request->time_ns : launch.start_ns;
        launch.start_is_cut = !request && reading->notices.count;
        VEC_PUSH(&reading->launches, launch);
    }
}

// ---- "launchingActivity#N" ----

// Returns what follows the number, or NULL if the name is of another form.
static const char *read_number(const char *name, uint64_t *number)
{
    const char *digits = after_prefix(name, NUMBERED_PREFIX);
    if (!digits || !strspn(digits, "0123456789"))
        return NULL;
    char *rest;
    *number = strtoull(digits, &rest, 10);
    return rest;
}

// `result` is as in "completed-warm:com.example".
static void take_result(struct system_launch *launch, const char *result)
{
    const char *colon = result + strcspn(result, ":"), *type = after_prefix(result, "completed-");
    launch->package = *colon ? colon + 1 : "";
    launch->type = type ? startup_type_named(type, colon - type) : STARTUP_OF_UNKNOWN_TYPE;
    launch->outcome = text_starts_with(result, "completed-same-process") ? LAUNCH_SAME_PROCESS
                      : text_starts_with(result, "completed")            ? LAUNCH_DISPLAYED
                      : *launch->package                                 ? LAUNCH_CANCELED
                                                                         : LAUNCH_FAILED;
}

// Since when nothing has been missing from the recording.
static uint64_t recorded_since(const struct reading *reading, uint64_t time_ns)
{
    size_t after = FIRST_FROM(&reading->timeline->gaps, time_ns);
    return MIN(time_ns,
               MAX(reading->profile->start_ns, after ? reading->timeline->gaps.items[after - 1].end_ns : 0));
}

// A launch has no package until its result is read.
static void begin_numbered(struct reading *reading, const struct async_slice *slice, struct map *awaited)
{
    uint64_t number;
    const char *rest = read_number(slice->name, &number);
    if (!rest || *rest)
        return;
    VEC_PUSH(&reading->launches,
             (struct system_launch){slice->start_ns, slice->end_ns, NULL, "",
                                    .outcome = slice->whole ? LAUNCH_DISPLAYED : LAUNCH_UNFINISHED});
    map_put(awaited, number, reading->launches.count);
}

// Slices and results are read in step, because the numbers begin again if system_server does.
static void read_numbered(struct reading *reading)
{
    const struct timeline *timeline = reading->timeline;
    struct map awaited = {0}; // by number: the launch's place, and one more
    size_t next = 0;
    VEC_EACH (instant, &timeline->instants) {
        uint64_t number, time_ns = instant->time_ns;
        const char *rest = read_number(instant->name, &number);
        if (!rest || *rest != ':')
            continue;
        while (next < timeline->async_slices.count && timeline->async_slices.items[next].start_ns <= time_ns)
            begin_numbered(reading, &timeline->async_slices.items[next++], &awaited);
        size_t place = map_get(&awaited, number);
        map_remove(&awaited, number);
        if (!place)
            VEC_PUSH(&reading->launches,
                     (struct system_launch){recorded_since(reading, time_ns), .trampoline = "",
                                            .outcome = LAUNCH_UNFINISHED, .start_is_cut = true});
        struct system_launch *launch =
            &reading->launches.items[(place ? place : reading->launches.count) - 1];
        launch->end_ns = launch->outcome == LAUNCH_UNFINISHED ? time_ns : launch->end_ns;
        take_result(launch, rest + 1);
    }
    while (next < timeline->async_slices.count)
        begin_numbered(reading, &timeline->async_slices.items[next++], &awaited);
    map_free(&awaited);
}

// The named slice inside a numbered launch tells of a trampoline, and stands in for a result that is missing.
static void join_named(struct reading *reading, struct system_launch *launch)
{
    struct named_launch *own = NULL;
    size_t first = FIRST_FROM(&reading->named, launch->start_ns);
    for (size_t i = first; i < MIN(reading->named.count, first + MOST_OVERLAPPING); i++) {
        struct named_launch *named = &reading->named.items[i];
        if (named->launch.start_ns > launch->end_ns)
            break;
        named->inside_numbered = true;
        if (!own && !named->taken && (!launch->package || !strcmp(launch->package, named->launch.package)))
            own = named;
    }
    if (!own)
        return;
    own->taken = true;
    launch->trampoline = own->launch.trampoline;
    launch->start_ns = launch->start_is_cut ? own->launch.start_ns : launch->start_ns;
    if (!launch->package) {
        launch->package = own->launch.package;
        launch->outcome = outcome_by_notices(reading, &own->launch);
        launch->end_ns = MIN(launch->end_ns, own->launch.end_ns);
    }
}

// Those with a result choose first. One with neither that nor a named slice says nothing, and is dropped.
static void join_all_named(struct reading *reading)
{
    VEC_EACH (launch, &reading->launches)
        if (launch->package && launch->outcome != LAUNCH_FAILED)
            join_named(reading, launch);
    size_t kept = 0;
    VEC_EACH (launch, &reading->launches) {
        if (!launch->package)
            join_named(reading, launch);
        if (launch->package)
            reading->launches.items[kept++] = *launch;
    }
    reading->launches.count = kept;
}

struct system_launches system_launches_find(const struct profile *profile)
{
    struct reading reading = {.profile = profile, .timeline = &profile->timeline};
    read_named(&reading);
    read_numbered(&reading);
    bool traces_hot_starts = reading.launches.count || reading.notices.count;
    join_all_named(&reading);
    add_unnumbered(&reading);
    VEC_SORT(&reading.launches, compare_times);
    VEC_FREE(&reading.notices);
    VEC_FREE(&reading.named);
    return (struct system_launches){reading.launches, traces_hot_starts};
}
