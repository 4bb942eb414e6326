#include "daemon/recorder/triggers/swap_watch.h"

#include "common/base/memory.h"
#include "common/pairing/swap.h"
#include "daemon/recorder/channel/channel.h"
#include "daemon/recorder/code/binary_names.h"

enum {
    // The daemon passes on only what fits a pipe's buffer.
    MAX_SWAPS_IN_REPORT = 192,
    MAX_KNOWN_STACKS = 4096,
    MAX_WAITING_STACKS = 64,
};

struct report_job {
    struct job job;
    VEC(uint32_t) pids, tids;
    VEC(uint64_t) times_ns;
};

struct known_stack {
    struct job job;
    struct swap_watch *watch;
    VEC(struct frame) frames; // each holds its binary, until the job has finished
    atomic_uint signs;        // render_signs
};

struct swap_watch {
    struct stream *stream;
    swap_listener *listener;
    void *context;
    struct report_job *unsent;
    struct map stacks; // by a hash of their frames
    size_t waiting_stacks;
    struct map leaders; // by pid, the thread that runs a native activity's loop
};

struct swap_watch *swap_watch_new(struct stream *stream, swap_listener *listener, void *context)
{
    return NEW_WITH(struct swap_watch, .stream = stream, .listener = listener, .context = context);
}

static void tell(const struct swap_watch *watch, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    uint32_t leader = map_get(&watch->leaders, pid);
    watch->listener(watch->context, tid, time_ns);
    if (leader && leader != tid)
        watch->listener(watch->context, leader, time_ns);
}

// ---- Slices ----

static void send_report(struct job *job)
{
    const struct report_job *swaps = (struct report_job *)job;
    Perfd__RecorderSwaps report = PERFD__RECORDER_SWAPS__INIT;
    report.n_pids = report.n_tids = report.n_times_ns = swaps->tids.count;
    report.pids = swaps->pids.items;
    report.tids = swaps->tids.items;
    report.times_ns = swaps->times_ns.items;
    CHANNEL_REPORT(SWAPS, .swaps = &report);
}

static void free_report(struct job *job)
{
    struct report_job *swaps = (struct report_job *)job;
    VEC_FREE(&swaps->pids);
    VEC_FREE(&swaps->tids);
    VEC_FREE(&swaps->times_ns);
    free(swaps);
}

void swap_watch_take_event(struct swap_watch *watch, const struct trace_event *event)
{
    if (event->kind != TRACE_KIND(SLICE_BEGIN) || !event->name || !swap_is_slice(event->name))
        return;
    if (!watch->unsent) {
        watch->unsent = NEW(struct report_job);
        watch->unsent->job = (struct job){.run = send_report, .finish = free_report};
    }
    if (watch->unsent->tids.count == MAX_SWAPS_IN_REPORT)
        return;
    VEC_PUSH(&watch->unsent->pids, event->marker.pid);
    VEC_PUSH(&watch->unsent->tids, event->tid);
    VEC_PUSH(&watch->unsent->times_ns, event->time_ns);
}

void swap_watch_report(struct swap_watch *watch)
{
    if (watch->unsent)
        stream_submit(watch->stream, &watch->unsent->job);
    watch->unsent = NULL;
}

void swap_watch_take_report(struct swap_watch *watch, const Perfd__RecorderSwaps *report)
{
    for (size_t i = 0; i < MIN(report->n_tids, MIN(report->n_pids, report->n_times_ns)); i++)
        tell(watch, report->pids[i], report->tids[i], report->times_ns[i]);
}

// ---- Stacks ----

static void read_names(struct job *job)
{
    struct known_stack *stack = (struct known_stack *)job;
    note_list ignored = {0};
    VEC_EACH (frame, &stack->frames) {
        if (!frame->binary->names)
            binary_names_refresh(frame->binary, &ignored);
        stack->signs |= swap_signs_of_function(binary_names_find(frame->binary, frame->address).name);
    }
    notes_free(&ignored);
}

static void release_frames(struct job *job)
{
    struct known_stack *stack = (struct known_stack *)job;
    VEC_EACH (frame, &stack->frames)
        binary_release(frame->binary);
    VEC_FREE(&stack->frames);
    stack->watch->waiting_stacks--;
}

static bool is_native(const struct frame *frame)
{
    return frame->binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF;
}

static void ask_about(struct swap_watch *watch, const struct stream_sample *wait, uint64_t hash)
{
    if (watch->stacks.count >= MAX_KNOWN_STACKS && !watch->waiting_stacks) {
        map_free_with_values(&watch->stacks);
        map_free(&watch->leaders);
    }
    if (watch->stacks.count >= MAX_KNOWN_STACKS || watch->waiting_stacks == MAX_WAITING_STACKS)
        return;
    struct known_stack *stack = NEW(struct known_stack);
    stack->job = (struct job){.run = read_names, .finish = release_frames};
    stack->watch = watch;
    for (const struct frame *frame = wait->frames; frame < wait->frames + wait->frame_count; frame++)
        if (is_native(frame))
            VEC_PUSH(&stack->frames, ((struct frame){binary_hold(frame->binary), frame->address}));
    map_put(&watch->stacks, hash, (uintptr_t)stack);
    watch->waiting_stacks++;
    stream_submit(watch->stream, &stack->job);
}

void swap_watch_take_wait(struct swap_watch *watch, const struct stream_sample *wait)
{
    uint64_t hash = 0;
    for (const struct frame *frame = wait->frames; frame < wait->frames + wait->frame_count; frame++)
        if (is_native(frame))
            hash =
                (hash ^ hash >> 32 ^ frame->address ^ (uintptr_t)frame->binary << 16) * 0x9e3779b97f4a7c15U;
    const struct known_stack *stack = (struct known_stack *)map_get(&watch->stacks, hash);
    uint32_t pid = wait->thread->process->pid, tid = wait->thread->tid;
    if (!stack)
        ask_about(watch, wait, hash);
    else if (stack->signs & RENDER_SWAPS)
        tell(watch, pid, tid, wait->time);
    else if (stack->signs & RENDER_LEADS)
        map_put(&watch->leaders, pid, tid);
}

void swap_watch_free(struct swap_watch *watch)
{
    if (!watch)
        return;
    if (watch->unsent)
        free_report(&watch->unsent->job);
    map_free_with_values(&watch->stacks);
    map_free(&watch->leaders);
    free(watch);
}
