// Why things were slow: the slow spans of a recording, each with its split, and the causes that they share.
// docs/explain.md says what counts as slow.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "client/analysis/explain/split.h"
#include "client/analysis/startup.h"

enum span_kind {
    SPAN_FRAME,
    SPAN_STARTUP,
    SPAN_MESSAGE,
    SPAN_CALL,
    SPAN_SLICE,
    SPAN_BUSY,  // a busy period, inferred from samples where nothing better marks the work
    SPAN_RANGE, // that the user chose
    // Neither is searched for. Each is the worst example of a finding that is about a thread's whole time.
    SPAN_REPEATED,
    SPAN_TIME,
    SPAN_KIND_COUNT,
};

#define SPAN_BIT(kind) (1U << (kind))

enum {
    FINDINGS_IN_BRIEF = 3,
    ALWAYS_EXPLAINED = 10, // of the slowest spans
};

// Time on one thread.
struct interval {
    uint64_t start_ns, end_ns;
    uint32_t task;
};
typedef VEC(struct interval) interval_list;

struct slow_span {
    enum span_kind kind;
    const char *name; // or empty
    uint32_t task;
    uint64_t start_ns, end_ns;
    uint64_t
        wall_ns; // the sum of its intervals: all its time, but for what a frame or another span accounts for
    bool slow;   // the ten slowest are split even if they are not
    bool unfinished; // when the recording ended, or when events were lost
    bool idle;       // it only waited for something to do
    bool inferred;   // its name, or its bounds, are from samples
    interval_list intervals;
    struct split split;
};

// In the order in which they are shown. The first three are the app's faults, and are ranked together by
// harm.
enum finding_type {
    FINDING_SLOW_SPANS,   // a cause that they share
    FINDING_REPEATED,     // work that is seldom slow, and adds up
    FINDING_THREAD_CHURN, // a thread for each task
    FINDING_DELAYED,      // frames that the app's threads had ready in time
    FINDING_TIME,         // no fault: where the time went
};

struct thread_share {
    uint32_t task;
    uint64_t ns;
};
typedef VEC(struct thread_share) thread_shares;

struct finding {
    enum finding_type type;
    enum span_kind kind; // that has most of its time
    uint64_t ns;
    size_t count; // of its spans, repeats, threads or frames
    double harm;  // in nanoseconds of a stall that would be as bad
    // Largest first. All but FINDING_SLOW_SPANS have only their worst example.
    VEC(struct finding_share {
        uint32_t span;
        uint64_t ns;
    })
    shares;
    struct split split;             // of `ns`; the threads of a pool share their parts
    thread_shares threads, holders; // largest first: whose time it is, and who held the lock
    // For running time that is spread over many functions: the innermost that most of it is under, or NULL.
    // For repeats, that or their function's usual caller.
    const char *common_caller;
    unsigned common_caller_percent;
    struct cause subject; // what repeats, or the place that threads were started in
    size_t frames;        // that the repeats were in, of `all_frames`
    size_t all_frames;
    size_t other_places;        // than the subject's, in which the repeats waited for the same lock
    bool is_for_waits;          // it is the waits in the repeats that matter
    bool is_in_good_spans;      // too, for at least half as long
    bool had_less_cpu;          // than in good spans: a smaller core, or a lower frequency
    enum jank_cause jank_cause; // of FINDING_DELAYED
    // For garbage collection or page faults: the function that allocated most beforehand, or NULL.
    const char *allocator;
    uint64_t allocator_bytes_per_second;
    // None of these is printable yet, but for the command.
    char *heading;      // how many and how long
    char *text;         // the cause, as a sentence
    char *evidence;     // where it was worst
    char *contrast;     // what the slow spans have that good ones lack, or NULL
    char *allocation;   // who allocated, or what would tell; or NULL
    const char *advice; // what to try, or NULL
    char *command;      // that shows more; quoted for a shell
};

static inline const struct part *finding_largest_part(const struct finding *finding)
{
    return finding->split.parts.count ? &finding->split.parts.items[finding->split.first] : NULL;
}

// The kind of part that has most of its time. It must have parts.
enum part_kind finding_main_kind(const struct finding *finding);

// Zeroed for the defaults: whatever the recording holds.
struct explain_options {
    unsigned kinds;      // a bit for each span_kind that was asked for
    const char *slice;   // with SPAN_SLICE, the name
    uint64_t slow_ns;    // what anything but a frame may take
    const char *command; // that gives this explanation, quoted for a shell; NULL for the profile's name alone
};

struct explanation {
    const struct profile *profile;
    const struct frame_set *frames;
    struct startup_set startups;
    const struct app_rank *app; // that was chosen from a whole system, or NULL
    bool *is_examined;          // by task: it is selected, and of that app
    bool *is_waited_for;        // by task: it is a main thread, or draws frames
    struct span_count {
        size_t all, slow, explained, idle; // the last would have been slow
        uint64_t threshold_ns, longest_ns;
    } counts[SPAN_KIND_COUNT];
    VEC(struct slow_span) spans;  // slowest first, and then findings' examples
    VEC(struct finding) findings; // worst first
    turn_list render_loops;       // the timeline's, and those that would have been busy periods
    string_list headlines;        // what was looked at, and how much of it was slow
    string_list notes;            // what is inferred, left out or unknown, and what to record next time
    size_t slow_elsewhere;        // slow messages on threads that draw no frames, which are left out
    size_t messages_in_step;      // over the threshold, but in step with their game's frames
    size_t idle_spans;            // that would have been slow

    bool several_processes; // are examined, so a thread's name does not say whose it is
    struct splitter *splitter;
    uint64_t step_allowance; // after which waits are no longer followed
};

// The profile must outlive the result.
struct explanation *explain(const struct profile *profile, const struct explain_options *options);

// Its first step: the frames, the start-ups, the threads to examine and a splitter, with no span or finding.
struct explanation *explanation_prepare(const struct profile *profile, const struct explain_options *options);

// Whether it has more to go on than samples.
bool explanation_has_marked_work(const struct explanation *explanation);

// How many findings say that something is wrong. They come first.
size_t explanation_fault_count(const struct explanation *explanation);

// Whether it is worth telling unasked: it has marked work, a repeated cost, or a thread that was still stuck
// at the end.
bool explanation_is_news(const struct explanation *explanation);

// The headlines, the findings and the notes, and perhaps a table of the slowest spans. `limit` is the most of
// either, or 0 for the default.
void explanation_print(FILE *out, const struct explanation *explanation, size_t limit, bool with_spans);

// The headlines and the top findings alone. Prints nothing unless it is news.
void explanation_print_briefly(FILE *out, const struct explanation *explanation);

// A span's split, as a tree.
void explanation_print_split(FILE *out, const struct explanation *explanation, const struct slow_span *span);

// A finding, its spans, and the split of the one that it cost most.
void explanation_print_finding(FILE *out, const struct explanation *explanation, size_t index);

// The document of `explain --json`. The slowest `in_full` spans have their whole split, and the rest a sum
// for each kind of part.
json_t *explanation_json(const struct explanation *explanation, size_t in_full);

// As JSON has them.
const char *explanation_cause_name(const struct finding *finding);
const char *explanation_kind_name(enum span_kind kind);

// Appends to an array the findings that explanation_print_briefly prints.
void explanation_append_briefly(json_t *findings, const struct explanation *explanation);

// Accepts NULL.
void explanation_free(struct explanation *explanation);
