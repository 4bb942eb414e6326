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
    bool inferred;   // its name, or its bounds, are from samples
    interval_list intervals;
    struct split split;
};

// One cause of one or more spans of one kind.
struct finding {
    enum span_kind kind;
    uint64_t ns;
    VEC(struct finding_share {
        uint32_t span;
        uint64_t ns;
    })
    shares;             // largest first
    struct split split; // of `ns`
    // For running time that is spread over many functions: the innermost that most of it is under, or NULL.
    const char *common_caller;
    unsigned common_caller_percent;
    char *text;     // the cause, as a sentence; not yet printable
    char *evidence; // where it was worst
    char *command;  // that shows more; printable, and quoted for a shell
};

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
    struct span_count {
        size_t all, slow, explained;
        uint64_t threshold_ns, longest_ns;
    } counts[SPAN_KIND_COUNT];
    VEC(struct slow_span) spans;  // slowest first
    VEC(struct finding) findings; // largest first
    turn_list render_loops;       // the timeline's, and those that would have been busy periods
    string_list headlines;        // what was looked at, and how much of it was slow
    string_list notes;            // what is inferred, left out or unknown, and what to record next time
    size_t slow_elsewhere;        // slow messages on threads that draw no frames, which are left out
    size_t messages_in_step;      // over the threshold, but in step with their game's frames
    bool several_processes;       // are selected, so a thread's name does not say whose it is
    struct splitter *splitter;
};

// The profile must outlive the result.
struct explanation *explain(const struct profile *profile, const struct explain_options *options);

// Whether it has more to go on than samples.
bool explanation_has_marked_work(const struct explanation *explanation);

// Whether it is worth telling unasked: it has marked work, or a thread that was still stuck at the end.
bool explanation_is_news(const struct explanation *explanation);

// The headlines, the findings and the notes, and perhaps a table of the slowest spans. `limit` is the most of
// either, or 0 for enough to cover the slowest spans.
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

// Appends to an array the findings that explanation_print_briefly prints.
void explanation_append_briefly(json_t *findings, const struct explanation *explanation);

// Accepts NULL.
void explanation_free(struct explanation *explanation);

// ---- Steps of explain ----

// Fills in the explanation's counts, and its spans but for their splits.
void spans_find(struct explanation *explanation, const struct explain_options *options);

// Sets the finding's `common_caller`, if it is running time with no one function that has most of it.
void common_caller_find(const struct explanation *explanation, struct finding *finding);

// The phase that nearly all of the finding's time in its worst span was in, if that is a start-up; else NULL.
const char *startup_phase_of(const struct explanation *explanation, const struct finding *finding);

// Fills in the explanation's headlines and notes.
void remarks_write(struct explanation *explanation, const struct explain_options *options);

// What to say when there is no finding. It claims no more than the recorded sources can show.
const char *remarks_all_clear(const struct explanation *explanation);
