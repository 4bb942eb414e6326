// The private parts of the drivers that have one of the phone's own samplers record an app: traced_perf, or
// else simpleperf.
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/map.h"
#include "daemon/platform/perf/event_names.h"
#include "daemon/recorder/driver/driver.h"

#define WAIT_SOURCES (SOURCE_BIT(SOURCE_OFFCPU) | SOURCE_BIT(SOURCE_LOOPER))

// A session this short is a measurement, which a gap would spoil and which is soon made again after a crash.
#define LONGEST_SINGLE_RUN_NS (30 * NS_PER_SECOND)

// ---- request.c ----
// What the sampler is asked to record.

struct request {
    const Perfd__RecorderConfig *config;
    source_set sources;
    VEC(struct event_type) events; // the owner frees it
    uint64_t period;               // or else 0, and the frequency counts
    uint32_t frequency;
};

// Leaves out of the recorder what simpleperf cannot give.
bool request_choose(struct request *request, struct recorder *recorder, struct error *error);

// After a refusal: gives up the waits, or else the kernel. Returns false if there is nothing to give up.
bool request_lessen(struct request *request);

string_list request_options(const struct request *request);

// Whether simpleperf's file will have the threads' switches.
bool request_brings_switches(const struct request *request);

// The stream's events: so many of running threads, and then that of waits.
size_t request_running_events(const struct request *request);
void request_describe(const struct request *request, struct stream *stream);

// "stacks" or "waits", for a note.
const char *request_subject(const struct recorder *recorder);

// ---- targets.c ----
// What /proc tells of the targets while the sampler is not looking.

struct targets {
    const Perfd__RecorderConfig *config;
    pid_list known;          // the processes when a run last began
    uint64_t looked_boot_ns; // any other became the app's after this
    struct map turns;        // by tid
};

void targets_begin(struct targets *targets, const Perfd__RecorderConfig *config);
bool targets_task_lives(pid_t tid);
pid_list targets_list_processes(const Perfd__RecorderConfig *config);
bool targets_have_process(const struct targets *targets);

// An app is followed through its restarts, so it always counts as living.
bool targets_live(const struct targets *targets);

// While simpleperf waits for the app, this bounds how much of its start can have been missed.
void targets_look(struct targets *targets);

// As a run begins: says how much was missed of each process that is new.
void targets_note_new(struct targets *targets, const char *sampler, note_list *notes);

// The first, before a run ends, lets the second tell which threads have not had a CPU since.
void targets_count_turns(struct targets *targets);
bool targets_has_not_run(const struct targets *targets, pid_t tid);

void targets_free(struct targets *targets);

// ---- run.c ----
// One run of the phone's own simpleperf, which neither outlives this process nor leaves its file behind.
//
// simpleperf hands its work to a second copy of itself that has the app's uid, so no signal of ours reaches
// that, and while it waits for the app it heeds nothing else. So both run on a terminal of their own, as
// under 'adb shell': Ctrl-C there stops them, and when the first dies the kernel hangs up on the second.

// The one folder in which an app's simpleperf may write to a file of shell's.
#define RUN_FOLDER "/data/local/tmp"

enum run_state {
    RUN_PREPARING,
    RUN_WAITING, // for the app to have a process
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
// Copies what simpleperf recorded into a recorder's stream, one run after another. A run knows nothing of a
// thread that was already asleep, so a wait is carried over from the run that saw it begin.

struct transcript;

struct transcript *transcript_new(struct recorder *recorder);

// A run has begun. `gap_end_ns` is the end of the gap before it, or 0 if it does not go on from another.
void transcript_resume(struct transcript *transcript, const struct targets *targets, uint64_t gap_end_ns);

// The file's events are the stream's first `running_events`, in order, and its off-CPU event is the next.
// Only what the recorder's sources ask for is copied. simpleperf sampled until `*end_ns`, which is raised to
// the file's end.
bool transcript_copy(struct transcript *transcript, int fd, size_t running_events, uint64_t *end_ns,
                     struct error *error);

// Accepts NULL.
void transcript_free(struct transcript *transcript);
