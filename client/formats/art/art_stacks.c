#include "client/formats/art/art_stacks.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/perf_data/event.h"

// ART's sampler sleeps and then stops every thread, which it cannot do faster than this.
#define SHORTEST_INTERVAL_NS (20 * NS_PER_US)
// How much CPU time, or time off the CPU, may be put at the wrong end of a stretch.
#define PIECE_NS (5 * NS_PER_MS)

enum {
    MAX_PIECES = 256,           // of one stretch
    MAX_EXTRA_PIECES = 1000000, // in all
    METHOD_BYTES = 16,          // methods get made-up addresses, which exports need
};

typedef VEC(uint32_t) number_list;

struct converter {
    struct art_trace *trace;
    struct builder *builder;
    struct art_findings findings;
    uint32_t cpu_event, wait_event, wall_event, calls_event;
    uint32_t library;
    uint32_t *frames;     // by method, plus 1; the last is for time outside all of them
    uint32_t *open_calls; // by method, while a thread is matched
    uint64_t extra_pieces;
    // Of the thread that is being converted.
    number_list stacks; // one for each open call
    uint32_t thread;
    uint64_t now_ns;
};

// ---- Sampled or instrumented ----

// No file says which. All the records of one sample have one time, and its exits come before its entries.
static bool looks_sampled(const struct art_trace *trace, uint64_t *shortest_ns)
{
    uint64_t simultaneous = 0;
    *shortest_ns = UINT64_MAX;
    VEC_EACH (thread, &trace->threads) {
        VEC_EACH (record, &thread->records) {
            bool is_first = record == thread->records.items;
            if (record->action == ART_UNWIND || (is_first && record->action != ART_ENTER))
                return false;
            if (is_first)
                continue;
            uint64_t gap_ns = record->wall - record[-1].wall;
            if (!gap_ns && record[-1].action == ART_ENTER && record->action != ART_ENTER)
                return false;
            simultaneous += !gap_ns;
            *shortest_ns = gap_ns ? MIN(*shortest_ns, gap_ns) : *shortest_ns;
        }
    }
    return trace->has_wall ? simultaneous && *shortest_ns >= SHORTEST_INTERVAL_NS
                           : 2 * simultaneous > trace->record_count;
}

// A sample that finds the same stack leaves no record, so only the shortest gaps are one interval.
static uint64_t find_interval_ns(const struct art_trace *trace, uint64_t shortest_ns)
{
    uint64_t sum_ns = 0, count = 0;
    VEC_EACH (thread, &trace->threads) {
        for (size_t i = 1; i < thread->records.count; i++) {
            uint64_t gap_ns = thread->records.items[i].wall - thread->records.items[i - 1].wall;
            bool is_one = gap_ns && gap_ns - shortest_ns < shortest_ns / 2;
            sum_ns += is_one ? gap_ns : 0;
            count += is_one;
        }
    }
    return count ? sum_ns / count : 0;
}

// ---- Matching exits to entries ----

// Sets each record's `exits`. Returns the methods that were entered before the first record, innermost first.
static number_list match_exits(struct converter *converter, struct art_thread *thread)
{
    number_list open = {0}, earlier = {0};
    uint32_t *open_calls = converter->open_calls;
    VEC_EACH (record, &thread->records) {
        if (record->action == ART_ENTER) {
            VEC_PUSH(&open, record->method);
            open_calls[record->method]++;
        } else if (!open.count) {
            record->exits = record->method != ART_INNERMOST;
            if (record->exits)
                VEC_PUSH(&earlier, record->method);
        } else if (record->method != ART_INNERMOST && !open_calls[record->method]) {
            converter->findings.stray_exits++;
        } else {
            uint32_t left;
            do {
                open_calls[left = open.items[--open.count]]--;
                record->exits++;
            } while (record->method != ART_INNERMOST && left != record->method);
            converter->findings.skipped_exits += record->exits - 1;
        }
    }
    VEC_EACH (method, &open)
        open_calls[*method] = 0;
    VEC_FREE(&open);
    return earlier;
}

// ---- Stacks ----

