#include "client/formats/perfetto/perfetto_heaps.h"

#include "client/text/layout.h"

// So that sums cannot overflow.
#define MAX_BYTES (UINT64_C(1) << 44)

enum {
    // A few bytes of a dump can count any number of allocations.
    MAX_SAMPLES = 1 << 20,
};

struct dumped_heap {
    uint32_t pid, dumps;
    bool is_java, is_at_peak;
};

// Of one stack, since the dump before.
struct allocations {
    uint64_t time_ns, bytes, count;
    uint32_t heap, stack;
    enum stack_ending ending;
    bool are_retained;
};

// What a heap's dumps last said of a stack.
struct stack_tally {
    struct perfetto_heap_row row;
    struct allocations live;
    uint32_t dump; // from 1
};

static void take_row(struct perfetto_heaps *heaps, const struct perfetto_heap_dump *dump, uint32_t heap,
                     struct perfetto_heap_row row)
{
    enum stack_ending ending;
    uint32_t stack =
        row.callstack ? perfetto_stacks_add(heaps->stacks, dump->sequence, row.callstack, &ending) : NO_STACK;
    if (stack == NO_STACK || row.allocated > MAX_BYTES) {
        heaps->without_stack++;
        return;
    }
    const uint64_t key[] = {heap, row.callstack_id};
    uint32_t id = key_table_intern(&heaps->tally_ids, key, sizeof key);
    VEC_EXTEND_TO(&heaps->tallies, id);
    struct stack_tally *tally = &heaps->tallies.items[id];
    // heapprofd forgets a stack that has nothing live, and then counts it from 0 again.
    uint32_t number = heaps->heaps.items[heap].dumps;
    if (tally->dump + 1 != number || row.allocated < tally->row.allocated ||
        row.allocations < tally->row.allocations)
        tally->row = (struct perfetto_heap_row){0};
    struct allocations since = {dump->time_ns,
                                row.allocated - tally->row.allocated,
                                row.allocations - tally->row.allocations,
                                heap,
                                stack,
                                ending,
                                false};
    if (since.bytes && !dump->is_at_peak)
        VEC_PUSH(&heaps->allocations, since);
    *tally = (struct stack_tally){row, since, number};
    tally->live.bytes = row.allocated - MIN(row.freed, row.allocated);
    tally->live.count = row.allocations - MIN(row.frees, row.allocations);
    tally->live.are_retained = true;
}

void perfetto_heaps_add(struct perfetto_heaps *heaps, const struct perfetto_heap_dump *dump)
{
    const uint64_t key[] = {map_pair(dump->sequence->id, dump->pid), dump->heap};
    uint32_t id = key_table_intern(&heaps->heap_ids, key, sizeof key);
    VEC_EXTEND_TO(&heaps->heaps, id);
    struct dumped_heap *heap = &heaps->heaps.items[id];
    *heap =
        (struct dumped_heap){dump->pid, heap->dumps + 1, dump->is_java, heap->is_at_peak || dump->is_at_peak};
    VEC_EACH (row, &dump->rows)
        take_row(heaps, dump, id, *row);
}

// The samples' weights add up to the bytes exactly.
static void build(struct perfetto_heaps *heaps, const struct allocations *from, uint32_t event,
                  uint64_t count, const struct map *process_names)
{
    uint32_t pid = heaps->heaps.items[from->heap].pid;
    const char *process_name = (const char *)map_get(process_names, pid);
    struct sample sample = {
        from->time_ns, .event = event, .ending = from->ending,
        .thread = builder_thread(heaps->builder, (struct task){pid, 0, "[any thread]", .process_name = ""}),
        .stack = perfetto_stacks_name(heaps->stacks, from->stack, process_name ? process_name : "")};
    count = MAX(MIN(count, from->bytes), 1);
    for (uint64_t i = 0; i < count; i++) {
        sample.weight = from->bytes / count + (i < from->bytes % count);
        builder_sample(heaps->builder, &sample);
    }
}

static void build_all(struct perfetto_heaps *heaps, const struct map *process_names)
{
    struct builder *builder = heaps->builder;
    bool has_event[2] = {false, false}; // by `are_retained`
    VEC_EACH (heap, &heaps->heaps) {
        has_event[false] |= !heap->is_at_peak;
        has_event[true] |= !heap->is_java;
        if (heap->is_java)
            builder_note(builder, NOTE_PLAIN,
                         "`retained` leaves out the Java heap, since ART tells of no free");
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
    VEC_EACH (tally, &heaps->tallies) {
        const struct dumped_heap *heap = &heaps->heaps.items[tally->live.heap];
        if (tally->dump == heap->dumps && tally->live.bytes && !heap->is_java)
            VEC_PUSH(&heaps->allocations, tally->live);
    }
    build_all(heaps, process_names);
    if (heaps->without_stack)
        builder_note(heaps->builder, NOTE_PROBLEM,
                     "%s row%s of the heap profile had to be left out, for a stack that the trace has lost",
                     format_count(heaps->without_stack).text, plural(heaps->without_stack));
    key_table_free(&heaps->heap_ids);
    key_table_free(&heaps->tally_ids);
    VEC_FREE(&heaps->heaps);
    VEC_FREE(&heaps->tallies);
    VEC_FREE(&heaps->allocations);
}
