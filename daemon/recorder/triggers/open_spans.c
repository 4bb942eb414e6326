#include "daemon/recorder/triggers/open_spans.h"

#include <stdio.h>

#include "common/pairing/binder.h"
#include "common/pairing/looper.h"
#include "common/recording/marker.h"
#include "daemon/platform/linux/proc.h"

// A program that never ends its slices must not fill the memory. Deeper ones are restated without names.
enum {
    MAX_NAMED_SLICES = 64,
    MAX_SLICES = 512, // a reader's limit
};

struct open_slice {
    uint64_t start_ns;
    int64_t pid;
    char *name;
    uint64_t frame_start_ns; // of the frame that ends with it, or 0
};

struct known_thread {
    struct span_owner owner;
    char *process_name;
    VEC(struct open_slice) slices; // the innermost last
    size_t deeper_slices;
    bool was_missing; // from the system, at the last restatement
    bool is_named;    // in the restatement under way
};

struct open_call {
    struct paired_call call;
    uint32_t id;
};

struct open_spans {
    void (*listener)(void *context, const struct timed_span *span);
    void *context;
    struct looper_pairing *looper;
    struct binder_pairing *binder;
    struct map threads;
    uint64_t visited_ns;
    uint64_t gap_end_ns; // a slice that begins before it may have lost its end
    // While visiting or restating.
    uint64_t now_ns;
    struct trace_columns *rows;
    VEC(struct open_call) calls;
};

static void tell_turn(void *context, const struct paired_turn *turn)
{
    const struct open_spans *spans = context;
    spans->listener(spans->context,
                    &(struct timed_span){TRIGGER_KIND(LOOPER), turn->tid, turn->start_ns,
                                         turn->whole ? turn->end_ns : spans->now_ns, turn->whole,
                                         turn->checked_ns, .follows_swap = turn->follows_swap});
}

static void tell_ended_call(void *context, const struct paired_call *call)
{
    const struct open_spans *spans = context;
    spans->listener(spans->context,
                    &(struct timed_span){TRIGGER_KIND(BINDER), call->caller_tid, call->sent_ns, call->end_ns,
                                         call->outcome != CALL_UNFINISHED, .checked_ns = spans->visited_ns});
}

static void tell_open_call(void *context, const struct paired_call *call, uint32_t id)
{
    (void)id;
    const struct open_spans *spans = context;
    spans->listener(spans->context,
                    &(struct timed_span){TRIGGER_KIND(BINDER), call->caller_tid, call->sent_ns, spans->now_ns,
                                         .checked_ns = spans->visited_ns});
}

static void tell_slice(const struct open_spans *spans, const struct known_thread *thread,
                       const struct open_slice *slice, uint64_t end_ns, bool has_ended)
{
    if (slice->name)
        spans->listener(spans->context,
                        &(struct timed_span){TRIGGER_KIND(SLICE), thread->owner.tid, slice->start_ns, end_ns,
                                             has_ended, spans->visited_ns, .name = slice->name});
}

struct open_spans *open_spans_new(void (*listener)(void *context, const struct timed_span *span),
                                  void *context)
{
    struct open_spans *spans = NEW(struct open_spans);
    *spans = (struct open_spans){
        listener, context, looper_pairing_new(tell_turn, spans),
        .binder = binder_pairing_new((struct binder_listener){.call = tell_ended_call, .context = spans})};
    return spans;
}

void open_spans_visit(struct open_spans *spans, uint64_t time_ns)
{
    spans->now_ns = time_ns;
    looper_pairing_check_open(spans->looper, time_ns, tell_turn, spans);
    binder_pairing_visit_open(spans->binder, tell_open_call, spans);
    MAP_EACH (const struct known_thread, thread, &spans->threads)
        VEC_EACH (slice, &thread->slices)
            tell_slice(spans, thread, slice, time_ns, false);
    spans->visited_ns = time_ns;
}

void open_spans_take_swap(struct open_spans *spans, uint32_t tid, uint64_t time_ns)
{
    looper_pairing_take_swap(spans->looper, tid, time_ns);
}

// ---- Threads and their slices ----

static struct known_thread *find_thread(const struct open_spans *spans, uint32_t tid)
{
    return (struct known_thread *)map_get(&spans->threads, tid);
}

static struct known_thread *get_thread(struct open_spans *spans, uint32_t tid)
{
    struct known_thread *thread = find_thread(spans, tid);
    if (!thread) {
        map_put(&spans->threads, tid, (uintptr_t)(thread = NEW(struct known_thread)));
        thread->owner.tid = tid;
    }
    return thread;
}

