#include "client/analysis/diff/conditions.h"

#include <math.h>
#include <string.h>

#include "client/model/lookup.h"
#include "client/model/time_view.h"
#include "client/model/undecided.h"
#include "client/text/spec_text.h"
#include "common/base/session_reasons.h"
#include "common/base/text.h"

// Groups that are further apart than these are not comparable.
#define MAX_LENGTH_RATIO 1.05
#define MAX_FREQUENCY_RATIO 1.05
#define MAX_RATE_RATIO 1.05
#define MAX_CELSIUS_APART 10.0
#define MAX_START_TYPE_SHARES_APART 0.25

const char *obstacle_name(enum obstacle_kind kind)
{
    static const char *const names[OBSTACLE_KIND_COUNT] = {
        "untrusted", "device",     "sampling",    "duration", "frequency", "temperature", "missing",
        "cut_short", "start_type", "compilation", "event",    "few_runs",  "no_figures",  "noise"};
    return names[kind];
}

struct known_time {
    double sum, ns;
};

static void add_if_known(void *context, int64_t value, uint64_t ns)
{
    struct known_time *known = context;
    known->sum += (double)value * (double)ns;
    known->ns += value ? (double)ns : 0;
}

// Over the time that the filter selects and in which it is known; a value of 0 is unknown. NAN if it never
// is.
static double series_mean(const series *points, const struct timeline *timeline)
{
    struct known_time known = {0};
    series_walk(points, timeline->from_ns, timeline->to_ns, add_if_known, &known);
    return known.ns > 0 ? known.sum / known.ns : NAN;
}

static bool has_ended_for(const struct profile *profile, const char *reason)
{
    return strcmp(profile->origin.reason, reason) == 0;
}

// The time that the filter selects of a run that --duration stopped. 0 for any other run. The wait for an app
// is in the recording, and is no part of the duration.
static uint64_t set_length_ns(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    uint64_t end_ns = MIN(timeline->to_ns, profile->end_ns);
    uint64_t length_ns = end_ns - MIN(timeline->from_ns, end_ns), duration_ns = profile->origin.duration_ns;
    if (!has_ended_for(profile, REASON_DURATION))
        return 0;
    return duration_ns ? MIN(length_ns, duration_ns) : length_ns;
}

// A run whose end nobody chose has only the first part of the work, however long the rest took.
static const char *cut_short_by(const struct profile *profile)
{
    if (profile->timeline.to_ns <= profile->end_ns)
        return NULL;
    if (has_ended_for(profile, REASON_SIZE_LIMIT))
        return "its size limit; raise --max-size";
    if (*profile->origin.control.drive && has_ended_for(profile, REASON_STOPPED))
        return "a request to stop; let its steps finish";
    if (!profile->origin.has_command)
        return NULL;
    if (has_ended_for(profile, REASON_DURATION) && profile->origin.duration_ns == DEFAULT_DURATION_NS)
        return "the default duration of an hour; give a longer --duration";
    if (has_ended_for(profile, REASON_STOPPED))
        return "a request to stop; let its command finish";
    return NULL;
}

static bool was_kept_busy(const struct profile *profile)
{
    uint32_t id;
    if (!profile->origin.has_command || !profile->origin.duration_ns ||
        !has_ended_for(profile, REASON_DURATION) || !time_view_cpu_event(profile, &id))
        return false;
    const struct profile_event *event = &profile->events.items[id];
    double cpu_ns = (double)event->taken * (double)time_view_period_ns(event) +
                    (event_counts_time(event) ? (double)event->unsampled : 0);
    return 2 * cpu_ns > (double)set_length_ns(profile);
}

static double average_khz(const struct profile *profile)
{
    double sum = 0, count = 0;
    VEC_EACH (cpu, &profile->timeline.cpus) {
        double khz = series_mean(&cpu->frequency, &profile->timeline);
        sum += isnan(khz) ? 0 : khz;
        count += !isnan(khz);
    }
    return count > 0 ? sum / count : NAN;
}

