#include "client/load/builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/load/assembly/assemble.h"
#include "client/load/heap_builder.h"
#include "client/load/inferred_names.h"
#include "client/load/naming/build_id.h"
#include "client/load/renamer.h"
#include "client/model/java.h"
#include "client/text/names.h"
#include "common/base/text.h"
#include "common/symbols/zip.h"

struct builder {
    struct profile *profile;
    struct demangler demangler;
    struct renamer *renamer;
    struct id_table libraries, functions, stacks, notes;
    struct key_table stack_frames, threads, symbols;
    VEC(uint32_t) name_of_symbol; // ids of the profile's strings
    task_list sampled_threads;    // under each name, until assembly finds their tasks
    struct trace_log trace;
    struct name_evidence name_evidence;
    struct time_range time, sample_time; // the hints; the second with its margins
    event_set shared_counts;
    struct heap_builder heap;
};

static uint32_t text_id(struct builder *builder, const char *text)
{
    return key_table_intern_text(&builder->profile->strings, text);
}

const char *builder_text(struct builder *builder, const char *text)
{
    return key_table_keep(&builder->profile->strings, text);
}

// Names reach JSON, where two that differed only in invalid bytes would look the same. Frees `name`.
static uint32_t name_id(struct builder *builder, char *name)
{
    uint32_t id = text_id(builder, text_repair_utf8(name));
    free(name);
    return id;
}

struct builder *builder_new(const char *name, const struct load_options *options, uint64_t start_ns,
                            uint64_t end_ns)
{
    struct builder *builder = NEW(struct builder);
    struct profile *profile = builder->profile = NEW(struct profile);
    builder->time = options->time;
    builder->heap.builder = builder;
    struct time_range wanted = options->sample_time;
    builder->sample_time.from_ns = wanted.from_ns - MIN(wanted.from_ns, LOAD_MARGIN_NS);
    builder->sample_time.to_ns = wanted.to_ns ? MAX(wanted.to_ns, wanted.to_ns + LOAD_MARGIN_NS) : 0;
    builder->renamer = renamer_new(builder, options->naming);
    profile->name = builder_text(builder, name);
    profile->start_ns = start_ns;
    profile->end_ns = end_ns;
    profile->trace_log = options->keeps_trace_log ? NEW(struct trace_log) : NULL;

    struct profile_origin *origin = &profile->origin;
    origin->session = origin->target = origin->app = origin->version = "";
    origin->host = origin->architecture = origin->kernel = "";
    origin->model = origin->build_fingerprint = origin->boot_id = "";
    origin->control = (struct run_control){"", "", "", "", 0};
    origin->state = origin->reason = origin->message = "";

    VEC_PUSH(&profile->stacks, (struct profile_stack){0});
    return builder;
}

