#include "client/load/builder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/load/assembly/assemble.h"
#include "client/load/naming/build_id.h"
#include "client/load/renamer.h"
#include "client/model/java.h"
#include "client/text/names.h"
#include "common/base/text.h"
#include "common/symbols/zip.h"

// Far more than can be real, and small enough that sums of them stay exact.
#define MAX_LOSS (UINT64_C(1) << 48)

// What the filter must know of a stack.
enum stack_trait {
    HAS_CHOSEN_FUNCTION = 1 << 0,
    HAS_USER_CODE = 1 << 1,
    HAS_UNNAMED_GENERATED_CODE = 1 << 2,
};

struct builder {
    struct profile *profile;
    struct demangler demangler;
    struct renamer *renamer;
    struct id_table libraries, functions, stacks, notes;
    struct key_table frames, threads, symbols;
    VEC(uint32_t) name_of_symbol; // ids of the profile's strings
    struct trace_log trace;

    // The filter's answer for each entry is worked out once, so that a sample costs two look-ups.
    const struct filter *filter;
    VEC(uint8_t) function_traits, stack_traits, thread_passes;
    unsigned tests_ever_passed;
    bool any_sample_passed;
    struct undecided_sums undecided[PROFILE_MAX_EVENTS];
    uint64_t undecided_stacks;
};

static uint32_t text_id(struct builder *builder, const char *text)
{
    return key_table_intern_text(&builder->profile->strings, text);
}

const char *builder_text(struct builder *builder, const char *text)
{
    return key_table_text(&builder->profile->strings, text_id(builder, text));
}

// Names reach JSON, where two that differed only in invalid bytes would look the same. Frees `name`.
static uint32_t name_id(struct builder *builder, char *name)
{
    uint32_t id = text_id(builder, text_repair_utf8(name));
    free(name);
    return id;
}

struct builder *builder_new(const char *name, const struct filter *filter, uint64_t start_ns, uint64_t end_ns)
{
    struct builder *builder = NEW(struct builder);
    struct profile *profile = builder->profile = NEW(struct profile);
    builder->filter = filter;
    builder->renamer = renamer_new(builder, profile, filter->naming);
    profile->name = builder_text(builder, name);
    char *selection = filter_describe(filter, FILTER_ALL);
    profile->selection = builder_text(builder, selection);
    free(selection);
    profile->start_ns = start_ns;
    profile->end_ns = end_ns;

    struct profile_origin *origin = &profile->origin;
    origin->session = origin->target = origin->app = origin->version = "";
    origin->host = origin->architecture = origin->kernel = "";
    origin->model = origin->build_fingerprint = origin->boot_id = "";
    origin->state = origin->reason = origin->message = "";

    VEC_PUSH(&profile->stacks, (struct profile_stack){0});
    VEC_PUSH(&builder->stack_traits, 0);
    return builder;
}

struct profile_origin *builder_origin(struct builder *builder)
{
    return &builder->profile->origin;
}

bool builder_event(struct builder *builder, struct profile_event event, uint32_t *id)
{
    struct profile *profile = builder->profile;
    event.name = builder_text(builder, event.name);
    event.unit = builder_text(builder, event.unit);
    for (*id = 0; *id < profile->events.count; ++*id)
        if (profile->events.items[*id].name == event.name)
            return true;
    if (*id == PROFILE_MAX_EVENTS)
        return false;
    VEC_PUSH(&profile->events, event);
    return true;
}

// A library inside an APK goes by the APK's name too: "base.apk!/lib/arm64-v8a/libx.so".
static const char *base_name_of(const char *path)
{
    const char *name = strstr(path, ZIP_SEPARATOR);
    if (!name)
        return text_basename(path);
    while (name > path && name[-1] != '/')
        name--;
    return name;
}

static uint32_t intern_library(struct builder *builder, const char *path, bool is_unread, enum code_kind kind,
                               const char *problem)
{
    struct profile *profile = builder->profile;
    uint32_t path_id = name_id(builder, xstrdup(path));
    uint32_t id =
        id_table_intern(&builder->libraries, (uint64_t)is_unread << 32 | path_id, profile->libraries.count);
    path = key_table_text(&profile->strings, path_id);
    if (id == profile->libraries.count)
        VEC_PUSH(&profile->libraries,
                 (struct profile_library){path, base_name_of(path), "", "", .kind = kind});
    if (*problem)
        profile->libraries.items[id].problem = builder_text(builder, problem);
    return id;
}