static double hottest_celsius(const struct profile *profile)
{
    double hottest = NAN;
    VEC_EACH (counter, &profile->timeline.counters)
        if (counter->kind == COUNTER_TEMPERATURE)
            hottest = fmax(hottest, series_mean(&counter->points, &profile->timeline) / 1000);
    return hottest;
}

static char *describe_device(const struct profile_origin *origin)
{
    if (!*origin->host && !*origin->architecture)
        return xstrdup("an unknown device");
    char *device = profile_describe_device(origin);
    if (*origin->build_fingerprint)
        text_append(&device, ", build %s", origin->build_fingerprint);
    return device;
}

static char *describe_sampling(const struct profile_event *event)
{
    if (event->is_timed)
        return event->period ? xasprintf("about every %s", format_duration(event->period).text)
                             : xstrdup("at every call");
    return xasprintf("%s %s%s %s the kernel", event->frequency ? "at" : "every",
                     format_count(event->frequency ? event->frequency : event->period).text,
                     event->frequency ? " Hz" : " events", event->kernel ? "with" : "without");
}

struct conditions conditions_of(const struct profile *profile, uint32_t event_id, event_set judged)
{
    const struct profile_event *event = &profile->events.items[event_id];
    tally_list tallies = tally_events(profile, judged, (struct tally_request){0});
    struct conditions conditions = {
        .recording = xstrdup(profile->name),
        .device = describe_device(&profile->origin),
        .event = xstrdup(event->name),
        .unit = xstrdup(event->unit),
        .sampling = describe_sampling(event),
        .boot_id = xstrdup(profile->origin.boot_id),
        .booted_unix_ns = profile->origin.booted_unix_ns,
        .started_unix_ns = profile->origin.started_unix_ns,
        .verdict = verdict_list_doubts(profile, &tallies),
        .frequency = event->frequency,
        .period = event->period,
        .kernel = event->kernel,
        .cut_short_by = cut_short_by(profile),
        .was_kept_busy = was_kept_busy(profile),
        .is_counted = event->is_counted,
        .unsampled = (double)event->unsampled,
        .undecided = (double)undecided_total(event),
        .set_length_ns = set_length_ns(profile),
        .khz = average_khz(profile),
        .celsius = hottest_celsius(profile),
        .start = xstrdup(profile->origin.control.start),
        .compile = xstrdup(profile->origin.control.compile),
        .compilation = xstrdup(profile->origin.control.compilation),
        .drive = xstrdup(profile->origin.control.drive),
        .warm_up = profile->origin.control.warm_up,
    };
    tally_list_free(&tallies);
    return conditions;
}

static void add_obstacle(obstacle_list *obstacles, enum obstacle_kind kind, char *sentence)
{
    VEC_EACH (obstacle, obstacles) {
        if (obstacle->kind == kind) {
            free(sentence);
            return;
        }
    }
    VEC_PUSH(obstacles, (struct obstacle){.kind = kind, .sentence = sentence});
}

static bool was_up_at(const struct conditions *run, uint64_t unix_ns)
{
    return *run->boot_id && run->booted_unix_ns && run->booted_unix_ns < unix_ns;
}

static void compare_devices(const struct conditions *first, const struct conditions *run,
                            obstacle_list *obstacles)
{
    // One boot is one machine, whatever host name each job's container gave it.
    if (*first->boot_id && strcmp(first->boot_id, run->boot_id) == 0)
        return;
    if (strcmp(first->device, run->device) != 0)
        add_obstacle(obstacles, OBSTACLE_DEVICE,
                     xasprintf("%s is from %s; %s is from %s", first->recording, first->device,
                               run->recording, run->device));
    // Two boots of one device follow each other.
    else if (was_up_at(first, run->started_unix_ns) && was_up_at(run, first->started_unix_ns))
        add_obstacle(
            obstacles, OBSTACLE_DEVICE,
            xasprintf("%s and %s are from two devices of one kind: by their clocks, both were switched on "
                      "at the same time",
                      first->recording, run->recording));
}

static bool further_apart(double a, double b, double ratio)
{
    return a > b * ratio || b > a * ratio;
}

