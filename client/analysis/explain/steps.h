// The steps of `explain`, in their order. Each has a file.
#pragma once

#include "client/analysis/explain/explain.h"
#include "client/analysis/explain/splitter.h"

// Fills in the explanation's counts, and its spans but for their splits.
void spans_find(struct explanation *explanation, const struct explain_options *options);

// Adds the intervals of a frame that its threads answer for, if it began on time.
void spans_add_frame_intervals(struct slow_span *span, const struct drawn_frame *frame);

// Adds those of a span that begins with the start-up. They follow the main thread, but for the first frame.
// Android may end a start-up before or after that.
void spans_add_startup_intervals(struct slow_span *span, const struct startup *startup);

// Marks the spans that only waited for work, which are then no longer slow.
void idle_spans_mark(struct explanation *explanation);

// Whether a part of a span is the wait of a game or Flutter for its next frame to be due.
bool idle_is_pacing(const struct explanation *explanation, const struct slow_span *span,
                    const struct part *part);

// What the examined threads did again and again, in all their time.
struct repeats *repeats_gather(struct explanation *explanation);

// Whether a finding of repeats has the time of this cause, so that no slow span's should. Accepts NULL.
bool repeats_cover(struct repeats *repeats, const struct cause *cause);

// Adds a finding for each cause of the slow spans, or with `all` of every span.
void causes_add_findings(struct explanation *explanation, struct repeats *repeats, bool all);

// Adds a finding for each whose sum matters, or if there is no fault, for where the time went. Frees
// `repeats`.
void repeats_add_findings(struct repeats *repeats);

void thread_churn_add_findings(struct explanation *explanation);

void delays_add_findings(struct explanation *explanation);

// Adds a finding whose split is still to be filled in and sorted. It lasts until the next is added.
struct finding *findings_add(struct explanation *explanation, enum finding_type type, enum span_kind kind);

// Splits the example, which has its intervals, and makes it the finding's only span.
void findings_set_example(struct explanation *explanation, struct finding *finding, struct slow_span example,
                          uint64_t ns);

// A sample weighs 1, and a method trace's stretch its time.
typedef VEC(struct weighted_stack {
    uint32_t stack;
    uint64_t weight_so_far;
}) stack_list;

// What a task ran in the finding's spans. Samples in a function that has a finding of its own are left out.
stack_list common_caller_stacks(const struct explanation *explanation, const struct finding *finding,
                                uint32_t task);

// Sets the finding's `common_caller`, if it is running time with no one function that has most of it.
void common_caller_find(const struct explanation *explanation, struct finding *finding);

// The functions in which a thread waits for its next task, with a clue of these: they call everything that it
// does.
struct map common_caller_loops(const struct explanation *explanation, uint32_t task, unsigned clues);

// The program's own functions, but for main and `loops`, that `share` percent of the stacks have; innermost
// first.
id_list common_callers_of(const struct explanation *explanation, const id_list *stacks,
                          const struct map *loops, unsigned share);

// A function may be a helper that says little by itself. These return the program's own function that most of
// its stacks came through, or NULL: of some stacks, and of the finding's largest part in its worst span.
const char *common_caller_usual(const struct explanation *explanation, const struct cause *cause,
                                const id_list *stacks);
const char *common_caller_at_worst(const struct explanation *explanation, const struct finding *finding);

// The phase that nearly all of the finding's time in its worst span was in, if that is a start-up; else NULL.
const char *startup_phase_of(const struct explanation *explanation, const struct finding *finding);

// Sets the `contrast` of the first few findings.
void contrasts_write(struct explanation *explanation);

// Sets the `allocation` and `allocator` of the first few findings, and for page faults their `advice`.
void allocators_find(struct explanation *explanation);

// What an Android engineer would try, or NULL. It is a constant.
const char *remedy_for(const struct explanation *explanation, const struct finding *finding);

// Fills in the explanation's headlines and notes.
void remarks_write(struct explanation *explanation, const struct explain_options *options);

// What to say when there is no fault. It claims no more than the recorded sources can show.
const char *remarks_all_clear(const struct explanation *explanation);