struct span_owner open_spans_owner(const struct open_spans *spans, uint32_t tid)
{
    const struct known_thread *thread = find_thread(spans, tid);
    return thread ? thread->owner : (struct span_owner){.tid = tid};
}

static void drop_slices(struct known_thread *thread)
{
    VEC_EACH (slice, &thread->slices)
        free(slice->name);
    VEC_FREE(&thread->slices);
    thread->deeper_slices = 0;
}

static void free_thread(struct known_thread *thread)
{
    drop_slices(thread);
    free(thread->process_name);
    free(thread);
}

static void forget(struct open_spans *spans, uint32_t tid, uint64_t time_ns)
{
    binder_pairing_forget(spans->binder, tid, time_ns);
    looper_pairing_forget(spans->looper, tid);
    struct known_thread *thread = find_thread(spans, tid);
    if (thread) {
        map_remove(&spans->threads, tid);
        free_thread(thread);
    }
}

static void describe(struct known_thread *thread, const struct trace_event *event)
{
    thread->owner.pid = event->thread.pid;
    snprintf(thread->owner.name, sizeof thread->owner.name, "%s", event->name ? event->name : "");
    free(thread->process_name);
    thread->process_name = xstrdup(event->process_name ? event->process_name : "");
}

// The innermost on the main thread of the thread's process, or NULL.
static struct open_slice *find_do_frame(const struct open_spans *spans, const struct known_thread *thread)
{
    const struct known_thread *main_thread = find_thread(spans, thread->owner.pid);
    for (size_t i = main_thread && main_thread != thread ? main_thread->slices.count : 0; i-- > 0;)
        if (main_thread->slices.items[i].name && marker_is_do_frame(main_thread->slices.items[i].name))
            return &main_thread->slices.items[i];
    return NULL;
}

// The main thread waits until the render thread has begun, so each DrawFrame starts inside its doFrame. It
// takes over the frame, and gives it back if it ends first.
static void begin_slice(const struct open_spans *spans, struct known_thread *thread,
                        const struct trace_event *event)
{
    if (thread->slices.count == MAX_SLICES) {
        thread->deeper_slices++;
        return;
    }
    struct open_slice slice = {event->time_ns, .pid = event->marker.pid};
    if (event->name && thread->slices.count < MAX_NAMED_SLICES) {
        slice.name = xstrdup(event->name);
        struct open_slice *do_frame = marker_is_draw_frame(slice.name) ? find_do_frame(spans, thread) : NULL;
        slice.frame_start_ns = do_frame                         ? do_frame->start_ns
                               : marker_is_do_frame(slice.name) ? slice.start_ns
                                                                : 0;
        if (do_frame)
            do_frame->frame_start_ns = 0;
    }
    VEC_PUSH(&thread->slices, slice);
}

static void end_frame(const struct open_spans *spans, const struct known_thread *thread, uint64_t start_ns,
                      uint64_t end_ns)
{
    struct open_slice *do_frame = find_do_frame(spans, thread);
    if (do_frame && do_frame->start_ns == start_ns)
        do_frame->frame_start_ns = start_ns;
    else
        spans->listener(spans->context, &(struct timed_span){TRIGGER_KIND(FRAME), thread->owner.tid, start_ns,
                                                             end_ns, .has_ended = true});
}

static void end_slice(const struct open_spans *spans, struct known_thread *thread, uint64_t time_ns)
{
    if (thread && thread->deeper_slices) {
        thread->deeper_slices--;
    } else if (thread && thread->slices.count) {
        struct open_slice slice = thread->slices.items[--thread->slices.count];
        tell_slice(spans, thread, &slice, time_ns, true);
        if (slice.frame_start_ns)
            end_frame(spans, thread, slice.frame_start_ns, time_ns);
        free(slice.name);
    }
}