uint32_t builder_library(struct builder *builder, const char *path, enum code_kind kind, const char *problem)
{
    return intern_library(builder, path, false, kind, problem);
}

uint32_t builder_unread_file(struct builder *builder, const char *path, const char *problem)
{
    return intern_library(builder, path, true, CODE_FILE, problem);
}

void builder_build_id(struct builder *builder, uint32_t library, const uint8_t *id, size_t size)
{
    if (!size)
        return;
    const char *text = builder_text(builder, build_id_format(id, size).text);
    struct profile_library *home = &builder->profile->libraries.items[library];
    home->has_several_builds |= *home->build_id && strcmp(home->build_id, text) != 0;
    home->build_id = text;
}

void builder_address_bias(struct builder *builder, uint32_t library, uint64_t bias)
{
    builder->profile->libraries.items[library].address_bias = bias;
}

void builder_has_symbol_table(struct builder *builder, uint32_t library)
{
    builder->profile->libraries.items[library].has_symbol_table = true;
}

void builder_lacks_addresses(struct builder *builder, uint32_t library)
{
    renamer_leave_alone(builder->renamer, library);
}

// Each segment of a recording repeats its symbols, and demangling is the slow part of reading them.
static uint32_t name_of_symbol(struct builder *builder, const char *symbol)
{
    uint32_t id = key_table_intern_text(&builder->symbols, symbol);
    if (id == builder->name_of_symbol.count) {
        uint32_t name = name_id(builder, name_from_symbol(&builder->demangler, symbol));
        VEC_PUSH(&builder->name_of_symbol, name);
    }
    return builder->name_of_symbol.items[id];
}

static uint32_t name_function(struct builder *builder, const struct profile_library *library,
                              const char *symbol, uint64_t address)
{
    if (library->kind == CODE_UNMAPPED)
        return text_id(builder, "[unknown]");
    if (!*symbol)
        return name_id(builder, xasprintf("%.255s+0x%" PRIx64, library->base_name, address));
    if (java_home_of(library) != NOT_JAVA && !text_starts_with(symbol, "_Z"))
        return name_id(builder, java_bare_name(symbol));
    return library->kind == CODE_GENERATED ? name_id(builder, xstrdup(symbol))
                                           : name_of_symbol(builder, symbol);
}

uint32_t builder_function(struct builder *builder, uint32_t library, const char *symbol, uint64_t address)
{
    struct profile *profile = builder->profile;
    struct profile_library *home = &profile->libraries.items[library];
    uint32_t name = name_function(builder, home, symbol, address);
    uint32_t id = id_table_intern(&builder->functions, map_pair(library, name), profile->functions.count);
    if (id == profile->functions.count) {
        const char *text = key_table_text(&profile->strings, name);
        bool named = *symbol && home->kind != CODE_UNMAPPED;
        VEC_PUSH(&profile->functions, (struct profile_function){text, library, named, library});
        home->has_symbol_table |= named && home->kind == CODE_GENERATED;
        bool may_be_chosen = !named || filter_may_pass_function(builder->filter, text);
        VEC_PUSH(&builder->function_traits,
                 (filter_passes_function(builder->filter, text) ? HAS_CHOSEN_FUNCTION : 0) |
                     (home->kind != CODE_KERNEL ? HAS_USER_CODE : 0) |
                     (code_is_generated(home->kind) && may_be_chosen ? HAS_UNNAMED_GENERATED_CODE : 0));
    }
    return id;
}

uint32_t builder_static_function(struct builder *builder, uint32_t library, const char *symbol,
                                 const char *source, uint64_t address)
{
    if (!source || !*source || !*symbol)
        return builder_function(builder, library, symbol, address);
    char *full = name_with_source(symbol, source);
    uint32_t id = builder_function(builder, library, full, address);
    free(full);
    return id;
}

uint32_t builder_frame(struct builder *builder, uint32_t function, uint64_t address)
{
    const uint64_t key[] = {function, address};
    uint32_t id = key_table_intern(&builder->frames, key, sizeof key);
    if (id == builder->profile->frames.count)
        VEC_PUSH(&builder->profile->frames,
                 (struct profile_frame){function, 0, address, "",
                                        builder->profile->functions.items[function].library});
    return id;
}

