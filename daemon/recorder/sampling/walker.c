#include "daemon/recorder/sampling/walker.h"

#include "common/unwind/walk.h"
#include "daemon/recorder/sampling/frame_list.h"
#include "daemon/recorder/sampling/walk_cache.h"

#define END(name) PERFD__STACK_END__STACK_END_##name

enum {
    LARGEST_COPY = 64 << 10,
    PREFETCH_BYTES = 4096,
    CACHE_LINE = 64,
    // Samples of different CPUs come mixed, and those of one are mostly of one thread.
    WALK_CACHES = 16,
};

struct walker {
    struct frame_list frames;
    Perfd__CallGraph call_graph;
    size_t max_chain;
    struct binary *kernel;
    struct walk_cache caches[WALK_CACHES];

    // The walk in hand.
    struct walk_cache *cache;
    size_t joined; // frames taken over from the cache
};

struct walker *walker_new(const struct loader *loader, Perfd__CallGraph call_graph)
{
    struct walker *walker = NEW(struct walker);
    walker->frames.loader = loader;
    walker->call_graph = call_graph;
    walker->max_chain = MIN(perf_event_max_chain(), MAX_FRAMES / 2);
    walker->kernel = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL, "[kernel]");
    walker->frames.unmapped = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_UNMAPPED, "[unknown]");
    return walker;
}

void walker_free(struct walker *walker)
{
    if (!walker)
        return;
    for (size_t i = 0; i < WALK_CACHES; i++)
        walk_cache_free(&walker->caches[i]);
    binary_release(walker->kernel);
    binary_release(walker->frames.unmapped);
    free(walker);
}

void walker_forget(struct walker *walker)
{
    for (size_t i = 0; i < WALK_CACHES; i++)
        walk_cache_forget(&walker->caches[i]);
}

static const struct unwind_rule *add_frame(void *context, const struct unwind_cursor *cursor,
                                           bool is_innermost)
{
    struct walker *walker = context;
    const struct unwind_rule *rule = frame_list_add(&walker->frames, unwind_address(cursor), is_innermost);
    if (!rule || walker->frames.waiting)
        return NULL;
    walker->frames.stack_pointers[walker->frames.count - 1] = cursor->registers[cursor->arch->sp];
    // What ART's address meant a sample ago, it may no longer.
    struct frame frame = walker->frames.items[walker->frames.count - 1];
    walk_cache_add(walker->cache, cursor, frame.binary->methods ? &rule_none : rule, frame);
    return rule;
}

static bool add_rest(void *context, const struct unwind_cursor *cursor)
{
    struct walker *walker = context;
    walker->joined = walk_cache_join(walker->cache, cursor);
    struct frame_list *frames = &walker->frames;
    for (size_t i = walker->joined; i-- > 0 && frames->count < MAX_FRAMES; frames->count++) {
        frames->items[frames->count] = walker->cache->kept.items[i].frame;
        frames->stack_pointers[frames->count] = walker->cache->kept.items[i].sp;
    }
    return walker->joined;
}

static const struct walk_hooks hooks = {
    .add_frame = add_frame,
    .share_mapping = frame_list_share_mapping,
    .add_dex_frame = frame_list_add_dex,
    .add_rest = add_rest,
};

// The copy is in another core's cache, or none. Asked for together, its lines arrive together. What lies
// beyond the outermost frame is not needed.
static void prefetch_stack(const struct unwind_cursor *cursor, const struct walk_cache *cache)
{
    uint64_t size = MIN(cursor->stack_size, PREFETCH_BYTES);
    if (cache->kept.count)
        size = MIN(size, cache->kept.items[0].sp - cursor->stack_start);
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch(cursor->stack + offset);
}

// Where Go's runtime has changed stacks, the kernel's chain has the callers, provided that it went through
// the frame pointer that the tables led to. `record` is the frame pointer that it began with.
static Perfd__StackEnd add_other_stack(struct walker *walker, const struct perf_sample *sample,
                                       const struct unwind_cursor *cursor, uint64_t record)
{
    struct frame_list *frames = &walker->frames;
    size_t next = 1, own_count = frames->count;
    for (; record != cursor->registers[cursor->arch->frame_pointer]; next++)
        if (next >= sample->user_chain_length || !unwind_read(cursor, record, &record))
            return END(OTHER_STACK);

    const struct unwind_rule *rule = &rule_none;
    for (; rule && next < sample->user_chain_length && frames->count < MAX_FRAMES; next++) {
        rule = frame_list_add(frames, sample->user_chain[next] - 1, false);
        if (rule && rule->kind == RULE_OUTERMOST)
            return END(INFERRED);
    }
    if (rule && sample->chain_length + sample->user_chain_length >= walker->max_chain)
        return END(TOO_DEEP);
    frames->count = own_count;
    return END(OTHER_STACK);
}

