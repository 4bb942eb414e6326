#include "daemon/recorder/sampling/deep_walk.h"

#include "common/base/clock.h"
#include "common/unwind/walk.h"
#include "daemon/platform/linux/task_memory.h"
#include "daemon/recorder/sampling/frame_list.h"

enum {
    // The copy's outermost frames that are looked for in memory.
    OVERLAP_FRAMES = 4,
    FIRST_READ = 32 << 10,
    OUTERMOST_FRAME_SIZE = 256,
};

// A walk can begin again here.
struct restart {
    struct unwind_cursor cursor;
    size_t frames_before;
};

// A walk whose frames are not kept, and which stops at the first caller that is this far up.
struct probe {
    struct frame_list frames;
    uint64_t stop_sp;
};

struct deep_walker {
    struct frame_list frames;
    struct restart recent[OVERLAP_FRAMES]; // by step, modulo their number
    size_t steps;
    struct probe probe;
    uint8_t *memory; // MAX_STACK_READ bytes, from the first need
    uint64_t memory_start;
    size_t memory_size;
    uint64_t last_top; // the outermost frame of the last stack that was read
};

struct deep_walker *deep_walker_new(const struct loader *loader)
{
    struct deep_walker *walker = NEW(struct deep_walker);
    walker->frames.loader = walker->probe.frames.loader = loader;
    walker->frames.unmapped = walker->probe.frames.unmapped =
        binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_UNMAPPED, "[unknown]");
    return walker;
}

void deep_walker_free(struct deep_walker *walker)
{
    if (!walker)
        return;
    binary_release(walker->frames.unmapped);
    free(walker->memory);
    free(walker);
}

bool deep_walk_can_help(const struct perf_sample *sample, const struct stream_sample *walked)
{
    if (walked->end == PERFD__STACK_END__STACK_END_OTHER_STACK)
        return arch_is_x86(NATIVE_ARCH) &&
               unwind_table_is_go(walked->frames[walked->frame_count - 1].binary->table);
    return walked->end == PERFD__STACK_END__STACK_END_COPY_TOO_SMALL ||
           (walked->end == PERFD__STACK_END__STACK_END_UNREADABLE && sample->stack_size);
}

uint64_t frame_function_start(struct frame frame)
{
    return unwind_table_function_start(frame.binary->table, frame.address);
}

static uint64_t sp_of(const struct unwind_cursor *cursor)
{
    return cursor->registers[cursor->arch->sp];
}

static const struct unwind_rule *add_frame(void *context, const struct unwind_cursor *cursor,
                                           bool is_innermost)
{
    struct deep_walker *walker = context;
    size_t place = walker->frames.count;
    const struct unwind_rule *rule = frame_list_add(&walker->frames, unwind_address(cursor), is_innermost);
    if (!rule || walker->frames.waiting)
        return NULL;
    walker->frames.stack_pointers[place] = sp_of(cursor);
    walker->recent[walker->steps++ % OVERLAP_FRAMES] = (struct restart){*cursor, place};
    return rule;
}

static enum step_result walk(struct deep_walker *walker, struct restart *from)
{
    static const struct walk_hooks hooks = {.add_frame = add_frame,
                                            .share_mapping = frame_list_share_mapping,
                                            .add_dex_frame = frame_list_add_dex};
    walker->frames.count = from->frames_before;
    return unwind_walk(&from->cursor, &hooks, walker, MAX_FRAMES - walker->frames.count);
}

static struct restart in_memory(const struct deep_walker *walker, struct restart place)
{
    place.cursor.stack = walker->memory;
    place.cursor.stack_start = walker->memory_start;
    place.cursor.stack_size = walker->memory_size;
    return place;
}

// Walks on from the copy's last frame. How far the stack goes is not known beforehand.
static bool walk_on_in_memory(struct deep_walker *walker, struct restart last, uint64_t start)
{
    if (!walker->memory)
        walker->memory = xmalloc(MAX_STACK_READ);
    walker->memory_start = start;
    uint64_t to_last_top = walker->last_top - start;
    for (size_t size = to_last_top < MAX_STACK_READ ? to_last_top + OUTERMOST_FRAME_SIZE : FIRST_READ;;
         size *= 4) {
        size = MIN(size, MAX_STACK_READ);
        ssize_t got = task_memory_read(walker->frames.thread->tid, start, walker->memory, size);
        if (got <= 0)
            return false;
        walker->memory_size = got;
        struct restart from = in_memory(walker, last);
        enum step_result result = walk(walker, &from);
        if (result == STEP_OUTERMOST)
            walker->last_top = sp_of(&from.cursor);
        bool needs_more = result == STEP_PAST_COPY || result == STEP_OTHER_STACK;
        if (!needs_more || walker->memory_size < size || size == MAX_STACK_READ)
            return result == STEP_OUTERMOST;
    }
}

