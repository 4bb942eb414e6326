#include "common/pairing/binder.h"

#include "common/base/map.h"
#include "common/base/vec.h"

struct open_call {
    struct paired_call call;
    uint32_t id; // of the transaction under way: the request, and then the reply
};

// A thread's part in a two-way call, which may have ended since.
struct role {
    uint64_t number;
    bool serving;
};

struct thread {
    VEC(struct role) roles; // the innermost last
    uint64_t last_one_way;  // if that is what it sent last, or NO_CALL
    uint64_t lock_asked_ns; // 0 unless it is waiting
    uint64_t spare_lock_ns; // its latest wait outside any call
};

struct binder_pairing {
    struct binder_listener listener;
    struct map by_number, by_id, threads;
    uint64_t next_number, gap_end_ns;
    bool sizes_recorded;
};

struct binder_pairing *binder_pairing_new(struct binder_listener listener)
{
    return NEW_WITH(struct binder_pairing, .listener = listener);
}

static struct open_call *find_call(const struct map *calls, uint64_t key)
{
    return (struct open_call *)map_get(calls, key);
}

static struct thread *thread_of(struct binder_pairing *pairing, uint32_t tid)
{
    struct thread *thread = (struct thread *)map_get(&pairing->threads, tid);
    if (!thread) {
        thread = NEW(struct thread);
        thread->last_one_way = NO_CALL;
        map_put(&pairing->threads, tid, (uintptr_t)thread);
    }
    return thread;
}

static void thread_free(struct thread *thread)
{
    VEC_FREE(&thread->roles);
    free(thread);
}

// The thread's innermost open call, if it has that role in it.
static struct open_call *innermost(const struct binder_pairing *pairing, struct thread *thread, bool serving)
{
    for (; thread->roles.count; thread->roles.count--) {
        struct role role = thread->roles.items[thread->roles.count - 1];
        struct open_call *open = find_call(&pairing->by_number, role.number);
        if (open && !(role.serving && open->call.replied_ns))
            return role.serving == serving ? open : NULL;
    }
    return NULL;
}

static void hand_over(const struct binder_pairing *pairing, struct paired_call *call,
                      enum call_outcome outcome, uint64_t end_ns)
{
    bool one_way = outcome != CALL_FAILED && call->flags & BINDER_ONE_WAY;
    call->outcome = one_way ? CALL_ONE_WAY : outcome;
    call->end_ns = one_way ? call->sent_ns : MAX(end_ns, call->sent_ns);
    pairing->listener.call(pairing->listener.context, call);
}

static void drop_id(struct binder_pairing *pairing, const struct open_call *open)
{
    if (find_call(&pairing->by_id, open->id) == open)
        map_remove(&pairing->by_id, open->id);
}

static void close_call(struct binder_pairing *pairing, struct open_call *open, enum call_outcome outcome,
                       uint64_t end_ns)
{
    drop_id(pairing, open);
    map_remove(&pairing->by_number, open->call.number);
    hand_over(pairing, &open->call, outcome, end_ns);
    free(open);
}

static void close_all(struct binder_pairing *pairing, uint64_t end_ns)
{
    MAP_EACH (struct open_call, open, &pairing->by_number) {
        hand_over(pairing, &open->call, CALL_UNFINISHED, end_ns);
        free(open);
    }
    MAP_EACH (struct thread, thread, &pairing->threads)
        thread_free(thread);
    map_free(&pairing->by_number);
    map_free(&pairing->by_id);
    map_free(&pairing->threads);
}

static struct paired_call new_call(struct binder_pairing *pairing, struct thread *caller,
                                   const struct trace_event *event)
{
    const struct open_call *parent = innermost(pairing, caller, true);
    return (struct paired_call){.number = pairing->next_number++,
                                .parent = parent ? parent->call.number : NO_CALL,
                                .sent_ns = event->time_ns,
                                .lock_wait_ns = caller->spare_lock_ns,
                                .caller_tid = event->tid,
                                .bytes = -1,
                                .reply_bytes = -1};
}

static void send_request(struct binder_pairing *pairing, struct thread *caller,
                         const struct trace_event *event)
{
    // A thread that waits sends nothing, so that call ended unseen.
    struct open_call *earlier = innermost(pairing, caller, false);
    if (earlier)
        close_call(pairing, earlier, CALL_UNFINISHED, MAX(earlier->call.sent_ns, earlier->call.received_ns));

    struct paired_call call = new_call(pairing, caller, event);
    call.server_pid = event->binder_send.to_pid;
    call.flags = event->binder_send.flags;
    call.code = event->binder_send.code;
    if (event->time_ns < pairing->gap_end_ns) {
        hand_over(pairing, &call, CALL_UNFINISHED, event->time_ns);
        return;
    }
    struct open_call *open = NEW_WITH(struct open_call, call, event->binder_send.id);
    map_put(&pairing->by_number, call.number, (uintptr_t)open);
    map_put(&pairing->by_id, open->id, (uintptr_t)open);
    caller->last_one_way = call.flags & BINDER_ONE_WAY ? call.number : NO_CALL;
    if (!(call.flags & BINDER_ONE_WAY))
        VEC_PUSH(&caller->roles, (struct role){call.number, false});
}

static void send_reply(struct binder_pairing *pairing, const struct trace_event *event)
{
    struct open_call *open = innermost(pairing, thread_of(pairing, event->binder_send.to_tid), false);
    if (!open || open->call.replied_ns || open->call.server_tid != event->tid)
        return;
    open->call.replied_ns = event->time_ns;
    open->id = event->binder_send.id;
    map_put(&pairing->by_id, open->id, (uintptr_t)open);
}