static Perfd__StackEnd unwind(struct walker *walker, const struct perf_sample *sample,
                              struct walk_cache *cache, const uint64_t **stack_pointers)
{
    struct unwind_cursor cursor;
    frame_list_place_cursor(&walker->frames, sample, &cursor);
    uint64_t first_record = cursor.arch == &arch_x86_64 ? cursor.registers[arch_x86_64.frame_pointer] : 0;
    walk_cache_begin(cache, walker->frames.thread->process);
    walker->cache = cache;
    prefetch_stack(&cursor, cache);
    enum step_result result = unwind_walk(&cursor, &hooks, walker, MAX_FRAMES - walker->frames.count);
    uint64_t reach = cursor.registers[cursor.arch->sp] - cursor.stack_start;
    if (walker->frames.count == MAX_FRAMES)
        return END(TOO_DEEP);
    if (result == STEP_OUTERMOST && !walker->frames.waiting) {
        walk_cache_end(cache, walker->joined);
        *stack_pointers = walker->frames.stack_pointers;
    }
    if (result == STEP_OTHER_STACK && !unwind_left_by_signal(&cursor))
        return first_record ? add_other_stack(walker, sample, &cursor, first_record) : END(OTHER_STACK);
    // The code that a signal interrupted lies just past the copy, and a larger one would have had it.
    if (result == STEP_OTHER_STACK && sample->stack_fills_copy && reach < LARGEST_COPY)
        result = STEP_PAST_COPY;
    return unwind_stack_end(&cursor, result, sample->stack_fills_copy);
}

// Nothing marks the true end of a chain of frame pointers. One that the kernel cut, or that has no caller at
// all, is known to be cut; any other is taken to be whole.
static Perfd__StackEnd add_chain(struct walker *walker, const struct perf_sample *sample)
{
    uint64_t context = 0;
    size_t addresses = 0, user_frames = 0;
    bool is_innermost = true;
    for (size_t i = 0; i < sample->chain_length; i++) {
        uint64_t address = sample->chain[i];
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            context = address;
            is_innermost = true;
            continue;
        }
        if (context == (uint64_t)PERF_CONTEXT_KERNEL)
            walker->frames.items[walker->frames.count++] =
                (struct frame){walker->kernel, address - !is_innermost};
        else if (context != (uint64_t)PERF_CONTEXT_USER ||
                 !frame_list_add(&walker->frames, address - !is_innermost, is_innermost))
            break;
        user_frames += context == (uint64_t)PERF_CONTEXT_USER;
        is_innermost = false;
        if (++addresses == walker->max_chain)
            return END(TOO_DEEP);
    }
    return user_frames == 0 ? END(WHOLE) : user_frames == 1 ? END(NO_RULE) : END(INFERRED);
}

// Late in an exec the old program has gone, while the registers are still its own. There is no user stack.
static bool is_between_programs(struct walker *walker, const struct perf_sample *sample)
{
    struct process *process = walker->frames.thread->process;
    if (!process->entering)
        return false;
    uint64_t registers[MAX_REGISTERS];
    arch_read_perf_registers(NATIVE_ARCH, false, sample->registers, registers);
    process->entering = sample->in_kernel && !address_space_find(&process->space, registers[NATIVE_ARCH->pc]);
    return process->entering;
}

bool walker_walk(struct walker *walker, const struct perf_sample *sample, struct stream_sample *result)
{
    frame_list_begin(&walker->frames, result->thread, result->time);
    result->end = walker->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_NONE ? END(NOT_RECORDED)
                                                                           : add_chain(walker, sample);
    if (walker->frames.count == 0 && sample->in_kernel)
        walker->frames.items[walker->frames.count++] = (struct frame){walker->kernel, sample->ip};
    memset(walker->frames.stack_pointers, 0, walker->frames.count * sizeof(uint64_t));
    result->stack_pointers = NULL;
    // A thread that is exiting has given up its memory, and has only kernel frames, like a kernel thread.
    if (sample->registers && result->end != END(TOO_DEEP) && !is_between_programs(walker, sample))
        result->end =
            unwind(walker, sample, &walker->caches[result->cpu % WALK_CACHES], &result->stack_pointers);
    if (walker->frames.count == 0 && !walker->frames.waiting)
        frame_list_add(&walker->frames, sample->ip, true);

    result->frames = walker->frames.items;
    result->frame_count = walker->frames.count;
    return !walker->frames.waiting;
}
