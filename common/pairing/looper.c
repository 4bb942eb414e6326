#include "common/pairing/looper.h"

#include "common/base/map.h"
#include "common/base/memory.h"

struct looper_pairing {
    turn_listener *listener;
    void *context;
    struct map open; // turns, by tid
    uint64_t gap_end_ns;
};

struct looper_pairing *looper_pairing_new(turn_listener *listener, void *context)
{
    struct looper_pairing *pairing = NEW(struct looper_pairing);
    *pairing = (struct looper_pairing){.listener = listener, .context = context};
    return pairing;
}

void looper_pairing_forget(struct looper_pairing *pairing, uint32_t tid)
{
    free((struct paired_turn *)map_get(&pairing->open, tid));
    map_remove(&pairing->open, tid);
}

static void begin_turn(struct looper_pairing *pairing, const struct trace_event *event)
{
    looper_pairing_forget(pairing, event->tid);
    struct paired_turn turn = {event->time_ns, 0, event->tid, event->values[0], false};
    map_put(&pairing->open, event->tid, (uintptr_t)xmemdup(&turn, sizeof turn));
}

static void end_turn(struct looper_pairing *pairing, const struct trace_event *event)
{
    struct paired_turn *turn = (struct paired_turn *)map_get(&pairing->open, event->tid);
    if (!turn)
        return;
    turn->end_ns = event->time_ns;
    turn->may_be_merged |= event->values[0] != 0;
    turn->whole = true;
    pairing->listener(pairing->context, turn);
    looper_pairing_forget(pairing, event->tid);
}

void looper_pairing_take(struct looper_pairing *pairing, const struct trace_event *event)
{
    if (event->kind == TRACE_KIND(GAP) && event->values[0] & SOURCE_BIT(SOURCE_LOOPER)) {
        map_free_with_values(&pairing->open);
        pairing->gap_end_ns = MAX(pairing->gap_end_ns, event->time_ns + event->values[1]);
    } else if (event->kind == TRACE_KIND(POLL_EXIT) && event->time_ns >= pairing->gap_end_ns) {
        begin_turn(pairing, event);
    } else if (event->kind == TRACE_KIND(POLL_ENTER)) {
        end_turn(pairing, event);
    }
}

void looper_pairing_visit_open(const struct looper_pairing *pairing, turn_listener *visit, void *context)
{
    size_t cursor = 0;
    for (const struct paired_turn *turn; (turn = (struct paired_turn *)map_next(&pairing->open, &cursor));)
        visit(context, turn);
}

void looper_pairing_finish(struct looper_pairing *pairing, uint64_t end_ns)
{
    size_t cursor = 0;
    for (struct paired_turn *turn; (turn = (struct paired_turn *)map_next(&pairing->open, &cursor));) {
        turn->end_ns = MAX(end_ns, turn->start_ns);
        pairing->listener(pairing->context, turn);
    }
    map_free_with_values(&pairing->open);
    free(pairing);
}
