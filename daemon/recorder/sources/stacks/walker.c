#include "daemon/recorder/sources/stacks/walker.h"

#include "common/unwind/walk.h"
#include "daemon/recorder/code/art/runtime.h"
#include "daemon/recorder/sources/stacks/events.h"
#include "daemon/recorder/sources/stacks/trail.h"

#define END(name) PERFD__STACK_END__STACK_END_##name

enum {
    MAX_FRAMES = 1024,
    LARGEST_COPY = 64 << 10,
    PREFETCH_BYTES = 4096,
    CACHE_LINE = 64,
    // Samples of different CPUs come mixed, and those of one are mostly of one thread.
    TRAILS = 16,
};

struct walker {
    const struct loader *loader;
    Perfd__CallGraph call_graph;
    size_t max_chain;
    struct binary *kernel, *unmapped;
    struct trail trails[TRAILS];

    // The walk in hand.
    struct thread *thread;
    uint64_t time;
    struct trail *trail;
    size_t joined; // frames taken over from the trail
    bool waiting;  // for the loader
    size_t count;
    struct frame frames[MAX_FRAMES];
};

struct walker *walker_new(const struct loader *loader, Perfd__CallGraph call_graph)
{
    struct walker *walker = NEW(struct walker);
    walker->loader = loader;
    walker->call_graph = call_graph;
    walker->max_chain = MIN(perf_event_max_chain(), MAX_FRAMES / 2);
    walker->kernel = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL, "[kernel]");
    walker->unmapped = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_UNMAPPED, "[unknown]");
    return walker;
}

void walker_free(struct walker *walker)
{
    if (!walker)
        return;
    for (size_t i = 0; i < TRAILS; i++)
        trail_free(&walker->trails[i]);
    binary_release(walker->kernel);
    binary_release(walker->unmapped);
    free(walker);
}

void walker_forget(struct walker *walker)
{
    for (size_t i = 0; i < TRAILS; i++)
        trail_forget(&walker->trails[i]);
}

static struct binary *binary_of(struct walker *walker, const struct mapping *mapping)
{
    struct process *process = walker->thread->process;
    if (mapping->module)
        return module_binary(mapping->module, walker->loader, walker->thread->tid, mapping->start,
                             mapping->end);
    if (!process->jit)
        process->jit = module_new_jit();
    return module_binary(process->jit, walker->loader, process->pid, 0, 0);
}

// NULL if the process has no ART, or with `waiting` set if libart.so is being loaded.
static struct art_runtime *runtime_of(struct walker *walker)
{
    struct process *process = walker->thread->process;
    if (process->art || !process->space.art_start)
        return process->art;
    const struct mapping *mapping = address_space_find(&process->space, process->space.art_start);
    if (!mapping || !module_is_art(mapping->module))
        return NULL;
    struct binary *library = binary_of(walker, mapping);
    walker->waiting |= !library;
    return process->art = library ? art_runtime_new(process->pid, library, mapping) : NULL;
}

static const struct unwind_rule *add_java_frame(struct walker *walker, art_finder *find, uint64_t address)
{
    struct art_query query = {walker->loader, walker->thread->tid, walker->time, address};
    struct art_frame frame = find(walker->thread->process->art, &query);
    walker->waiting |= !frame.binary;
    if (frame.binary)
        walker->frames[walker->count++] = (struct frame){frame.binary, frame.address};
    return frame.rule;
}

// Returns the frame's rule, or NULL if no frame was added: its file is being loaded, or the address is a
// caller's that is not code.
static const struct unwind_rule *add_user_frame(struct walker *walker, uint64_t address, bool is_innermost)
{
    const struct mapping *mapping = address_space_find(&walker->thread->process->space, address);
    if (!mapping && !is_innermost)
        return NULL;
    if (mapping && !mapping->module && runtime_of(walker))
        return add_java_frame(walker, art_runtime_find_code, address);
    struct binary *binary = mapping ? binary_of(walker, mapping) : walker->unmapped;
    if (!binary) {
        walker->waiting = true;
        return NULL;
    }

    struct frame *frame = &walker->frames[walker->count++];
    *frame = (struct frame){binary, mapping && mapping->module ? address - mapping->start + mapping->offset
                                                               : address};
    if (binary->table) {
        const struct unwind_site *site = unwind_table_find(binary->table, frame->address);
        frame->address += site->bias;
        return &site->rule;
    }
    if (binary->image)
        elf_image_address(binary->image, frame->address, &frame->address);
    return &rule_none;
}

