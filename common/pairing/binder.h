// Pairs binder transactions with their replies, across processes. It takes trace events in order of time, and
// holds only the calls that are open. A reply answers its caller's innermost open call. Where events are
// missing, every call that could be affected is unfinished: a guess could pair the wrong two.
#pragma once

#include <stdbool.h>

#include "common/recording/trace_event.h"

#define BINDER_ONE_WAY 0x01
#define NO_CALL UINT64_MAX

enum call_outcome {
    CALL_COMPLETED,
    CALL_ONE_WAY,
    CALL_FAILED,
    CALL_UNFINISHED, // the recording ended first, or events were lost
};

// Times and ids that were not seen are 0. A call that the driver refused before tracing it, as it does for a
// dead server, has only a caller, a time and a failure.
struct paired_call {
    uint64_t number; // from 0, in order of sending
    uint64_t parent; // the number of the call that the caller was serving, or NO_CALL
    uint64_t sent_ns, received_ns, replied_ns, end_ns;
    uint64_t lock_wait_ns; // the caller's, from just before it sent, and the server's
    uint32_t caller_tid, server_tid, server_pid;
    uint32_t code, flags;
    int64_t bytes, reply_bytes; // -1 if unknown
    enum call_outcome outcome;
    Perfd__BinderFailure failure;
};

struct binder_listener {
    // Each call comes once, when nothing more can be learnt of it.
    void (*call)(void *context, const struct paired_call *call);
    void (*lock_wait)(void *context, uint32_t tid, uint64_t start_ns, uint64_t end_ns); // may be NULL
    void *context;
};

struct binder_pairing;

struct binder_pairing *binder_pairing_new(struct binder_listener listener);

// Ignores events that are not about binder.
void binder_pairing_take(struct binder_pairing *pairing, const struct trace_event *event);

// The thread has gone, and another may get its id.
void binder_pairing_forget(struct binder_pairing *pairing, uint32_t tid, uint64_t time_ns);

// Shows `visit` each open call, in no order, with the id of its transaction that is under way.
void binder_pairing_visit_open(const struct binder_pairing *pairing,
                               void (*visit)(void *context, const struct paired_call *call, uint32_t id),
                               void *context);

// Hands over the open calls, and frees `pairing`.
void binder_pairing_finish(struct binder_pairing *pairing, uint64_t end_ns);
