// The private parts of the "offcpu" and "looper" sources.
#pragma once

#include "common/base/clock.h"
#include "daemon/platform/perf/perf_record.h"
#include "daemon/recorder/driver/driver.h"
#include "daemon/recorder/sampling/attachments.h"
#include "daemon/recorder/sampling/kept_stack.h"
#include "daemon/recorder/sampling/pipeline.h"

// ---- epoll_calls.c ----
// Two ways to tell that a thread is in epoll: by the number of its system call, and by where in the kernel it
// sleeps.

// For raw_syscalls events. It passes the numbers of both word sizes, so check each sample too.
extern const char epoll_call_filter[];

bool epoll_is_call(long number, bool is_32_bit);

// Adds the user registers that these functions read.
void epoll_sample_registers(struct perf_event_attr *attributes);

// Replaces the record's sample, which has those registers, with its `call`.
void epoll_keep_call(struct perf_record *record);

// `sample` is of a raw_syscalls event, with its fields and those registers.
bool epoll_is_call_of(const struct perf_sample *sample);

// Samples each switch-out, with as much of the kernel's call chain as epoll_sleeps_at needs.
struct perf_event_attr epoll_sleep_attributes(void);

// Finds a return address that is in the kernel's call chain exactly when a thread sleeps in epoll, by letting
// this thread sleep there and elsewhere. So it needs no kernel symbols, and no knowledge of the target's
// libc.
bool epoll_find_sleep_site(uint64_t *site, struct error *error);

bool epoll_sleeps_at(const struct perf_sample *sample, uint64_t site);

// ---- wait_events.c ----
// Chooses the events for "offcpu" and "looper", within what this user may do, and tells their records apart.
//
//     all        switch records, which anyone who may sample a thread may have
//     offcpu     a stack at each switch-out, with the right to sample the kernel
//     looper     raw_syscalls for epoll; without those, the kernel's call chain at each switch-out

enum {
    RECORD_POLL_ENTER = FIRST_RECORD_OF_SOURCE,
    RECORD_POLL_EXIT,
    RECORD_SLEEP_IN_POLL,   // comes just before the switch-out that it is about
    RECORD_THREAD_SNAPSHOT, // the thread has been looked at through /proc
    RECORD_REPORT_ONGOING,  // the waits that go on are to be reported up to this time
};

struct wait_events {
    // The type that each event's samples become. PERF_RECORD_SAMPLE is a stack.
    uint32_t record_types[4];
    bool samples_stacks, infers_polls;
    uint64_t sleep_site;
};

// Fills in both `chosen` and `events`. It may leave out one of the recorder's sources.
bool wait_events_choose(struct wait_events *chosen, event_list *events, struct recorder *recorder,
                        const char *target_name, struct error *error);

// Gives a sample the type that it stands for. Returns false for a record that is of no use.
bool wait_events_classify(const struct wait_events *chosen, struct pending_record *pending);

// ---- thread_snapshot.c ----
// A look at a thread through /proc, for what no event will tell: a thread that was blocked before its events
// were opened makes none until it runs again, which in a deadlock is never. The thread is not disturbed.

struct thread_snapshot {
    uint64_t began_ns; // it is true only if the thread has not run since
    enum {
        SEEN_GONE,
        SEEN_RUNNABLE,
        SEEN_SLEEPING,
        SEEN_UNINTERRUPTIBLE
    } state;
    bool in_epoll;
    int descriptor; // that it polls then, or -1 if unknown
    bool refused;   // its registers or its stack, which take the right to ptrace it
    // The only registers that the kernel shows. Both are 0 if they are unknown.
    uint64_t sp, pc;
    bool is_32_bit;
    bool stack_fills_copy;
    size_t stack_size;
    uint8_t stack[];
};

// Copies at most `stack_bytes`. The caller frees the result.
struct thread_snapshot *thread_snapshot_take(pid_t pid, pid_t tid, size_t stack_bytes);

// ---- snapshot_stack.c ----
// Unwinds the stack of a snapshot, which has no register but sp and pc.
//
// On x86-64 that is often enough, and the result is then exact. Otherwise the frame pointer, or on ARM the
// link register, is missing. The walk is then tried from each return address near the top of the stack, and
// the longest that reaches the thread's first function is taken, and marked as inferred. On ARM, such a stack
// lacks the innermost function's direct caller, whose address was only in the link register.

// As pipeline_walk. The snapshot must have a pc.
bool snapshot_stack_walk(struct pipeline *pipeline, const struct thread_snapshot *snapshot,
                         struct stream_sample *result);

// ---- flood.c ----
// A stack at every switch would slow a thread that switches all the time. Such a thread has a stack taken at
// one switch in 61, and each other short wait or preemption borrows that of the last one that was about as
// long. The other threads keep all theirs.

// In a flood, a sleep that lasts this long has had a look.
#define SHORTEST_LONG_WAIT_NS (10 * NS_PER_MS)

// A zeroed one never thins.
struct flood {
    struct attachments *attachments;
    size_t own_event;
    size_t threads; // that live, and were given that event without flooding
    bool is_on;
    uint64_t flooded_ns;
};

// One thread's. A zeroed one has not switched.
struct thread_rate {
    uint64_t window_end_ns, flooded_ns, thinned_until_ns;
    uint32_t switches, period; // the second is 0 without an event of its own
    bool is_counted;           // among the flood's `threads`
    struct wait_examples *examples;
};

// The event after `shared_event` is its like, for threads to have one by one.
void flood_init(struct flood *flood, struct attachments *attachments, size_t shared_event);

// For each switch-out.
void flood_count(struct flood *flood, struct thread_rate *rate, pid_t tid, uint64_t time_ns);

void flood_end_if_calm(struct flood *flood, uint64_t now);

// For a wait with a stack of its own, and for one without. The result may be NULL.
void flood_keep_example(struct thread_rate *rate, const struct stream_sample *wait, bool is_preempted);
const struct kept_stack *flood_find_example(const struct thread_rate *rate, uint64_t start_ns,
                                            uint64_t length_ns, bool is_preempted);

void flood_free_rate(struct flood *flood, struct thread_rate *rate);

// ---- waiters.c ----
// Follows each target thread on and off its CPU. It gives the stream the thread's rows, and for "offcpu" a
// sample for each wait, weighted by its length.
//
// A wait is reported only for time in which no record of its thread can be missing. After a gap every
// thread's state is unknown, until its next record or a snapshot tells it.

struct waiters;

// The arguments must outlive it.
struct waiters *waiters_new(const struct recorder *recorder, struct flood *flood, bool infers_polls);

// Accepts NULL.
void waiters_free(struct waiters *waiters);

// Every event is connected from this time on. Earlier records are ignored.
void waiters_begin(struct waiters *waiters, uint64_t time_ns);

// As record_handler.
bool waiters_take(struct waiters *waiters, struct pipeline *pipeline, struct thread *thread,
                  const struct pending_record *pending);

// Makes each thread due for a look whose state is unknown, or which is blocked with no stack.
void waiters_plan_looks(struct waiters *waiters);

// Looks at the next thread that is due, and gives the RECORD_THREAD_SNAPSHOT that must follow in the
// pipeline. Returns false if none is due, or too many snapshots are waiting there.
bool waiters_look(struct waiters *waiters, struct pending_record *snapshot);

bool waiters_can_look(const struct waiters *waiters);

// Names each thread again, and says which are off their CPUs.
void waiters_restate(struct waiters *waiters, const struct tasks *tasks);