static const struct unwind_rule *add_frame(void *context, const struct unwind_cursor *cursor,
                                           bool is_innermost)
{
    struct walker *walker = context;
    const struct unwind_rule *rule = add_user_frame(walker, unwind_address(cursor), is_innermost);
    if (!rule || walker->waiting)
        return NULL;
    // What ART's address meant a sample ago, it may no longer.
    struct frame frame = walker->frames[walker->count - 1];
    trail_add(walker->trail, cursor, frame.binary->methods ? &rule_none : rule, frame);
    return rule;
}

static void add_dex_frame(void *context, uint64_t dex_pc)
{
    if (runtime_of(context))
        add_java_frame(context, art_runtime_find_bytecode, dex_pc);
}

static bool share_mapping(void *context, uint64_t address, uint64_t other)
{
    struct address_space *space = &((struct walker *)context)->thread->process->space;
    return address_space_find(space, address) == address_space_find(space, other);
}

static bool add_rest(void *context, const struct unwind_cursor *cursor)
{
    struct walker *walker = context;
    walker->joined = trail_join(walker->trail, cursor);
    for (size_t i = walker->joined; i-- > 0 && walker->count < MAX_FRAMES;)
        walker->frames[walker->count++] = walker->trail->kept.items[i].frame;
    return walker->joined;
}

static const struct walk_hooks hooks = {
    .add_frame = add_frame,
    .share_mapping = share_mapping,
    .add_dex_frame = add_dex_frame,
    .add_rest = add_rest,
};

// The copy is in another core's cache, or none. Asked for together, its lines arrive together. What lies
// beyond the outermost frame is not needed.
static void prefetch_stack(const struct unwind_cursor *cursor, const struct trail *trail)
{
    uint64_t size = MIN(cursor->stack_size, PREFETCH_BYTES);
    if (trail->kept.count)
        size = MIN(size, trail->kept.items[0].sp - cursor->stack_start);
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch(cursor->stack + offset);
}

static Perfd__StackEnd unwind(struct walker *walker, const struct perf_sample *sample, struct trail *trail)
{
    struct unwind_cursor cursor;
    const struct arch *arch =
        arch_read_perf_registers(NATIVE_ARCH, sample->is_32_bit, sample->registers, cursor.registers);
    if (!arch) {
        add_user_frame(walker, cursor.registers[NATIVE_ARCH->pc], true);
        return END(NO_RULE);
    }
    unwind_begin(&cursor, arch, sample->stack, sample->stack_size);
    const struct address_space *space = &walker->thread->process->space;
    if (space->mappings.count)
        unwind_limit_code(&cursor, space->mappings.items[space->mappings.count - 1].end);

    trail_begin(trail, walker->thread->process);
    walker->trail = trail;
    prefetch_stack(&cursor, trail);
    enum step_result result = unwind_walk(&cursor, &hooks, walker, MAX_FRAMES - walker->count);
    uint64_t reach = cursor.registers[arch->sp] - cursor.stack_start;
    if (walker->count == MAX_FRAMES)
        return END(TOO_DEEP);
    if (result == STEP_OUTERMOST && !walker->waiting)
        trail_end(trail, walker->joined);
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
            walker->frames[walker->count++] = (struct frame){walker->kernel, address - !is_innermost};
        else if (context != (uint64_t)PERF_CONTEXT_USER ||
                 !add_user_frame(walker, address - !is_innermost, is_innermost))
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
    struct process *process = walker->thread->process;
    if (!process->entering)
        return false;
    uint64_t registers[MAX_REGISTERS];
    arch_read_perf_registers(NATIVE_ARCH, false, sample->registers, registers);
    process->entering = sample->in_kernel && !address_space_find(&process->space, registers[NATIVE_ARCH->pc]);
    return process->entering;
}

bool walker_walk(struct walker *walker, const struct perf_sample *sample, struct stream_sample *result)
{
    walker->thread = result->thread;
    walker->time = result->time;
    walker->waiting = false;
    walker->count = 0;

    result->end = walker->call_graph == PERFD__CALL_GRAPH__CALL_GRAPH_NONE ? END(NOT_RECORDED)
                                                                           : add_chain(walker, sample);
    if (walker->count == 0 && sample->in_kernel)
        walker->frames[walker->count++] = (struct frame){walker->kernel, sample->ip};
    // A thread that is exiting has given up its memory, and has only kernel frames, like a kernel thread.
    if (sample->registers && result->end != END(TOO_DEEP) && !is_between_programs(walker, sample))
        result->end = unwind(walker, sample, &walker->trails[result->cpu % TRAILS]);
    if (walker->count == 0 && !walker->waiting)
        add_user_frame(walker, sample->ip, true);

    result->frames = walker->frames;
    result->frame_count = walker->count;
    return !walker->waiting;
}