struct profile *builder_profile(struct builder *builder)
{
    return builder->profile;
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

uint32_t builder_library(struct builder *builder, const char *path, enum code_kind kind, const char *problem,
                         bool is_unread)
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

void builder_build_id(struct builder *builder, uint32_t library, const uint8_t *id, size_t size)
{
    if (!size)
        return;
    const char *text = builder_text(builder, build_id_format(id, size).text);
    struct profile_library *home = &builder->profile->libraries.items[library];
    home->has_several_builds |= *home->build_id && strcmp(home->build_id, text) != 0;
    home->build_id = text;
}

void builder_map_id(struct builder *builder, uint32_t library, const char *id)
{
    if (!*id)
        return;
    const char *text = builder_text(builder, id),
               **known = &builder->profile->libraries.items[library].map_id;
    *known = *known && strcmp(*known, text) != 0 ? SEVERAL_MAP_IDS : text;
}

void builder_lacks_addresses(struct builder *builder, uint32_t library)
{
    builder->profile->libraries.items[library].lacks_addresses = true;
    renamer_leave_alone(builder->renamer, library);
}

void builder_keep_names(struct builder *builder)
{
    renamer_show_art_frames(builder->renamer);
    builder->name_evidence.was_weighed = true;
}

void builder_inferred_name(struct builder *builder, uint32_t pid, const char *name)
{
    VEC_PUSH(&builder->name_evidence.inferred,
             (struct process){.pid = pid, .name = builder_text(builder, name)});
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

static uint32_t add_function(struct builder *builder, uint32_t library, uint32_t name, bool named)
{
    struct profile *profile = builder->profile;
    uint32_t id = id_table_intern(&builder->functions, map_pair(library, name), profile->functions.count);
    if (id == profile->functions.count) {
        const char *text = key_table_text(&profile->strings, name);
        VEC_PUSH(&profile->functions, (struct profile_function){text, library, named, library, NULL});
        struct profile_library *home = &profile->libraries.items[library];
        home->has_symbol_table |= named && home->kind == CODE_GENERATED;
    }
    return id;
}

uint32_t builder_function(struct builder *builder, uint32_t library, const char *symbol, uint64_t address)
{
    const struct profile_library *home = &builder->profile->libraries.items[library];
    return add_function(builder, library, name_function(builder, home, symbol, address),
                        *symbol && home->kind != CODE_UNMAPPED);
}

uint32_t builder_shown_function(struct builder *builder, uint32_t library, const char *name, bool named)
{
    return add_function(builder, library, name_id(builder, xstrdup(name)), named);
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

uint32_t builder_stack_frame_in(struct builder *builder, uint32_t library, uint32_t function,
                                uint64_t address)
{
    const uint64_t key[] = {map_pair(library, function), address};
    uint32_t id = key_table_intern(&builder->stack_frames, key, sizeof key);
    if (id == builder->profile->stack_frames.count)
        VEC_PUSH(&builder->profile->stack_frames, (struct stack_frame){function, 0, address, "", library});
    return id;
}

uint32_t builder_stack_frame(struct builder *builder, uint32_t function, uint64_t address)
{
    return builder_stack_frame_in(builder, builder->profile->functions.items[function].library, function,
                                  address);
}

// New stacks come in chains, each on top of the one before. Only the first of a chain is in the table.
uint32_t builder_stack(struct builder *builder, uint32_t caller, uint32_t frame)
{
    struct profile *profile = builder->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    uint32_t id = caller + 1;
    if (id < profile->stacks.count && (stacks[id].caller != caller || stacks[id].frame != frame))
        id = id_table_intern(&builder->stacks, map_pair(caller, frame), profile->stacks.count);
    if (id == profile->stacks.count)
        VEC_PUSH(&profile->stacks, (struct profile_stack){caller, frame});
    return id;
}

uint32_t builder_thread(struct builder *builder, struct task thread)
{
    struct profile *profile = builder->profile;
    uint32_t name = text_id(builder, thread.name);
    thread.name = key_table_text(&profile->strings, name);
    thread.process_name = builder_text(builder, thread.process_name);

    const uint64_t key[] = {map_pair(thread.pid, thread.tid), thread.born_ns, name};
    uint32_t id = key_table_intern(&builder->threads, key, sizeof key);
    if (id == builder->sampled_threads.count)
        VEC_PUSH(&builder->sampled_threads, thread);
    return id;
}

void builder_package(struct builder *builder, const char *name, uint32_t uid)
{
    VEC_PUSH(&builder->name_evidence.packages, (struct package){builder_text(builder, name), uid});
}

void builder_process_owner(struct builder *builder, uint32_t pid, uint32_t uid)
{
    VEC_PUSH(&builder->name_evidence.owners, (struct process_owner){pid, uid});
}

void builder_sample(struct builder *builder, const struct sample *sample)
{
    struct profile *profile = builder->profile;
    struct sample named = *sample;
    named.stack = renamer_stack(builder->renamer, sample->stack);
    // A recorder hears of the session's start and stop a moment late.
    named.time_ns = trace_log_clamp_time(&builder->trace, sample->time_ns);
    uint64_t wait_ns = event_has_lengths(&profile->events.items[sample->event]) ? sample->weight : 0;
    if (time_range_meets(builder->sample_time, profile->start_ns, named.time_ns,
                         MAX(named.time_ns, named.time_ns + wait_ns)))
        profile_add_sample(profile, &named);
}

struct heap_builder *builder_heap(struct builder *builder)
{
    return &builder->heap;
}

uint32_t builder_shown_stack(struct builder *builder, uint32_t stack)
{
    return renamer_stack(builder->renamer, stack);
}

void builder_unsampled(struct builder *builder, struct unsampled_stretch stretch, bool is_shared)
{
    struct profile *profile = builder->profile;
    builder->shared_counts |= is_shared ? EVENT_BIT(stretch.event) : 0;
    profile->events.items[stretch.event].is_counted = !(builder->shared_counts & EVENT_BIT(stretch.event));
    if (time_range_meets(builder->time, profile->start_ns, profile_clamp_time(profile, stretch.first_ns),
                         stretch.last_ns))
        VEC_PUSH(&profile->unsampled, stretch);
}

void builder_count_loss(const struct builder *builder, struct profile_losses *losses, enum loss_kind kind,
                        uint64_t count, uint64_t first_ns, uint64_t last_ns)
{
    // A missed mapping or name can mislead long after it was missed.
    struct timed_loss loss = {first_ns, kind == LOST_TASK_RECORDS ? UINT64_MAX : last_ns, count, kind};
    if (count && time_range_meets(builder->time, builder->profile->start_ns, loss.first_ns, loss.last_ns))
        VEC_PUSH(&losses->list, loss);
}

void builder_losses(struct builder *builder, struct profile_losses *losses)
{
    losses->events = losses->events ? losses->events : ALL_EVENTS;
    VEC_EACH (known, &builder->profile->losses) {
        if (known->events != losses->events)
            continue;
        VEC_EACH (loss, &losses->list)
            VEC_PUSH(&known->list, *loss);
        VEC_FREE(&losses->list);
        return;
    }
    VEC_PUSH(&builder->profile->losses, *losses);
}

void builder_note(struct builder *builder, enum note_kind kind, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    uint32_t sentence = text_id(builder, must_allocate(length < 0 ? NULL : text));
    free(text);

    struct profile *profile = builder->profile;
    uint32_t id = id_table_intern(&builder->notes, sentence, profile->notes.count);
    if (id == profile->notes.count)
        VEC_PUSH(&profile->notes, (struct profile_note){.text = key_table_text(&profile->strings, sentence)});
    profile->notes.items[id].problem |= kind == NOTE_PROBLEM;
    profile->notes.items[id].is_caveat |= kind == NOTE_CAVEAT;
}

void builder_trace_event(struct builder *builder, const struct trace_event *event)
{
    if (event->kind == TRACE_KIND(FREE))
        heap_builder_add_free(&builder->heap, event);
    else
        trace_log_add(&builder->trace, &builder->profile->strings, event);
    builder->profile->heap.may_lack_frees |= trace_is_gap_in(event, SOURCE_HEAP);
}

void builder_sources(struct builder *builder, source_set sources, uint64_t end_ns)
{
    struct trace_log *trace = &builder->trace;
    trace->sources |= sources;
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (sources & SOURCE_BIT(source))
            trace->source_end_ns[source] = MAX(trace->source_end_ns[source], end_ns);
}

void builder_session(struct builder *builder, uint64_t start_ns, uint64_t end_ns)
{
    builder->trace.has_targets = true;
    builder->trace.start_ns = start_ns;
    builder->trace.end_ns = end_ns;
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
    VEC_EACH (stretch, &profile->unsampled)
        stretch->event = new_id[stretch->event];
    VEC_EACH (losses, &profile->losses) {
        event_set old = losses->events;
        losses->events = 0;
        for (size_t i = 0; i < count; i++)
            losses->events |= old & EVENT_BIT(i) ? EVENT_BIT(new_id[i]) : 0;
    }
}

// Programs tell libraries apart by their paths.
static void mark_unread_duplicates(struct builder *builder)
{
    struct profile *profile = builder->profile;
    for (uint32_t id = 0; id < profile->libraries.count; id++) {
        struct profile_library *library = &profile->libraries.items[id];
        if (!*library->problem ||
            id_table_intern(&builder->libraries, text_id(builder, library->path), id) == id)
            continue;
        library->is_duplicate = true;
        library->path =
            key_table_text(&profile->strings, name_id(builder, xasprintf("%s (unread)", library->path)));
    }
}

struct profile *builder_finish(struct builder *builder, bool is_read, struct error *error)
{
    struct profile *profile = builder->profile;
    if (is_read && builder->trace.overflowed)
        is_read = FAIL(error, ERROR_LIMIT, "%s has more than %s trace events, which is the limit",
                       profile->name, format_count(TRACE_LOG_MAX_EVENTS).text);
    if (is_read) {
        heap_builder_finish(&builder->heap);
        renamer_finish(builder->renamer);
        mark_unread_duplicates(builder);
        VEC_EACH (event, &profile->events)
            builder->trace.sources |= SOURCE_BIT(event->off_cpu ? SOURCE_OFFCPU : SOURCE_STACKS);
        timeline_assemble(profile, &builder->trace, &builder->sampled_threads);
        inferred_names_apply(builder, &builder->name_evidence);
        if (profile->events.count == 0)
            VEC_PUSH(&profile->events, (struct profile_event){.name = "", .unit = "", .kernel = true});
        order_events(profile);
    } else {
        profile_free(profile);
        profile = NULL;
    }

    heap_builder_free(&builder->heap);
    trace_log_free(&builder->trace);
    name_evidence_free(&builder->name_evidence);
    renamer_free(builder->renamer);
    id_table_free(&builder->libraries);
    id_table_free(&builder->functions);
    id_table_free(&builder->stacks);
    id_table_free(&builder->notes);
    key_table_free(&builder->stack_frames);
    key_table_free(&builder->threads);
    key_table_free(&builder->symbols);
    VEC_FREE(&builder->name_of_symbol);
    VEC_FREE(&builder->sampled_threads);
    free(builder);
    return profile;
}
