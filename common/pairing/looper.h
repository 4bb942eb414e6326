// Finds a looper's turns: the time from a thread's leaving epoll to its polling the same loop again. It takes
// trace events in order of time. A turn that a gap touches is dropped, since it may really be several.
//
// A poll of another loop is either a wait inside the message, or the thread's move to that loop, and often
// only what follows tells which. So such polls are held back, and turns may be told some polls late.
#pragma once

#include "common/pairing/poll_site.h"

struct paired_turn {
    uint64_t start_ns, end_ns;
    uint64_t checked_ns; // the time of the last looper_pairing_check_open that showed it; 0 for none
    uint32_t tid;
    bool may_be_merged; // an end of it was inferred from a sleep, and a poll that does not sleep goes unseen
    bool whole;         // false if the events ended first
    bool follows_swap;  // it is what a render loop has done since its last known swap
};

typedef void turn_listener(void *context, const struct paired_turn *turn);

struct looper_pairing;

struct looper_pairing *looper_pairing_new(turn_listener *listener, void *context);

// Ignores events that are not about polls.
void looper_pairing_take(struct looper_pairing *pairing, const struct trace_event *event);

// The thread swapped buffers. It may be told late.
void looper_pairing_take_swap(struct looper_pairing *pairing, uint32_t tid, uint64_t time_ns);

// The thread has gone, and another may get its id.
void looper_pairing_forget(struct looper_pairing *pairing, uint32_t tid);

// Shows `visit` each turn that is open at this time, and so has no end.
void looper_pairing_check_open(struct looper_pairing *pairing, uint64_t time_ns, turn_listener *visit,
                               void *context);

// Shows `visit` the events from which another pairing would have the same turns open.
void looper_pairing_restate(const struct looper_pairing *pairing,
                            void (*visit)(void *context, const struct trace_event *event), void *context);

// Hands over the open turns, and frees `pairing`.
void looper_pairing_finish(struct looper_pairing *pairing, uint64_t end_ns);