static uint32_t frame_of(struct converter *converter, uint32_t place)
{
    if (!converter->frames[place]) {
        const struct art_trace *trace = converter->trace;
        const char *name =
            place < trace->methods.count ? trace->methods.items[place].name : "[no traced method]";
        char *unknown = name ? NULL : xasprintf("[method 0x%" PRIx64 "]", trace->methods.items[place].id);
        converter->findings.unnamed_methods += !name;
        uint64_t address = (place + UINT64_C(1)) * METHOD_BYTES;
        uint32_t function =
            builder_function(converter->builder, converter->library, name ? name : unknown, address);
        converter->frames[place] = 1 + builder_stack_frame(converter->builder, function, address);
        free(unknown);
    }
    return converter->frames[place] - 1;
}

// Past the limit on depth, the innermost method takes the last place, so that self time stays right.
static void enter(struct converter *converter, uint32_t method)
{
    size_t callers = MIN(converter->stacks.count, PROFILE_MAX_DEPTH - 1);
    converter->findings.too_deep += callers < converter->stacks.count;
    uint32_t caller = callers ? converter->stacks.items[callers - 1] : EMPTY_STACK;
    VEC_PUSH(&converter->stacks, builder_stack(converter->builder, caller, frame_of(converter, method)));
}

static void add_sample(struct converter *converter, uint32_t event, uint64_t time_ns, uint64_t weight)
{
    const number_list *stacks = &converter->stacks;
    // Between two messages a looper is idle.
    if (!weight || (!stacks->count && converter->trace->is_of_messages))
        return;
    uint32_t stack = stacks->count ? stacks->items[stacks->count - 1]
                                   : builder_stack(converter->builder, EMPTY_STACK,
                                                   frame_of(converter, converter->trace->methods.count));
    builder_sample(converter->builder,
                   &(struct sample){.time_ns = builder_profile(converter->builder)->start_ns + time_ns,
                                    .weight = weight,
                                    .thread = converter->thread,
                                    .stack = stack,
                                    .event = event});
}

static void spend(struct converter *converter, uint32_t event, uint64_t ns)
{
    add_sample(converter, event, converter->now_ns, ns);
    converter->now_ns += ns;
}

// Nothing says when in a stretch the thread ran, so a long one has its CPU time spread over it. The clocks
// are read a moment apart, and CPU time that does not fit is taken from the next wait.
static void add_stretch(struct converter *converter, uint64_t cpu_ns, uint64_t end_ns)
{
    if (!converter->trace->has_cpu) {
        spend(converter, converter->wall_event, end_ns - converter->now_ns);
        return;
    }
    uint64_t wait_ns = converter->trace->has_wall ? end_ns - MIN(end_ns, converter->now_ns + cpu_ns) : 0;
    uint64_t extra = MIN(MIN(cpu_ns, wait_ns) / PIECE_NS, MAX_PIECES - 1);
    extra = MIN(extra, MAX_EXTRA_PIECES - converter->extra_pieces);
    converter->extra_pieces += extra;
    for (uint64_t pieces = extra + 1; pieces; pieces--) {
        uint64_t running_ns = cpu_ns / pieces, waiting_ns = wait_ns / pieces;
        spend(converter, converter->cpu_event, running_ns);
        spend(converter, converter->wait_event, waiting_ns);
        cpu_ns -= running_ns;
        wait_ns -= waiting_ns;
    }
}

static uint32_t add_event(struct converter *converter, struct profile_event event)
{
    uint32_t id;
    event.position = builder_profile(converter->builder)->events.count;
    event.kernel = true;
    builder_event(converter->builder, event, &id);
    return id;
}

static uint32_t add_time_event(struct converter *converter, struct profile_event event)
{
    event.unit = "ns";
    event.is_timed = true;
    event.period = converter->findings.interval_ns;
    return add_event(converter, event);
}

// A thread that is still in a method at the end has no record there, and nor has a sampled one that ends.
static void add_time_after_records(struct converter *converter, bool is_main)
{
    const struct art_trace *trace = converter->trace;
    struct art_findings *findings = &converter->findings;
    if (!converter->stacks.count || !trace->has_wall || trace->elapsed_ns <= converter->now_ns ||
        trace->overflowed || trace->is_cut || trace->wraps)
        return;
    uint64_t ns = trace->elapsed_ns - converter->now_ns;
    if (findings->is_sampled && !is_main) {
        findings->open_threads++;
        findings->open_ns += ns;
    } else if (trace->has_cpu) {
        findings->unknown_cpu_ns += ns;
        spend(converter, add_time_event(converter, (struct profile_event){"cpu-unknown", .is_view = true}),
              ns);
    } else {
        spend(converter, converter->wall_event, ns);
    }
}

