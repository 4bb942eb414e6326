// Why things were slow: the slow spans of a recording, each with its split, and the causes that they share.
// docs/explain.md says what counts as slow.
#pragma once

#include <stdio.h>

#include "client/explain/split.h"
#include "client/profile/startup.h"

enum span_kind {
    SPAN_FRAME,
    SPAN_STARTUP,
    SPAN_MESSAGE,
    SPAN_CALL,
    SPAN_SLICE,
    SPAN_STRETCH, // of samples one after another, where nothing better marks the work
    SPAN_RANGE,   // that the user chose
    SPAN_KIND_COUNT,
};

// Time on one thread.
struct leg {
    uint64_t start_ns, end_ns;
    uint32_t task;
};

struct slow_span {
    enum span_kind kind;
    const char *name; // or empty
    uint32_t task;
    uint64_t start_ns, end_ns;
    uint64_t wall_ns; // the sum of its legs: all its time, but for what a frame or another span accounts for
    VEC(struct leg) legs;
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
    char *text;         // the cause, as a sentence; not yet printable
    char *evidence;     // where it was worst
    char *command;      // that shows more; printable, and quoted for a shell
};

// Zeroed for the defaults: whatever the recording holds.
struct explain_options {
    struct frame_options frames;
    unsigned kinds;      // a bit for each span_kind that was asked for
    const char *slice;   // with SPAN_SLICE, the name
    uint64_t slow_ns;    // what anything but a frame may take
    const char *command; // that gives this explanation, quoted for a shell
};

struct explanation {
    const struct profile *profile;
    struct frame_set frames;
    struct startup startup;
    struct span_count {
        size_t all, slow, explained;
        uint64_t threshold_ns, longest_ns;
    } counts[SPAN_KIND_COUNT];
    VEC(struct slow_span) spans;  // slowest first
    VEC(struct finding) findings; // largest first
    string_list headlines;        // what was looked at, and how much of it was slow
    string_list notes;            // what is inferred, left out or unknown, and what to record next time
    struct splitter *splitter;
};

// The profile must outlive the result.
struct explanation *explain(const struct profile *profile, const struct explain_options *options);

// The document of `explain --json`.
json_t *explanation_json(const struct explanation *explanation);

// Its "findings" array.
json_t *explanation_findings_json(const struct explanation *explanation);

// Accepts NULL.
void explanation_free(struct explanation *explanation);