uint32_t builder_stack(struct builder *builder, uint32_t caller, uint32_t frame)
{
    struct profile *profile = builder->profile;
    uint32_t id = id_table_intern(&builder->stacks, map_pair(caller, frame), profile->stacks.count);
    if (id == profile->stacks.count) {
        uint8_t traits = builder->stack_traits.items[caller] |
                         builder->function_traits.items[profile->frames.items[frame].function];
        VEC_PUSH(&profile->stacks, (struct profile_stack){caller, frame});
        VEC_PUSH(&builder->stack_traits, traits);
    }
    return id;
}

uint32_t builder_thread(struct builder *builder, struct profile_thread thread)
{
    struct profile *profile = builder->profile;
    uint32_t name = text_id(builder, thread.name);
    thread.name = key_table_text(&profile->strings, name);
    thread.process_name = builder_text(builder, thread.process_name);

    const uint64_t key[] = {map_pair(thread.pid, thread.tid), thread.born_ns, name};
    uint32_t id = key_table_intern(&builder->threads, key, sizeof key);
    if (id == profile->threads.count) {
        VEC_PUSH(&profile->threads, thread);
        VEC_PUSH(&builder->thread_passes,
                 filter_test_thread(builder->filter, thread.pid, thread.tid, thread.name));
    }
    return id;
}

static bool passes_time(const struct builder *builder, uint64_t first_ns, uint64_t last_ns)
{
    uint64_t start_ns = builder->profile->start_ns;
    return filter_passes_time(builder->filter, MAX(first_ns, start_ns) - start_ns,
                              MAX(last_ns, start_ns) - start_ns);
}

// A wait is one sample, and covers the time that it weighs. Only its part in the filter's range counts.
static void trim_wait(const struct builder *builder, struct sample *wait)
{
    const struct filter *filter = builder->filter;
    uint64_t start_ns = builder->profile->start_ns;
    uint64_t from_ns = filter->from_ns ? start_ns + filter->from_ns : 0;
    if (wait->time_ns < from_ns && from_ns - wait->time_ns < wait->weight) {
        wait->weight -= from_ns - wait->time_ns;
        wait->time_ns = from_ns;
    }
    if (filter->to_ns && wait->time_ns < start_ns + filter->to_ns)
        wait->weight = MIN(wait->weight, start_ns + filter->to_ns - wait->time_ns);
}

// For a sample that failed the function's test alone. A stack of the kernel's alone has lost no caller: its
// program had gone, or had not yet come.
static void weigh_undecided(struct builder *builder, const struct sample *sample, unsigned traits)
{
    struct undecided_sums *sums = &builder->undecided[sample->event];
    bool is_cut = sample->ending >= ENDING_FIRST_CUT && traits & HAS_USER_CODE;
    builder->undecided_stacks += is_cut || sample->ending == ENDING_NOT_RECORDED;
    if (is_cut)
        sums->cut_weight += sample->weight;
    else if (sample->ending == ENDING_NOT_RECORDED)
        sums->callerless_weight += sample->weight;
    else if (traits & HAS_UNNAMED_GENERATED_CODE)
        sums->unnamed_weight += sample->weight;
}

void builder_sample(struct builder *builder, const struct sample *sample)
{
    struct sample kept = *sample;
    // A recorder hears of the session's start and stop a moment late.
    kept.time_ns = trace_log_clamp_time(&builder->trace, kept.time_ns);
    if (builder->profile->events.items[sample->event].off_cpu && !builder->filter->keeps_all_samples)
        trim_wait(builder, &kept);
    bool in_time = passes_time(builder, kept.time_ns, kept.time_ns);
    uint32_t stack = renamer_stack(builder->renamer, sample->stack);
    unsigned passed = builder->thread_passes.items[sample->thread] | (in_time ? FILTER_TIME : 0) |
                      (builder->stack_traits.items[stack] & HAS_CHOSEN_FUNCTION ? FILTER_FUNCTION : 0);
    builder->tests_ever_passed |= passed;
    builder->profile->events.items[sample->event].taken += in_time;
    builder->undecided[sample->event].taken_weight += in_time ? kept.weight : 0;
    builder->any_sample_passed |= passed == FILTER_ALL;
    if (passed == (FILTER_ALL & ~FILTER_FUNCTION) && builder->filter->functions.count)
        weigh_undecided(builder, &kept, builder->stack_traits.items[stack]);
    if (passed != FILTER_ALL && !builder->filter->keeps_all_samples)
        return;

    kept.stack = stack;
    profile_add_sample(builder->profile, &kept);
}