static const struct unwind_rule *add_probed_frame(void *context, const struct unwind_cursor *cursor,
                                                  bool is_innermost)
{
    struct probe *probe = context;
    const struct unwind_rule *rule = frame_list_add(&probe->frames, unwind_address(cursor), is_innermost);
    return probe->frames.waiting || (!is_innermost && sp_of(cursor) >= probe->stop_sp) ? NULL : rule;
}

// Walks through memory from an inner frame of the copy. Returns whether that leads to the same function at
// the same place as `last`, and leaves `inner` there.
static bool leads_to(struct deep_walker *walker, struct restart *inner, const struct restart *last)
{
    static const struct walk_hooks hooks = {.add_frame = add_probed_frame,
                                            .share_mapping = frame_list_share_mapping};
    struct frame_list *frames = &walker->probe.frames;
    frame_list_begin(frames, walker->frames.thread, walker->frames.time);
    walker->probe.stop_sp = sp_of(&last->cursor);
    *inner = in_memory(walker, *inner);
    unwind_walk(&inner->cursor, &hooks, &walker->probe, OVERLAP_FRAMES);
    if (frames->waiting || frames->count < 2 || sp_of(&inner->cursor) != sp_of(&last->cursor))
        return false;
    struct frame found = frames->items[frames->count - 1], wanted = walker->frames.items[last->frames_before];
    return found.binary == wanted.binary &&
           (found.address == wanted.address || frame_function_start(found) == frame_function_start(wanted));
}

static bool read_outer_frames(struct deep_walker *walker, struct deep_stack *result)
{
    size_t steps = walker->steps, overlap = MIN(steps, OVERLAP_FRAMES);
    struct restart last = walker->recent[(steps - 1) % OVERLAP_FRAMES];
    struct restart callee = walker->recent[(steps - MIN(overlap, 2)) % OVERLAP_FRAMES];
    struct restart inner = walker->recent[(steps - overlap) % OVERLAP_FRAMES];
    if (!walk_on_in_memory(walker, last, sp_of(&inner.cursor)))
        return false;
    result->read_ns = monotonic_ns();
    if (overlap == 1)
        return true;
    result->overlap_is_unchanged =
        leads_to(walker, &inner, &last) &&
        memcmp(inner.cursor.registers, last.cursor.registers,
               last.cursor.arch->register_count * sizeof *last.cursor.registers) == 0;
    return result->overlap_is_unchanged || leads_to(walker, &callee, &last);
}

// C code that uses the frame pointer for data breaks the kernel's chain back to the goroutine that called it.
static bool read_other_stack(struct deep_walker *walker, struct deep_stack *result)
{
    struct restart last = walker->recent[(walker->steps - 1) % OVERLAP_FRAMES];
    const struct arch *arch = last.cursor.arch;
    uint64_t record = last.cursor.registers[arch->sp] = last.cursor.registers[arch->frame_pointer];
    bool is_whole = walk_on_in_memory(walker, last, record);
    result->read_ns = monotonic_ns();
    return is_whole;
}

bool deep_walk(struct deep_walker *walker, const struct perf_sample *sample,
               const struct stream_sample *walked, struct deep_stack *result)
{
    struct frame_list *frames = &walker->frames;
    frame_list_begin(frames, walked->thread, walked->time);
    struct restart first = {0};
    for (size_t i = 0; i < walked->frame_count; i++) {
        if (walked->frames[i].binary->kind != PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL)
            break;
        frames->items[i] = walked->frames[i];
        walker->frames.stack_pointers[first.frames_before++] = 0;
    }
    if (!sample->registers)
        return false;
    frame_list_place_cursor(frames, sample, &first.cursor);
    walker->steps = 0;
    enum step_result end = walk(walker, &first);
    *result = (struct deep_stack){frames->items, walker->frames.stack_pointers, .copied = frames->count};
    bool is_whole = end == STEP_OUTERMOST;
    // A frame that was found a moment ago can be waiting now, as while its perf map is being read.
    if (!is_whole && !frames->waiting && walker->steps && deep_walk_can_help(sample, walked))
        is_whole = end == STEP_OTHER_STACK && !unwind_left_by_signal(&first.cursor)
                       ? read_other_stack(walker, result)
                       : read_outer_frames(walker, result);
    result->count = frames->count;
    return is_whole && !frames->waiting && frames->count < MAX_FRAMES;
}