void open_spans_take(struct open_spans *spans, const struct trace_event *event)
{
    switch (event->kind) {
    case TRACE_KIND(THREAD):
        describe(get_thread(spans, event->tid), event);
        return;
    case TRACE_KIND(SWITCH):
    case TRACE_KIND(SWITCH_OUT):
        if ((event->kind == TRACE_KIND(SWITCH) ? event->cpu_switch.state : event->switch_out.state) ==
            THREAD_STATE(DEAD))
            forget(spans, event->tid, event->time_ns);
        return;
    case TRACE_KIND(SLICE_BEGIN):
        if (event->time_ns >= spans->gap_end_ns)
            begin_slice(spans, get_thread(spans, event->tid), event);
        return;
    case TRACE_KIND(SLICE_END):
        end_slice(spans, find_thread(spans, event->tid), event->time_ns);
        return;
    case TRACE_KIND(BINDER_SEND):
        // Nobody waits for a one-way call, and one that is never taken would stay open for ever.
        if (!event->binder_send.is_reply && event->binder_send.flags & BINDER_ONE_WAY)
            return;
        break;
    case TRACE_KIND(GAP):
        if (!trace_is_gap_in(event, SOURCE_MARKERS))
            break;
        spans->gap_end_ns = MAX(spans->gap_end_ns, event->time_ns + event->gap.length_ns);
        MAP_EACH (struct known_thread, thread, &spans->threads)
            drop_slices(thread);
        break;
    default:
        break;
    }
    binder_pairing_take(spans->binder, event);
    looper_pairing_take(spans->looper, event);
}

// ---- Restating ----

static void restate(struct open_spans *spans, struct trace_event begun)
{
    struct known_thread *thread = find_thread(spans, begun.tid);
    if (thread && !thread->is_named) {
        thread->is_named = true;
        trace_columns_add(spans->rows,
                          &(struct trace_event){spans->now_ns, TRACE_KIND(THREAD), TRACE_NO_CPU, begun.tid,
                                                .thread.pid = thread->owner.pid, .name = thread->owner.name,
                                                .process_name = thread->process_name});
    }
    struct trace_event still_open = trace_restate(&begun, spans->now_ns);
    trace_columns_add(spans->rows, &still_open);
}

static void restate_poll(void *spans, const struct trace_event *poll)
{
    restate(spans, *poll);
}

static void collect_call(void *context, const struct paired_call *call, uint32_t id)
{
    struct open_spans *spans = context;
    if (!call->replied_ns)
        VEC_PUSH(&spans->calls, (struct open_call){*call, id});
}

static int compare_calls(const void *left, const void *right)
{
    return COMPARE(((const struct open_call *)left)->call.number,
                   ((const struct open_call *)right)->call.number);
}

// In order of sending, so that calls nest again as they did.
static void restate_calls(struct open_spans *spans)
{
    binder_pairing_visit_open(spans->binder, collect_call, spans);
    VEC_SORT(&spans->calls, compare_calls);
    VEC_EACH (open, &spans->calls) {
        const struct paired_call *call = &open->call;
        restate(spans, (struct trace_event){call->sent_ns, TRACE_KIND(BINDER_SEND), .tid = call->caller_tid,
                                            .binder_send = {.id = open->id,
                                                            .to_pid = call->server_pid,
                                                            .flags = call->flags,
                                                            .code = call->code}});
        if (call->received_ns)
            restate(spans, (struct trace_event){call->received_ns, TRACE_KIND(BINDER_RECEIVE),
                                                .tid = call->server_tid, .binder_receive.id = open->id});
    }
    VEC_FREE(&spans->calls);
}

// Without the scheduler's events, or in a gap, a death goes unseen.
static void forget_the_dead(struct open_spans *spans)
{
    VEC(uint32_t) gone = {0};
    MAP_EACH (struct known_thread, thread, &spans->threads) {
        if (thread->was_missing)
            VEC_PUSH(&gone, thread->owner.tid);
        // Its last events may be still to come.
        thread->was_missing = proc_task_is_gone(thread->owner.tid);
        thread->is_named = false;
    }
    VEC_EACH (tid, &gone)
        forget(spans, *tid, 0);
    VEC_FREE(&gone);
}

void open_spans_restate(struct open_spans *spans, struct trace_columns *rows, uint64_t time_ns)
{
    spans->now_ns = time_ns;
    spans->rows = rows;
    forget_the_dead(spans);
    looper_pairing_restate(spans->looper, restate_poll, spans);
    MAP_EACH (const struct known_thread, thread, &spans->threads)
        VEC_EACH (slice, &thread->slices)
            restate(spans,
                    (struct trace_event){slice->start_ns, TRACE_KIND(SLICE_BEGIN), .tid = thread->owner.tid,
                                         .marker.pid = slice->pid, .name = slice->name});
    restate_calls(spans);
}

static void ignore(void *context, const struct timed_span *span)
{
    (void)context, (void)span;
}

void open_spans_free(struct open_spans *spans)
{
    spans->listener = ignore;
    binder_pairing_finish(spans->binder, 0);
    looper_pairing_finish(spans->looper, 0);
    MAP_EACH (struct known_thread, thread, &spans->threads)
        free_thread(thread);
    map_free(&spans->threads);
    free(spans);
}