static void receive(struct binder_pairing *pairing, struct thread *thread, const struct trace_event *event)
{
    struct open_call *open = find_call(&pairing->by_id, (uint32_t)event->binder_receive.id);
    if (!open)
        return;
    if (open->call.replied_ns) {
        if (open->call.caller_tid == event->tid)
            close_call(pairing, open, CALL_COMPLETED, event->time_ns);
        return;
    }
    open->call.received_ns = event->time_ns;
    open->call.server_tid = event->tid;
    if (open->call.flags & BINDER_ONE_WAY) {
        close_call(pairing, open, CALL_ONE_WAY, event->time_ns);
        return;
    }
    drop_id(pairing, open);
    // A thread that serves takes no other request, so it replied to that one unseen.
    if (innermost(pairing, thread, true))
        thread->roles.count--;
    VEC_PUSH(&thread->roles, (struct role){open->call.number, true});
}

static void note_size(struct binder_pairing *pairing, const struct trace_event *event)
{
    pairing->sizes_recorded = true;
    struct open_call *open = find_call(&pairing->by_id, (uint32_t)event->binder_size.id);
    if (open)
        *(open->call.replied_ns ? &open->call.reply_bytes : &open->call.bytes) =
            MAX(event->binder_size.bytes, -1);
}

static void fail(struct binder_pairing *pairing, struct thread *caller, const struct trace_event *event)
{
    struct open_call *open = innermost(pairing, caller, false);
    // A one-way call for which the server had no room is traced, but has no size.
    struct open_call *one_way = find_call(&pairing->by_number, caller->last_one_way);
    if (!open && one_way && pairing->sizes_recorded && one_way->call.bytes < 0)
        open = one_way;
    Perfd__BinderFailure failure = (uint64_t)event->binder_failure.cause <= BINDER_FAILURE(FROZEN)
                                       ? event->binder_failure.cause
                                       : BINDER_FAILURE(FAILED);
    if (open) {
        open->call.failure = failure;
        close_call(pairing, open, CALL_FAILED, event->time_ns);
        return;
    }
    struct paired_call call = new_call(pairing, caller, event);
    call.failure = failure;
    hand_over(pairing, &call, CALL_FAILED, event->time_ns);
}

// Returns the wait if no call is open to charge it to.
static uint64_t take_lock(struct binder_pairing *pairing, struct thread *thread,
                          const struct trace_event *event)
{
    uint64_t asked_ns = thread->lock_asked_ns;
    thread->lock_asked_ns = 0;
    if (!asked_ns)
        return 0;
    if (pairing->listener.lock_wait)
        pairing->listener.lock_wait(pairing->listener.context, event->tid, asked_ns, event->time_ns);
    struct open_call *open = innermost(pairing, thread, false);
    open = open ? open : innermost(pairing, thread, true);
    if (open)
        open->call.lock_wait_ns += event->time_ns - asked_ns;
    return open ? 0 : event->time_ns - asked_ns;
}

void binder_pairing_take(struct binder_pairing *pairing, const struct trace_event *event)
{
    if (trace_is_gap_in(event, SOURCE_BINDER)) {
        close_all(pairing, event->time_ns);
        pairing->gap_end_ns = MAX(pairing->gap_end_ns, event->time_ns + event->gap.length_ns);
    }
    const struct trace_kind_facts *facts = trace_kind_facts(event->kind);
    if (!facts || facts->source != SOURCE_BIT(SOURCE_BINDER))
        return;

    struct thread *thread = thread_of(pairing, event->tid);
    uint64_t spare_lock_ns = 0;
    if (event->kind == TRACE_KIND(BINDER_SEND) && event->binder_send.is_reply)
        send_reply(pairing, event);
    else if (event->kind == TRACE_KIND(BINDER_SEND))
        send_request(pairing, thread, event);
    else if (event->kind == TRACE_KIND(BINDER_RECEIVE))
        receive(pairing, thread, event);
    else if (event->kind == TRACE_KIND(BINDER_SIZE))
        note_size(pairing, event);
    else if (event->kind == TRACE_KIND(BINDER_FAILURE))
        fail(pairing, thread, event);
    else if (event->kind == TRACE_KIND(BINDER_LOCK_TAKEN))
        spare_lock_ns = take_lock(pairing, thread, event);
    else if (event->time_ns >= pairing->gap_end_ns)
        thread->lock_asked_ns = event->time_ns;
    thread->spare_lock_ns = spare_lock_ns;
}

void binder_pairing_forget(struct binder_pairing *pairing, uint32_t tid, uint64_t time_ns)
{
    struct thread *thread = (struct thread *)map_get(&pairing->threads, tid);
    if (!thread)
        return;
    VEC_EACH (role, &thread->roles) {
        struct open_call *open = role->serving ? NULL : find_call(&pairing->by_number, role->number);
        if (open)
            close_call(pairing, open, CALL_UNFINISHED, time_ns);
    }
    map_remove(&pairing->threads, tid);
    thread_free(thread);
}

void binder_pairing_visit_open(const struct binder_pairing *pairing,
                               void (*visit)(void *context, const struct paired_call *call, uint32_t id),
                               void *context)
{
    MAP_EACH (const struct open_call, open, &pairing->by_number)
        visit(context, &open->call, open->id);
}

void binder_pairing_finish(struct binder_pairing *pairing, uint64_t end_ns)
{
    close_all(pairing, end_ns);
    free(pairing);
}