static void convert_thread(struct converter *converter, struct art_thread *thread, struct task task)
{
    number_list earlier = match_exits(converter, thread);
    converter->thread = builder_thread(converter->builder, task);
    converter->stacks.count = 0;
    while (earlier.count)
        enter(converter, earlier.items[--earlier.count]);
    VEC_FREE(&earlier);

    converter->now_ns = thread->records.items[0].wall;
    VEC_EACH (record, &thread->records) {
        if (record > thread->records.items)
            add_stretch(converter, record->cpu - record[-1].cpu, record->wall);
        converter->stacks.count -= MIN((size_t)record->exits, converter->stacks.count);
        if (record->action != ART_ENTER)
            continue;
        enter(converter, record->method);
        if (!converter->findings.is_sampled)
            add_sample(converter, converter->calls_event, converter->now_ns, 1);
    }
    add_time_after_records(converter, task.tid == task.pid);
    VEC_FREE(&thread->records);
}

static void add_events(struct converter *converter)
{
    const struct art_trace *trace = converter->trace;
    if (trace->has_cpu)
        converter->cpu_event = add_time_event(converter, (struct profile_event){.name = "thread-cpu"});
    else
        converter->wall_event = add_time_event(converter, (struct profile_event){"wall", .is_view = true});
    if (trace->has_cpu && trace->has_wall)
        converter->wait_event =
            add_time_event(converter, (struct profile_event){OFF_CPU_EVENT_NAME, .off_cpu = true});
    if (!converter->findings.is_sampled)
        converter->calls_event = add_event(converter, (struct profile_event){"calls", "calls", .period = 1});
}

// Since Android 14 ART numbers the threads itself, as Dalvik did, and before that it cut their ids to 16
// bits. So the main thread is known by its name, and gets the process's id.
static void convert_threads(struct converter *converter)
{
    const struct art_trace *trace = converter->trace;
    uint32_t main_id = trace->pid;
    for (size_t i = trace->threads.count; i-- > 0;)
        if (trace->threads.items[i].name && strcmp(trace->threads.items[i].name, "main") == 0)
            main_id = trace->threads.items[i].id;
    VEC_EACH (thread, &trace->threads)
        if (thread->id == trace->pid && thread->name && strcmp(thread->name, "main") == 0)
            main_id = thread->id;
    uint32_t pid = trace->pid ? trace->pid : main_id;

    struct profile *profile = builder_profile(converter->builder);
    uint64_t end_ns = trace->has_wall && !trace->overflowed && !trace->is_cut ? trace->elapsed_ns : 0;
    VEC_EACH (thread, &trace->threads) {
        if (!thread->records.count)
            continue;
        uint32_t tid = thread->id == main_id ? pid : thread->id == pid ? main_id : thread->id;
        convert_thread(converter, thread,
                       (struct task){pid, tid, thread->name ? thread->name : "", .process_name = ""});
        end_ns = MAX(end_ns, converter->now_ns);
    }
    profile->end_ns = profile->start_ns + end_ns;
}

struct art_findings art_add_stacks(struct art_trace *trace, struct builder *builder)
{
    struct converter converter = {.trace = trace,
                                  .builder = builder,
                                  .library = builder_library(builder, "[Java]", CODE_DEX, "", false),
                                  .frames = xcalloc(trace->methods.count + 1, sizeof(uint32_t)),
                                  .open_calls = xcalloc(trace->methods.count + 1, sizeof(uint32_t))};
    uint64_t shortest_ns;
    converter.findings.is_sampled = looks_sampled(trace, &shortest_ns) && !trace->is_of_messages;
    if (converter.findings.is_sampled && trace->has_wall)
        converter.findings.interval_ns = find_interval_ns(trace, shortest_ns);
    add_events(&converter);
    convert_threads(&converter);
    VEC_FREE(&converter.stacks);
    free(converter.frames);
    free(converter.open_calls);
    return converter.findings;
}