void builder_unsampled(struct builder *builder, uint32_t event, struct unsampled_stretch stretch)
{
    undecided_add_stretch(builder->profile, event, builder->filter, &builder->undecided[event], stretch);
}

static void add_loss(uint64_t *sum, uint64_t count)
{
    *sum = MIN(*sum + MIN(count, MAX_LOSS), MAX_LOSS);
}

void builder_count_loss(const struct builder *builder, struct profile_losses *losses, enum loss_kind kind,
                        uint64_t count, uint64_t first_ns, uint64_t last_ns)
{
    // A missed mapping or name can mislead long after it was missed.
    if (passes_time(builder, first_ns, kind == LOST_TASK_RECORDS ? UINT64_MAX : last_ns))
        add_loss(&losses->count[kind], count);
}

void builder_losses(struct builder *builder, const struct profile_losses *losses)
{
    event_set events = losses->events ? losses->events : ALL_EVENTS;
    VEC_EACH (known, &builder->profile->losses) {
        if (known->events != events)
            continue;
        for (size_t kind = 0; kind < LOSS_KIND_COUNT; kind++)
            add_loss(&known->count[kind], losses->count[kind]);
        return;
    }
    struct profile_losses copy = *losses;
    copy.events = events;
    VEC_PUSH(&builder->profile->losses, copy);
}

void builder_note(struct builder *builder, const char *text, bool problem)
{
    struct profile *profile = builder->profile;
    uint32_t sentence = text_id(builder, text);
    uint32_t id = id_table_intern(&builder->notes, sentence, profile->notes.count);
    if (id == profile->notes.count)
        VEC_PUSH(&profile->notes, (struct profile_note){key_table_text(&profile->strings, sentence), false});
    profile->notes.items[id].problem |= problem;
}

void builder_trace_event(struct builder *builder, const struct trace_event *event)
{
    trace_log_add(&builder->trace, &builder->profile->strings, event);
}

void builder_sources(struct builder *builder, source_set sources, uint64_t end_ns)
{
    struct trace_log *trace = &builder->trace;
    trace->sources |= sources;
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (sources & SOURCE_BIT(source))
            trace->source_end_ns[source] = MAX(trace->source_end_ns[source], end_ns);
}

void builder_has_targets(struct builder *builder)
{
    builder->trace.has_targets = true;
}

void builder_clip_trace(struct builder *builder, uint64_t start_ns, uint64_t end_ns)
{
    builder->trace.start_ns = start_ns;
    builder->trace.end_ns = end_ns;
}

void builder_span(struct builder *builder, uint64_t start_ns, uint64_t end_ns)
{
    builder->profile->start_ns = start_ns;
    builder->profile->end_ns = end_ns;
}

// Ids were given as events appeared, which depends on which stream wrote first.
static void order_events(struct profile *profile)
{
    size_t count = profile->events.count;
    struct profile_event *events = profile->events.items, ordered[PROFILE_MAX_EVENTS];
    uint8_t new_id[PROFILE_MAX_EVENTS] = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t other = 0; other < count; other++)
            new_id[i] += map_pair(events[other].position, other) < map_pair(events[i].position, i);
        ordered[new_id[i]] = events[i];
    }
    memcpy(events, ordered, count * sizeof *events);

    for (size_t row = 0; row < profile->samples.count; row++)
        profile->samples.event[row] = new_id[profile->samples.event[row]];
    VEC_EACH (losses, &profile->losses) {
        event_set old = losses->events;
        losses->events = 0;
        for (size_t i = 0; i < count; i++)
            losses->events |= old & EVENT_BIT(i) ? EVENT_BIT(new_id[i]) : 0;
    }
}

// Blames the tests that no sample passed, or else all of them together.
static void explain_no_match(const struct builder *builder, struct error *error)
{
    const struct profile *profile = builder->profile;
    unsigned blamed = FILTER_ALL & ~builder->tests_ever_passed;
    char *description = filter_describe(builder->filter, blamed ? blamed : FILTER_ALL);
    bool sampled = profile->events.count > 0 || !profile->timeline.sources || blamed & FILTER_FUNCTION;
    error_set(error, ERROR_NOT_FOUND, "%s has no %s %s", profile->name, sampled ? "samples" : "events",
              description);
    free(description);

    if (blamed == FILTER_TIME)
        error_set(error, error->code, "%s; it lasts %s", error->message,
                  format_duration(profile->end_ns - profile->start_ns).text);
    else if (builder->undecided_stacks)
        error_set(error, error->code, "%s; %s stack%s cut or without callers, and may have been under it",
                  error->message, format_count(builder->undecided_stacks).text,
                  builder->undecided_stacks == 1 ? " is" : "s are");
    else if (sampled && blamed && !(blamed & (FILTER_FUNCTION | FILTER_TIME)))
        error_set(error, error->code, "%s; 'perfctl report --by thread' lists its threads", error->message);
}

