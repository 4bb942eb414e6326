#include "common/pairing/looper.h"

#include "common/base/map.h"
#include "common/base/memory.h"
#include "common/pairing/nested_polls.h"
#include "common/pairing/swap.h"

struct looper {
    uint32_t tid;
    struct event_loop loop, former;
    struct held_poll poll; // the loop's latest; zeroed before the first
    bool in_turn;
    struct paired_turn turn;
    struct nested_polls nested; // only in a turn
    uint64_t nested_checked_ns; // when a turn between the nested polls was last shown
    uint64_t last_swap_ns;
    uint32_t swaps; // in the turn
};

struct looper_pairing {
    turn_listener *listener;
    void *context;
    struct map loopers; // by tid
    uint64_t gap_end_ns;
};

struct looper_pairing *looper_pairing_new(turn_listener *listener, void *context)
{
    return NEW_WITH(struct looper_pairing, .listener = listener, .context = context);
}

static struct looper *find_looper(const struct looper_pairing *pairing, uint32_t tid)
{
    return (struct looper *)map_get(&pairing->loopers, tid);
}

// ---- Polls that end turns ----

static void enter_loop(const struct looper_pairing *pairing, struct looper *looper, struct poll_row row,
                       uint64_t time_ns)
{
    if (looper->in_turn) {
        looper->turn.end_ns = time_ns;
        looper->turn.may_be_merged |= row.inferred;
        looper->turn.whole = true;
        pairing->listener(pairing->context, &looper->turn);
    }
    looper->in_turn = false;
    looper->poll = (struct held_poll){row, time_ns, 0};
    if (poll_sites_share_loop(row.site, looper->loop.site))
        return;
    bool is_back = row.site.loop && row.site.loop == looper->former.site.loop;
    struct event_loop next = {row.site, .has_slept = is_back && looper->former.has_slept,
                              .is_proven = is_back};
    looper->former = looper->loop;
    looper->loop = next;
}

static void exit_loop(struct looper *looper, struct poll_row row, uint64_t time_ns)
{
    looper->poll = (struct held_poll){row, looper->poll.exit_ns ? 0 : looper->poll.enter_ns, time_ns};
    event_loop_add_poll(&looper->loop, &looper->poll);
    looper->turn = (struct paired_turn){time_ns, .tid = looper->tid, .may_be_merged = row.inferred};
    looper->in_turn = true;
    looper->swaps = 0;
}

// ---- Polls that may be inside a turn ----

static void drop_nested_polls(struct looper *looper)
{
    VEC_FREE(&looper->nested.polls);
    looper->nested = (struct nested_polls){0};
}

// The held polls were not waits, so each ended a turn.
static void end_turns_at_nested_polls(const struct looper_pairing *pairing, struct looper *looper)
{
    VEC_EACH (poll, &looper->nested.polls) {
        enter_loop(pairing, looper, poll->row, poll->enter_ns);
        if (poll->exit_ns)
            exit_loop(looper, poll->row, poll->exit_ns);
        looper->turn.checked_ns = looper->nested_checked_ns;
    }
    drop_nested_polls(looper);
}

static void take_enter(const struct looper_pairing *pairing, struct looper *looper, struct poll_row row,
                       uint64_t time_ns)
{
    struct nested_polls *nested = &looper->nested;
    if (nested->polls.count && poll_sites_share_loop(row.site, looper->loop.site) &&
        nested_polls_were_a_wait(nested, &looper->loop, row.site)) {
        looper->loop.sleeps = 0;
        drop_nested_polls(looper);
    } else if (nested->polls.count &&
               (poll_sites_share_loop(row.site, looper->loop.site) ||
                !event_loop_may_contain(&looper->loop, row.site, looper->former.site) ||
                nested_polls_are_a_loop(nested, &looper->loop))) {
        end_turns_at_nested_polls(pairing, looper);
    }
    if (looper->in_turn && !poll_sites_share_loop(row.site, looper->loop.site) &&
        event_loop_may_contain(&looper->loop, row.site, looper->former.site))
        nested_polls_enter(nested, row, time_ns);
    else
        enter_loop(pairing, looper, row, time_ns);
}

static bool is_stuck_in_nested_poll(const struct looper *looper)
{
    return looper->nested.polls.count && nested_polls_are_stuck(&looper->nested, &looper->loop);
}

// For when no more of the thread's polls will come.
static void resolve_nested_polls(const struct looper_pairing *pairing, struct looper *looper)
{
    if (!is_stuck_in_nested_poll(looper))
        end_turns_at_nested_polls(pairing, looper);
    drop_nested_polls(looper);
}

static void free_looper(const struct looper_pairing *pairing, struct looper *looper)
{
    resolve_nested_polls(pairing, looper);
    free(looper);
}

