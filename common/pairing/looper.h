// Finds a looper's turns: the time from a thread's leaving epoll to its entering it again. It takes trace
// events in order of time. A turn that a gap touches is dropped, since it may really be several.
#pragma once

#include <stdbool.h>

#include "common/recording/trace_event.h"

struct paired_turn {
    uint64_t start_ns, end_ns;
    uint32_t tid;
    bool may_be_merged; // an end of it was inferred from a sleep, and a poll that does not sleep goes unseen
    bool whole;         // false if the events ended first
};

typedef void turn_listener(void *context, const struct paired_turn *turn);

struct looper_pairing;

struct looper_pairing *looper_pairing_new(turn_listener *listener, void *context);

// Ignores events that are not about polls.
void looper_pairing_take(struct looper_pairing *pairing, const struct trace_event *event);

// The thread has gone, and another may get its id.
void looper_pairing_forget(struct looper_pairing *pairing, uint32_t tid);

// Shows `visit` each open turn, which has no end.
void looper_pairing_visit_open(const struct looper_pairing *pairing, turn_listener *visit, void *context);

// Hands over the open turns, and frees `pairing`.
void looper_pairing_finish(struct looper_pairing *pairing, uint64_t end_ns);
