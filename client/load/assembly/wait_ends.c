#include "client/load/assembly/wait_ends.h"

#include "client/model/lookup.h"

void wait_ends_correct(struct profile *profile)
{
    struct profile_samples *samples = &profile->samples;
    for (size_t row = 0; row < samples->count; row++) {
        if (!profile->events.items[samples->event[row]].off_cpu)
            continue;
        const span_list *states = &profile->timeline.tasks.items[samples->thread[row]].states;
        uint64_t start_ns = samples->time_ns[row];
        uint64_t end_ns = start_ns + samples->weight[row];
        SPAN_EACH (span, states, start_ns) {
            if (span->start_ns >= end_ns)
                break;
            // A long wait comes in parts, of which the last can begin after its true end.
            if (span->state == TASK_RUNNING && (span->start_ns > start_ns || span->end_ns >= end_ns)) {
                samples->weight[row] = MAX(span->start_ns, start_ns) - start_ns;
                break;
            }
        }
    }
}

struct open_poll {
    struct poll_row row;
    bool has_returned;
};

bool open_polls_take(struct open_polls *polls, const struct trace_event *event)
{
    bool enters = event->kind == TRACE_KIND(POLL_ENTER);
    if ((!enters && event->kind != TRACE_KIND(POLL_EXIT)) || !event->poll.inferred)
        return true;
    struct open_poll *poll = (struct open_poll *)map_get(&polls->by_tid, event->tid);
    bool is_new = enters || !poll || !poll->has_returned;
    free(poll);
    if (enters)
        map_put(&polls->by_tid, event->tid, (uintptr_t)NEW_WITH(struct open_poll, .row = poll_row_of(event)));
    else
        map_remove(&polls->by_tid, event->tid);
    return is_new;
}

void open_polls_resume(struct open_polls *polls, struct looper_pairing *looper, uint32_t tid,
                       uint64_t time_ns)
{
    struct open_poll *poll = (struct open_poll *)map_get(&polls->by_tid, tid);
    if (!poll || poll->has_returned)
        return;
    poll->has_returned = true;
    struct trace_event event = poll_row_event(TRACE_KIND(POLL_EXIT), time_ns, TRACE_NO_CPU, tid, poll->row);
    looper_pairing_take(looper, &event);
}

void open_polls_free(struct open_polls *polls)
{
    map_free_with_values(&polls->by_tid);
}