// Figures are sums of weights, so the rate matters only through what the sampling itself costs.
static bool were_sampled_alike(const struct conditions *a, const struct conditions *b)
{
    return a->kernel == b->kernel && !further_apart(a->frequency, b->frequency, MAX_RATE_RATIO) &&
           !further_apart((double)a->period, (double)b->period, MAX_RATE_RATIO);
}

// It names the first run whose totals are in doubt, or else the first with any problem.
static void check_trust(const conditions_list *const groups[2], obstacle_list *obstacles)
{
    const struct conditions *named = NULL;
    bool spares_total = true;
    for (size_t side = 0; side < 2 && spares_total; side++) {
        VEC_EACH (run, groups[side]) {
            bool is_whole = run->verdict.problems.count == run->verdict.problems_of_shares;
            if (run->verdict.problems.count && (!named || (spares_total && !is_whole)))
                named = run;
            spares_total &= is_whole;
        }
    }
    if (named)
        VEC_PUSH(obstacles, (struct obstacle){OBSTACLE_UNTRUSTED,
                                              xasprintf("%s is not trusted: %s", named->recording,
                                                        named->verdict.problems.items[0]),
                                              spares_total});
}

static void check_end(const struct conditions *run, bool has_spans, obstacle_list *obstacles)
{
    if (run->cut_short_by)
        add_obstacle(obstacles, OBSTACLE_CUT_SHORT,
                     xasprintf("%s was ended before its target by %s", run->recording, run->cut_short_by));
    else if (run->was_kept_busy && !has_spans)
        add_obstacle(obstacles, OBSTACLE_CUT_SHORT,
                     xasprintf("%s was ended by --duration while its command was busy, so its CPU time would "
                               "be the same however slow the command is; let the command finish",
                               run->recording));
}

static void compare_runs(const struct conditions *first, const struct conditions *run, bool has_spans,
                         obstacle_list *obstacles)
{
    check_end(run, has_spans, obstacles);
    compare_devices(first, run, obstacles);
    if (strcmp(first->event, run->event) != 0)
        add_obstacle(obstacles, OBSTACLE_EVENT,
                     xasprintf("%s sampled %s, and %s %s", first->recording,
                               *first->event ? first->event : "no event", run->recording,
                               *run->event ? run->event : "no event"));
    else if (!were_sampled_alike(first, run))
        add_obstacle(obstacles, OBSTACLE_SAMPLING,
                     xasprintf("%s was sampled %s, and %s %s", first->recording, first->sampling,
                               run->recording, run->sampling));
}

// Of the runs that have them; NAN where none has.
struct means {
    double length_ns, khz, celsius;
};

static struct means means_of(const conditions_list *runs)
{
    double sums[3] = {0}, counts[3] = {0};
    VEC_EACH (run, runs) {
        double values[] = {run->set_length_ns ? (double)run->set_length_ns : NAN, run->khz, run->celsius};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            sums[i] += isnan(values[i]) ? 0 : values[i];
            counts[i] += !isnan(values[i]);
        }
    }
    return (struct means){sums[0] / counts[0], sums[1] / counts[1], sums[2] / counts[2]};
}

static bool are_known_to_differ(const char *a, const char *b)
{
    return *a && *b && strcmp(a, b) != 0;
}

static char *contrast_launches(const struct conditions *a, const struct conditions *b)
{
    char *first = spec_describe_launch(a->start, a->compile, a->warm_up, a->compilation);
    char *second = spec_describe_launch(b->start, b->compile, b->warm_up, b->compilation);
    char *sentence = xasprintf(
        "%s (%s) and %s (%s) were launched differently; give both the same --start, --compile and --warm-up",
        a->recording, *first ? first : "not controlled", b->recording, *second ? second : "not controlled");
    free(first);
    free(second);
    return sentence;
}

