#include "client/load/heap_builder.h"

#include <string.h>

#include "client/model/lookup.h"
#include "common/base/text.h"
#include "common/recording/heap_signals.h"

struct heap_change {
    struct heap_sample taken; // with HEAP_EVENT_NONE, a free by address
    size_t order;
};

// What is known of a block only while it is paired. Each is beside its block.
struct pairing {
    uint32_t change;
    uint32_t below, earlier; // plus 1: the last live block of its stack, and the last of its process
};

struct matcher {
    struct heap *heap;
    const struct heap_change *changes;
    VEC(struct pairing) pairings;
    struct key_table places;  // of a process, and an address or a stack
    id_list latest_at_place;  // plus 1
    struct map latest_of_pid; // plus 1
};

void heap_builder_note_java(struct heap_builder *heap)
{
    builder_note(heap->builder, NOTE_PLAIN,
                 "`retained` leaves out the Java heap, since ART tells of no free");
}

bool heap_builder_add_event(struct heap_builder *heap, struct profile_event event, Perfd__HeapEvent kind,
                            uint32_t *id, event_set *events)
{
    struct heap *own = &builder_profile(heap->builder)->heap;
    own->period = MAX(own->period, event.period);
    event.name = "allocated";
    event.unit = "bytes";
    // It would be taken for a count of events that no sample can exceed.
    event.period = 0;
    if (!builder_event(heap->builder, event, id))
        return false;
    if (kind == HEAP_EVENT(ALLOCATED_IN_JAVA)) {
        heap_builder_note_java(heap);
        return true;
    }
    event.name = "retained";
    event.position++;
    heap->has_retained = builder_event(heap->builder, event, &heap->retained);
    *events |= heap->has_retained ? EVENT_BIT(heap->retained) : 0;
    return heap->has_retained;
}

// Who allocated is whoever called these.
static uint32_t without_allocator(const struct profile *profile, uint32_t stack)
{
    static text_patterns allocators = {"malloc",         "calloc",   "realloc", "reallocarray",
                                       "aligned_alloc",  "memalign", "valloc",  "operator new*",
                                       "posix_memalign", NULL};
    while (profile->stacks.items[stack].caller != EMPTY_STACK &&
           (strcmp(profile_library_of(profile, stack)->base_name, HEAP_LIBRARY) == 0 ||
            text_matches_any(allocators, profile->functions.items[profile_function_of(profile, stack)].name)))
        stack = profile->stacks.items[stack].caller;
    return stack;
}

void heap_builder_add_sample(struct heap_builder *heap, struct heap_sample sample)
{
    sample.sample.stack = without_allocator(builder_profile(heap->builder), sample.sample.stack);
    VEC_PUSH(&heap->changes, (struct heap_change){sample, heap->changes.count});
    if (sample.kind != HEAP_EVENT(FREED) && sample.sample.event != NOBODY)
        builder_sample(heap->builder, &sample.sample);
}

void heap_builder_add_free(struct heap_builder *heap, const struct trace_event *event)
{
    struct heap_sample sample = {
        .sample.time_ns = event->time_ns, .pid = event->free.pid, .address = event->free.address};
    VEC_PUSH(&heap->changes, (struct heap_change){sample, heap->changes.count});
}

// A dump tells of allocations and of their frees at one time.
static int compare_changes(const void *left, const void *right)
{
    const struct heap_change *a = left, *b = right;
    bool frees[] = {a->taken.kind == HEAP_EVENT(FREED), b->taken.kind == HEAP_EVENT(FREED)};
    return a->taken.sample.time_ns != b->taken.sample.time_ns
               ? COMPARE(a->taken.sample.time_ns, b->taken.sample.time_ns)
           : frees[0] != frees[1] ? COMPARE(frees[0], frees[1])
                                  : COMPARE(a->order, b->order);
}

static uint32_t *latest_at(struct matcher *matcher, const struct heap_sample *taken)
{
    const uint64_t key[] = {map_pair(taken->pid, taken->address ? 0 : taken->sample.stack), taken->address};
    uint32_t id = key_table_intern(&matcher->places, key, sizeof key);
    VEC_EXTEND_TO(&matcher->latest_at_place, id);
    return &matcher->latest_at_place.items[id];
}

static void end_block(struct heap_block *block, uint64_t time_ns)
{
    block->freed_ns = MIN(block->freed_ns, time_ns);
}

// An address that is given out again has been freed, though that was not seen.
static void allocate(struct matcher *matcher, const struct heap_change *change)
{
    const struct heap_sample *taken = &change->taken;
    struct heap *heap = matcher->heap;
    bool is_java = taken->kind == HEAP_EVENT(ALLOCATED_IN_JAVA);
    uint32_t none = 0, *latest = is_java ? &none : latest_at(matcher, taken);
    if (*latest && taken->address)
        end_block(&heap->blocks.items[*latest - 1], taken->sample.time_ns);
    VEC_PUSH(&matcher->pairings, (struct pairing){change - matcher->changes, *latest,
                                                  map_get(&matcher->latest_of_pid, taken->pid)});
    VEC_PUSH(&heap->blocks, (struct heap_block){taken->sample.time_ns, NEVER_NS, taken->sample.weight,
                                                taken->size, taken->pid, taken->sample.stack, is_java});
    *latest = heap->blocks.count;
    map_put(&matcher->latest_of_pid, taken->pid, heap->blocks.count);
}

