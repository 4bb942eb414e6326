#include "client/formats/perfetto/perfetto_heaps.h"

#include "client/load/heap_builder.h"
#include "client/text/layout.h"
#include "common/perfetto/heap_history.h"

// So that sums cannot overflow.
#define MAX_BYTES (UINT64_C(1) << 44)

enum {
    // A few bytes of a dump can count any number of allocations.
    MAX_SAMPLES = 1 << 20,
    DUMPS_FOR_GROWTH = 3,
};

// Of one stack: what it allocated and freed since the dump before, or what it retains.
struct allocations {
    uint64_t time_ns, bytes, count, freed;
    uint32_t heap, stack;
    enum stack_ending ending;
    bool are_retained;
};

struct dumped_heap {
    uint32_t pid, dumps;
    bool is_java, is_at_peak;
    struct heap_history history;
    VEC(struct allocations) live; // at its last dump
};

static void take_row(struct perfetto_heaps *heaps, const struct perfetto_heap_dump *dump, uint32_t id,
                     struct perfetto_heap_row row)
{
    struct dumped_heap *heap = &heaps->heaps.items[id];
    enum stack_ending ending;
    uint32_t stack =
        row.callstack ? perfetto_stacks_add(heaps->stacks, dump->sequence, row.callstack, &ending) : NO_STACK;
    if (stack == NO_STACK || row.allocated > MAX_BYTES) {
        heaps->without_stack++;
        return;
    }
    struct perfetto_heap_row change = heap_history_since(&heap->history, row);
    struct allocations since = {
        dump->time_ns, change.allocated, change.allocations, change.freed, id, stack, ending, false};
    if ((since.bytes || since.freed) && !dump->is_at_peak)
        VEC_PUSH(&heaps->allocations, since);
    if (row.allocated > row.freed && !dump->is_java)
        VEC_PUSH(&heap->live, (struct allocations){dump->time_ns, row.allocated - row.freed,
                                                   row.allocations - MIN(row.frees, row.allocations), 0, id,
                                                   stack, ending, true});
    uint64_t mean = row.allocated / MAX(row.allocations, 1);
    if (mean && (!heaps->lightest_sample || mean < heaps->lightest_sample))
        heaps->lightest_sample = mean;
}

void perfetto_heaps_add(struct perfetto_heaps *heaps, const struct perfetto_heap_dump *dump)
{
    const uint64_t key[] = {map_pair(dump->sequence->id, dump->pid), dump->heap};
    uint32_t id = key_table_intern(&heaps->heap_ids, key, sizeof key);
    VEC_EXTEND_TO(&heaps->heaps, id);
    struct dumped_heap *heap = &heaps->heaps.items[id];
    heap->pid = dump->pid;
    heap->is_java = dump->is_java;
    heap->is_at_peak |= dump->is_at_peak;
    heap->live.count = 0;
    heaps->shows_growth |= ++heap->dumps >= DUMPS_FOR_GROWTH && !heap->is_at_peak;
    heaps->interval = MAX(heaps->interval, MIN(dump->interval, MAX_BYTES));
    VEC_EACH (row, &dump->rows)
        take_row(heaps, dump, id, *row);
    heap_history_advance(&heap->history, dump);
}

static void add_to_blocks(struct perfetto_heaps *heaps, struct sample sample, Perfd__HeapEvent kind,
                          uint32_t pid)
{
    sample.event = NOBODY;
    heap_builder_add_sample(builder_heap(heaps->builder), (struct heap_sample){sample, kind, pid, 0, 0});
}

static void build(struct perfetto_heaps *heaps, const struct allocations *from, uint32_t event,
                  uint64_t count, const struct map *process_names)
{
    const struct dumped_heap *heap = &heaps->heaps.items[from->heap];
    bool makes_blocks = heaps->shows_growth && !from->are_retained;
    if (!from->bytes && !makes_blocks)
        return;
    const char *process_name = (const char *)map_get(process_names, heap->pid);
    struct sample sample = {
        from->time_ns, .event = event, .ending = from->ending,
        .thread =
            builder_thread(heaps->builder, (struct task){heap->pid, 0, "[any thread]", .process_name = ""}),
        .stack = perfetto_stacks_name(heaps->stacks, from->stack, process_name ? process_name : "")};
    count = MIN(MAX(count, 1), from->bytes);
    for (uint64_t i = 0; i < count; i++) {
        sample.weight = heap_sample_weight(from->bytes, count, i);
        builder_sample(heaps->builder, &sample);
        if (makes_blocks)
            add_to_blocks(heaps, sample,
                          heap->is_java ? HEAP_EVENT(ALLOCATED_IN_JAVA) : HEAP_EVENT(ALLOCATED), heap->pid);
    }
    sample.weight = from->freed;
    if (makes_blocks && from->freed && !heap->is_java)
        add_to_blocks(heaps, sample, HEAP_EVENT(FREED), heap->pid);
}

static void build_all(struct perfetto_heaps *heaps, const struct map *process_names)
{
    struct builder *builder = heaps->builder;
    bool has_event[2] = {false, false}; // by `are_retained`
    VEC_EACH (heap, &heaps->heaps) {
        has_event[false] |= !heap->is_at_peak;
        has_event[true] |= !heap->is_java;
        if (heap->is_java)
            heap_builder_note_java(builder_heap(builder));
        if (heap->is_at_peak)
            builder_note(builder, NOTE_CAVEAT,
                         "the heap was dumped with dump_at_max, so `retained` is what was live at its peak");
    }
    uint32_t events[2] = {0, 0};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (has_event[i] &&
            !builder_event(builder,
                           (struct profile_event){i ? "retained" : "allocated", "bytes",
                                                  .position = PROFILE_MAX_EVENTS + i, .kernel = true},
                           &events[i])) {
            builder_note(builder, NOTE_PROBLEM, "the heap profile is left out, past the limit of %d events",
                         PROFILE_MAX_EVENTS);
            return;
        }
    uint64_t total = 0;
    VEC_EACH (each, &heaps->allocations)
        total += each->count = MIN(each->count, UINT32_MAX);
    uint64_t per_sample = total / MAX_SAMPLES + 1;
    if (per_sample > 1)
        builder_note(builder, NOTE_PLAIN,
                     "each of the heap's samples stands for up to %s that heapprofd took",
                     format_count(per_sample).text);
    VEC_EACH (each, &heaps->allocations)
        if (has_event[each->are_retained])
            build(heaps, each, events[each->are_retained], (each->count + per_sample - 1) / per_sample,
                  process_names);
}

void perfetto_heaps_finish(struct perfetto_heaps *heaps, const struct map *process_names)
{
    VEC_EACH (heap, &heaps->heaps) {
        VEC_EACH (live, &heap->live)
            VEC_PUSH(&heaps->allocations, *live);
        VEC_FREE(&heap->live);
        heap_history_free(&heap->history);
    }
    // No sample weighs less than the interval, which older dumps do not give.
    if (heaps->shows_growth)
        builder_profile(heaps->builder)->heap.period =
            heaps->interval ? heaps->interval : heaps->lightest_sample;
    build_all(heaps, process_names);
    if (heaps->without_stack)
        builder_note(heaps->builder, NOTE_PROBLEM,
                     "%s row%s of the heap profile had to be left out, for a stack that the trace has lost",
                     format_count(heaps->without_stack).text, plural(heaps->without_stack));
    key_table_free(&heaps->heap_ids);
    VEC_FREE(&heaps->heaps);
    VEC_FREE(&heaps->allocations);
}
