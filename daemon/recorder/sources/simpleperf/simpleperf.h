// The private parts of the source that runs the phone's simpleperf.
#pragma once

#include "common/base/error.h"
#include "daemon/recorder/driver/driver.h"

// ---- run.c ----
// One run of the phone's own simpleperf, which neither outlives this process nor leaves its file behind.
//
// simpleperf hands its work to a second copy of itself that has the app's uid, so no signal of ours reaches
// that, and while it waits for the app it heeds nothing else. So both run on a terminal of their own, as
// under 'adb shell': Ctrl-C there stops them, and when the first dies the kernel hangs up on the second.

enum run_state {
    RUN_PREPARING,
    RUN_SAMPLING,
    RUN_SUCCEEDED,
    RUN_FAILED,
};

struct run;

// `options` follow "simpleperf record".
struct run *run_start(const string_list *options, struct error *error);

// Adds what to wait for. Its exit may come a moment after the last of those.
void run_prepare_wait(const struct run *run, poll_list *waits);

enum run_state run_check(struct run *run);

// Asks it to stop, and to write its file.
void run_interrupt(struct run *run);

// For RUN_FAILED: how it ended, and its last complaint.
void run_explain(const struct run *run, struct error *error);

// For RUN_SUCCEEDED. Returns a descriptor, or -1.
int run_open_file(const struct run *run, struct error *error);

// Kills it if it is still there. Accepts NULL.
void run_free(struct run *run);

// ---- transcript.c ----
// Copies what simpleperf recorded into a recorder's stream.

// The file's events are the stream's first `running_events`, in order, and its off-CPU event is the next.
// Only what the recorder's sources ask for is copied. simpleperf sampled until `end_ns`, or 0 if that is
// unknown.
bool transcript_copy(const struct recorder *recorder, int fd, size_t running_events, uint64_t end_ns,
                     struct error *error);