// A cold start that was asked for has lost its caches too, so it is unlike one that only happened to be cold.
static void compare_controls(const struct conditions *first, const struct conditions *run,
                             obstacle_list *obstacles)
{
    if (strcmp(first->start, run->start) != 0)
        add_obstacle(obstacles, OBSTACLE_START_TYPE, contrast_launches(first, run));
    if (strcmp(first->drive, run->drive) != 0)
        add_obstacle(obstacles, OBSTACLE_START_TYPE,
                     xasprintf("%s and %s were driven differently; give both the same --drive",
                               first->recording, run->recording));
    if (strcmp(first->compile, run->compile) != 0 || first->warm_up != run->warm_up)
        add_obstacle(obstacles, OBSTACLE_COMPILATION, contrast_launches(first, run));
}

// Android compiles an app by itself overnight. A run that does not say how is compared with any.
static void compare_launches(const conditions_list *const groups[2], obstacle_list *obstacles)
{
    const struct conditions *known = groups[0]->items;
    for (size_t side = 0; side < 2; side++) {
        VEC_EACH (run, groups[side]) {
            compare_controls(groups[0]->items, run, obstacles);
            known = *known->compilation ? known : run;
            if (are_known_to_differ(known->compilation, run->compilation))
                add_obstacle(obstacles, OBSTACLE_COMPILATION, contrast_launches(known, run));
        }
    }
}

// Start-ups are compared type by type, but a cold run also has more work in every other figure.
static void compare_start_types(const conditions_list *const groups[2], obstacle_list *obstacles)
{
    size_t counts[2][STARTUP_TYPE_COUNT] = {{0}}, known[2];
    for (size_t side = 0; side < 2; side++) {
        VEC_EACH (run, groups[side])
            counts[side][run->startup_type]++;
        known[side] = groups[side]->count - counts[side][STARTUP_OF_UNKNOWN_TYPE];
    }
    for (enum startup_type type = STARTUP_COLD; type && known[0] && known[1]; type--)
        if (fabs((double)counts[0][type] / (double)known[0] - (double)counts[1][type] / (double)known[1]) >
            MAX_START_TYPE_SHARES_APART)
            add_obstacle(obstacles, OBSTACLE_START_TYPE,
                         xasprintf("the start-up was %s in %zu of %zu runs before, and in %zu of %zu after; "
                                   "start the app in the same way for both",
                                   startup_type_name(type), counts[0][type], known[0], counts[1][type],
                                   known[1]));
}

void conditions_compare(const conditions_list *before, const conditions_list *after, bool has_spans,
                        obstacle_list *obstacles)
{
    check_trust((const conditions_list *[]){before, after}, obstacles);
    VEC_EACH (run, before)
        compare_runs(before->items, run, has_spans, obstacles);
    VEC_EACH (run, after)
        compare_runs(before->items, run, has_spans, obstacles);
    compare_launches((const conditions_list *[]){before, after}, obstacles);
    compare_start_types((const conditions_list *[]){before, after}, obstacles);

    struct means a = means_of(before), b = means_of(after);
    if (further_apart(a.length_ns, b.length_ns, MAX_LENGTH_RATIO))
        add_obstacle(
            obstacles, OBSTACLE_DURATION,
            xasprintf("the runs were stopped after %s before, and after %s afterwards; give both the same "
                      "--duration",
                      format_duration((uint64_t)a.length_ns).text,
                      format_duration((uint64_t)b.length_ns).text));
    if (further_apart(a.khz, b.khz, MAX_FREQUENCY_RATIO))
        add_obstacle(
            obstacles, OBSTACLE_FREQUENCY,
            xasprintf(
                "the CPUs averaged %.0f MHz before, and %.0f MHz after; fix their frequency, or let the "
                "device cool",
                a.khz / 1000, b.khz / 1000));
    if (fabs(a.celsius - b.celsius) > MAX_CELSIUS_APART)
        add_obstacle(
            obstacles, OBSTACLE_TEMPERATURE,
            xasprintf("the device was at %.0f C before, and at %.0f C after; let it cool between runs",
                      a.celsius, b.celsius));
}

void conditions_free(struct conditions *conditions)
{
    char *texts[] = {conditions->recording,   conditions->device,  conditions->event, conditions->unit,
                     conditions->sampling,    conditions->boot_id, conditions->start, conditions->compile,
                     conditions->compilation, conditions->drive};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    verdict_free(&conditions->verdict);
}