static void forget_all(struct looper_pairing *pairing)
{
    MAP_EACH (struct looper, looper, &pairing->loopers)
        free_looper(pairing, looper);
    map_free(&pairing->loopers);
}

void looper_pairing_forget(struct looper_pairing *pairing, uint32_t tid)
{
    struct looper *looper = find_looper(pairing, tid);
    if (!looper)
        return;
    map_remove(&pairing->loopers, tid);
    free_looper(pairing, looper);
}

void looper_pairing_take(struct looper_pairing *pairing, const struct trace_event *event)
{
    if (trace_is_gap_in(event, SOURCE_LOOPER)) {
        forget_all(pairing);
        pairing->gap_end_ns = MAX(pairing->gap_end_ns, event->time_ns + event->gap.length_ns);
    }
    bool enters = event->kind == TRACE_KIND(POLL_ENTER);
    if ((!enters && event->kind != TRACE_KIND(POLL_EXIT)) || event->time_ns < pairing->gap_end_ns)
        return;
    struct looper *looper = find_looper(pairing, event->tid);
    if (!looper) {
        map_put(&pairing->loopers, event->tid, (uintptr_t)(looper = NEW(struct looper)));
        looper->tid = event->tid;
    }
    if (enters)
        take_enter(pairing, looper, poll_row_of(event), event->time_ns);
    else if (looper->nested.polls.count)
        nested_polls_exit(&looper->nested, poll_row_of(event), event->time_ns);
    else
        exit_loop(looper, poll_row_of(event), event->time_ns);
}

void looper_pairing_take_swap(struct looper_pairing *pairing, uint32_t tid, uint64_t time_ns)
{
    struct looper *looper = find_looper(pairing, tid);
    if (!looper || !looper->in_turn || looper->nested.polls.count || time_ns < looper->turn.start_ns ||
        time_ns < looper->last_swap_ns + SHORTEST_SWAP_INTERVAL_NS)
        return;
    looper->last_swap_ns = time_ns;
    if (++looper->swaps >= FEWEST_SWAPS_IN_A_LOOP)
        looper->turn = (struct paired_turn){time_ns, .tid = tid, .may_be_merged = looper->turn.may_be_merged,
                                            .follows_swap = true};
}

// ---- What is open ----

// The poll whose return began the open turn, or NULL if none is open.
static const struct held_poll *opening_poll(const struct looper *looper)
{
    const struct nested_polls *nested = &looper->nested;
    if (!nested->polls.count || is_stuck_in_nested_poll(looper))
        return looper->in_turn ? &looper->poll : NULL;
    const struct held_poll *last = &nested->polls.items[nested->polls.count - 1];
    return last->exit_ns ? last : NULL;
}

void looper_pairing_check_open(struct looper_pairing *pairing, uint64_t time_ns, turn_listener *visit,
                               void *context)
{
    MAP_EACH (struct looper, looper, &pairing->loopers) {
        const struct held_poll *poll = opening_poll(looper);
        if (poll == &looper->poll) {
            visit(context, &looper->turn);
            looper->turn.checked_ns = time_ns;
        } else if (poll) {
            visit(context, &(struct paired_turn){poll->exit_ns, .checked_ns = looper->nested_checked_ns,
                                                 looper->tid, poll->row.inferred});
            looper->nested_checked_ns = time_ns;
        }
    }
}

void looper_pairing_restate(const struct looper_pairing *pairing,
                            void (*visit)(void *context, const struct trace_event *event), void *context)
{
    MAP_EACH (const struct looper, looper, &pairing->loopers) {
        const struct held_poll *poll = opening_poll(looper);
        if (!poll)
            continue;
        uint64_t start_ns = poll == &looper->poll ? looper->turn.start_ns : poll->exit_ns;
        struct trace_event event =
            poll_row_event(TRACE_KIND(POLL_EXIT), start_ns, TRACE_NO_CPU, looper->tid, poll->row);
        visit(context, &event);
        if (!is_stuck_in_nested_poll(looper))
            continue;
        poll = &looper->nested.polls.items[looper->nested.polls.count - 1];
        event = poll_row_event(TRACE_KIND(POLL_ENTER), poll->enter_ns, TRACE_NO_CPU, looper->tid, poll->row);
        if (!poll->exit_ns)
            visit(context, &event);
    }
}

void looper_pairing_finish(struct looper_pairing *pairing, uint64_t end_ns)
{
    MAP_EACH (struct looper, looper, &pairing->loopers) {
        resolve_nested_polls(pairing, looper);
        looper->turn.end_ns = MAX(end_ns, looper->turn.start_ns);
        if (looper->in_turn)
            pairing->listener(pairing->context, &looper->turn);
    }
    forget_all(pairing);
    free(pairing);
}
