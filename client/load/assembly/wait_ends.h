// traced_perf, and simpleperf before Android 13, do not record when a thread runs again. So a wait, and a
// poll that was inferred from it, last until the thread's next sample. The scheduler's events have the true
// end.
#pragma once

#include "client/model/profile.h"
#include "common/pairing/looper.h"

// Ends each wait where its thread next began to run, if that is sooner. It needs the tasks' states.
void wait_ends_correct(struct profile *profile);

// The inferred polls whose return is still to come in the events. A zeroed one is empty.
struct open_polls {
    struct map by_tid;
};

// Sees each event in order. Returns false for a return that open_polls_resume has told already.
bool open_polls_take(struct open_polls *polls, const struct trace_event *event);

// The thread runs again, which is its return from an open poll.
void open_polls_resume(struct open_polls *polls, struct looper_pairing *looper, uint32_t tid,
                       uint64_t time_ns);

void open_polls_free(struct open_polls *polls);
