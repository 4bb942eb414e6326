// Goes through a perf.data in order, and gives each sample with its thread, its weight and the mappings of
// its frames as they were at its time.
#pragma once

#include "common/pairing/poll_site.h"
#include "common/perf_data/file.h"
#include "common/perf_data/tasks.h"
#include "common/recording/trace_event.h"

#define NO_WEIGHT UINT64_MAX

enum {
    REPLAY_MAX_FRAMES = 4096
};

// How samples are weighed in a file from simpleperf's --trace-offcpu.
enum replay_weights {
    // As 'simpleperf report' does: each by the time to its thread's next one. Each thread's last has
    // NO_WEIGHT.
    WEIGH_TO_NEXT_SAMPLE,
    // A running thread's by its period, and a wait by the time until the thread is next seen to run.
    WEIGH_WAITS,
};

struct replay_frame {
    const struct perf_mapping *mapping;
    uint64_t address; // in the process; a caller's is inside its call instruction
};

// What the records after a sample tell about it, under --trace-offcpu.
struct replay_wait {
    uint64_t weight;
    uint64_t ended_ns; // when its thread was next seen to run; 0 for never
    bool preempted;    // it is off-CPU, and its thread was still ready to run
};

// A sample, or a switch.
struct replay_item {
    struct perf_thread *thread;
    bool is_switch;
    struct trace_event trace; // of a switch

    struct perf_data_sample sample; // if it has registers, the frames are only the kernel's
    uint32_t event;
    uint64_t time_ns, weight;
    struct replay_wait wait;
    bool in_kernel;
    // Set by replay_read_frames.
    Perfd__StackEnd end;
    size_t frame_count;
    struct replay_frame frames[REPLAY_MAX_FRAMES]; // innermost first
};

struct replay {
    const struct perf_data *data;
    struct perf_tasks tasks;
    size_t next;
    struct replay_wait *waits; // by entry; NULL without --trace-offcpu
    uint64_t left_out;         // samples with NO_WEIGHT
    struct replay_item item;
};

// A wait that the file does not see the end of lasts until `end_ns`.
struct replay *replay_new(struct perf_data *data, enum replay_weights weights, uint64_t end_ns);

// NULL at the end. The item is the caller's to change, until the next call.
struct replay_item *replay_next(struct replay *replay);

// For the present item, a sample.
void replay_read_frames(struct replay *replay);

// The name that the file itself gives the frame, or an empty one.
const char *replay_embedded_name(struct replay_frame frame);

// A thread that sleeps in epoll has called it, and returns from it on waking. For such a sample, with its
// frames, this gives those events, marked as inferred. Returns how many.
size_t replay_infer_polls(const struct replay_item *item, struct trace_event polls[2]);

enum {
    WAIT_SITE_WRAPPERS = 4 // of the system call, in the C library
};

// The user's frames of a wait's stack.
struct wait_site {
    const char *symbols[WAIT_SITE_WRAPPERS + CALLERS_THAT_TELL_A_LOOP]; // innermost first; NULL past the root
    size_t depth;
    bool is_whole;
};

// The same from symbols alone. `ended_ns` is 0 if the wait never did.
size_t wait_site_infer_polls(const struct wait_site *site, uint32_t tid, uint64_t time_ns, uint64_t ended_ns,
                             struct trace_event polls[2]);

// For the samples that WEIGH_TO_NEXT_SAMPLE leaves out, with their number.
#define LAST_SAMPLES_NOTE                                                                                  \
    "as in simpleperf's report, a sample weighs the time until its thread's next one, so a wait includes " \
    "up to one period of running, and each thread's last sample is left out (%s in all)"

void replay_free(struct replay *replay);