// Whether the filter kept any of the timeline. Only samples have functions.
static bool keeps_timeline(struct builder *builder)
{
    const struct timeline *timeline = &builder->profile->timeline;
    if (!(timeline->sources & ~SOURCE_BIT(SOURCE_STACKS)))
        return false;
    const struct filter *filter = builder->filter;
    unsigned passed = filter_test_thread(filter, 0, 0, "");
    bool any_selected = passed == FILTER_OF_THREADS;
    VEC_EACH (task, &timeline->tasks) {
        passed |= filter_test_thread(filter, task->pid, task->tid, task->name);
        any_selected |= task->selected;
    }
    passed |= (timeline->from_ns < timeline->to_ns ? FILTER_TIME : 0) |
              (filter->functions.count ? 0 : FILTER_FUNCTION);
    builder->tests_ever_passed |= passed;
    return any_selected && passed == FILTER_ALL;
}

static bool finish_timeline(struct builder *builder, struct error *error)
{
    struct profile *profile = builder->profile;
    if (builder->trace.overflowed)
        return FAIL(error, ERROR_LIMIT, "%s has more than %s trace events, which is the limit", profile->name,
                    format_count(TRACE_LOG_MAX_EVENTS).text);
    VEC_EACH (event, &profile->events)
        builder->trace.sources |= SOURCE_BIT(event->off_cpu ? SOURCE_OFFCPU : SOURCE_STACKS);
    timeline_assemble(profile, &builder->trace, builder->filter);
    if (!*profile->selection || builder->any_sample_passed || keeps_timeline(builder))
        return true;
    explain_no_match(builder, error);
    return false;
}

// Programs tell libraries apart by their paths.
static void mark_unread_namesakes(struct builder *builder)
{
    struct profile *profile = builder->profile;
    for (uint32_t id = 0; id < profile->libraries.count; id++) {
        struct profile_library *library = &profile->libraries.items[id];
        if (!*library->problem ||
            id_table_intern(&builder->libraries, text_id(builder, library->path), id) == id)
            continue;
        library->is_namesake = true;
        library->path =
            key_table_text(&profile->strings, name_id(builder, xasprintf("%s (unread)", library->path)));
    }
}

static void settle_undecided(struct builder *builder)
{
    struct profile *profile = builder->profile;
    for (uint32_t event = 0; event < profile->events.count; event++) {
        undecided_settle(profile, event, builder->filter, &builder->undecided[event]);
        if (!profile->events.items[event].unsampled)
            continue;
        uint32_t library = builder_library(builder, UNSAMPLED_NAME, CODE_GENERATED, "");
        uint32_t function = builder_function(builder, library, UNSAMPLED_NAME, 0);
        profile->unsampled_stack = builder_stack(builder, EMPTY_STACK, builder_frame(builder, function, 0));
    }
}

struct profile *builder_finish(struct builder *builder, struct error *error)
{
    struct profile *profile = builder->profile;
    renamer_finish(builder->renamer);
    mark_unread_namesakes(builder);
    if (!finish_timeline(builder, error)) {
        builder_discard(builder);
        return NULL;
    }
    settle_undecided(builder);
    if (profile->events.count == 0)
        VEC_PUSH(&profile->events, (struct profile_event){.name = "", .unit = "", .kernel = true});
    order_events(profile);
    builder->profile = NULL;
    builder_discard(builder);
    return profile;
}

void builder_discard(struct builder *builder)
{
    profile_free(builder->profile);
    trace_log_free(&builder->trace);
    renamer_free(builder->renamer);
    id_table_free(&builder->libraries);
    id_table_free(&builder->functions);
    id_table_free(&builder->stacks);
    id_table_free(&builder->notes);
    key_table_free(&builder->frames);
    key_table_free(&builder->threads);
    key_table_free(&builder->symbols);
    VEC_FREE(&builder->name_of_symbol);
    VEC_FREE(&builder->function_traits);
    VEC_FREE(&builder->stack_traits);
    VEC_FREE(&builder->thread_passes);
    free(builder);
}
