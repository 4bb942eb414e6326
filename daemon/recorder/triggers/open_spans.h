// The looper messages, two-way binder calls and slices that are under way. They are paired as a report pairs
// them, from the events of one recorder.
#pragma once

#include "common/base/trigger_kind.h"
#include "common/recording/trace_columns.h"
#include "daemon/platform/linux/proc.h"

struct open_spans;

// A message, a call, a slice or a frame.
struct timed_span {
    Perfd__TriggerKind kind;
    uint32_t tid;
    uint64_t start_ns, end_ns;
    bool has_ended;
    uint64_t checked_ns; // the listener has heard of it, as it was then
    bool follows_swap;   // as in a paired_turn
    const char *name;    // a slice's
};

struct span_owner {
    pid_t pid, tid; // `pid` is 0 if unknown
    char name[TASK_NAME_SIZE];
};

// The listener hears of each span as it ends. A frame ends with the later of its doFrame and its DrawFrame.
struct open_spans *open_spans_new(void (*listener)(void *context, const struct timed_span *span),
                                  void *context);

void open_spans_take(struct open_spans *spans, const struct trace_event *event);

void open_spans_take_swap(struct open_spans *spans, uint32_t tid, uint64_t time_ns);

// The listener hears of each message, call and slice that is under way, as it is at this time.
void open_spans_visit(struct open_spans *spans, uint64_t time_ns);

// As the events described the thread, which may have gone since.
struct span_owner open_spans_owner(const struct open_spans *spans, uint32_t tid);

// Adds a STILL_OPEN row for each span, after one that names its thread.
void open_spans_restate(struct open_spans *spans, struct trace_columns *rows, uint64_t time_ns);

void open_spans_free(struct open_spans *spans);