// A dump does not say which of a stack's bytes were freed. Most die young.
static void free_bytes(struct matcher *matcher, const struct heap_sample *taken)
{
    struct heap *heap = matcher->heap;
    uint32_t *latest = latest_at(matcher, taken);
    for (uint64_t left = taken->sample.weight; left && *latest;) {
        struct heap_block *block = &heap->blocks.items[*latest - 1], part = *block;
        struct pairing pairing = matcher->pairings.items[*latest - 1];
        if (block->weight <= left) {
            left -= block->weight;
            end_block(block, taken->sample.time_ns);
            *latest = pairing.below;
            continue;
        }
        block->weight -= part.weight = left;
        part.freed_ns = taken->sample.time_ns;
        VEC_PUSH(&heap->blocks, part);
        VEC_PUSH(&matcher->pairings, pairing);
        return;
    }
}

static void free_address(struct matcher *matcher, const struct heap_sample *taken)
{
    struct heap_block *blocks = matcher->heap->blocks.items;
    if (taken->address) {
        uint32_t latest = *latest_at(matcher, taken);
        if (latest)
            end_block(&blocks[latest - 1], taken->sample.time_ns);
        return;
    }
    for (uint32_t id = map_get(&matcher->latest_of_pid, taken->pid); id;
         id = matcher->pairings.items[id - 1].earlier)
        end_block(&blocks[id - 1], taken->sample.time_ns);
    map_remove(&matcher->latest_of_pid, taken->pid);
}

static void note_lost_frees(const struct heap_builder *heap, struct profile *profile)
{
    VEC_EACH (losses, &profile->losses)
        VEC_EACH (loss, &losses->list)
            profile->heap.may_lack_frees |=
                losses->events & EVENT_BIT(heap->retained) && loss->kind != LOST_TASK_RECORDS;
    if (profile->heap.may_lack_frees)
        builder_note(heap->builder, NOTE_PROBLEM,
                     "records of the heap were lost, so some of what seems retained may have been freed");
}

static void note_libraries(const struct heap_builder *heap, const struct profile *profile)
{
    static text_patterns runtimes = {"libjvm.so", "libnode.so*", "node", "libcoreclr.so",
                                     "python*",   "libpython*",  NULL};
    bool has_other_events = false, is_preloaded = false;
    VEC_EACH (event, &profile->events)
        has_other_events |= !event_counts_bytes(event) && !event->off_cpu;
    VEC_EACH (library, &profile->libraries)
        is_preloaded |= strcmp(library->base_name, HEAP_LIBRARY) == 0;
    if (is_preloaded && has_other_events)
        builder_note(heap->builder, NOTE_PLAIN,
                     "time in " HEAP_LIBRARY " is what sampling the heap cost the program");
    VEC_EACH (library, &profile->libraries)
        if (is_preloaded && text_matches_any(runtimes, library->base_name))
            builder_note(heap->builder, NOTE_PLAIN,
                         "%s keeps objects in memory of its own, which is not seen", library->base_name);
}

void heap_builder_finish(struct heap_builder *heap)
{
    struct profile *profile = builder_profile(heap->builder);
    VEC_SORT(&heap->changes, compare_changes);
    struct matcher matcher = {&profile->heap, .changes = heap->changes.items};
    VEC_EACH (change, &heap->changes) {
        if (change->taken.kind == HEAP_EVENT(NONE))
            free_address(&matcher, &change->taken);
        else if (change->taken.kind == HEAP_EVENT(FREED))
            free_bytes(&matcher, &change->taken);
        else
            allocate(&matcher, change);
    }
    for (size_t i = 0; i < matcher.pairings.count; i++) {
        struct heap_block *block = &profile->heap.blocks.items[i];
        struct sample sample = heap->changes.items[matcher.pairings.items[i].change].taken.sample;
        sample.event = heap->retained;
        sample.weight = block->weight;
        if (heap->has_retained && block->freed_ns == NEVER_NS && !block->is_java)
            builder_sample(heap->builder, &sample);
        block->stack = builder_shown_stack(heap->builder, block->stack);
    }
    VEC_SORT(&profile->heap.blocks, compare_times);
    if (heap->has_retained)
        note_lost_frees(heap, profile);
    note_libraries(heap, profile);
    VEC_FREE(&matcher.pairings);
    VEC_FREE(&matcher.latest_at_place);
    key_table_free(&matcher.places);
    map_free(&matcher.latest_of_pid);
}

void heap_builder_free(struct heap_builder *heap)
{
    VEC_FREE(&heap->changes);
}
