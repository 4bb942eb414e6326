// The states of one thread, or the runs of one CPU, in order of start. An hour of a whole system has tens of
// millions, so they are packed into a few bytes each. A zeroed list is empty.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

#define NOBODY UINT32_MAX

enum task_state {
    TASK_RUNNING,
    TASK_RUNNABLE,
    TASK_SLEEPING,
    TASK_UNINTERRUPTIBLE,
    TASK_STATE_COUNT,
};

// A task's spans never overlap. Between two that do not touch, its state is unknown.
struct state_span {
    uint64_t start_ns, end_ns;
    union {
        uint32_t waker; // of a sleep: the task that ended it; NOBODY if an interrupt did, or if it is unknown
        uint32_t task;  // in a CPU's list: the one that ran
    };
    uint16_t cpu;  // that it ran on; if runnable, that it ran on next
    uint8_t state; // an enum task_state
    bool woken_by_interrupt : 1;
    bool waker_in_doubt : 1; // nothing says whether an interrupt or a thread ended it, so that is inferred
    bool for_io : 1;
    const char *kernel_function; // that it was blocked in, or empty
};

struct span_block {
    uint64_t start_ns;
    size_t first_byte;
    struct state_span *unpacked; // from when one of them is first asked for
};

typedef struct {
    size_t count;
    uint64_t end_ns; // of the last
    VEC(uint8_t) bytes;
    VEC(struct span_block) blocks;
} span_list;

void spans_add(span_list *list, const struct state_span *span);

// It lasts as long as the list, and keeps its neighbours unpacked. For a long walk, use SPAN_EACH.
const struct state_span *spans_get(const span_list *list, size_t place);

// The list must not be empty.
static inline uint64_t spans_start(const span_list *list)
{
    return list->blocks.items[0].start_ns;
}

struct span_cursor {
    const span_list *list;
    size_t place; // of the next span
    const uint8_t *next;
    uint64_t end_ns;
};

// At the first span that ends after `time_ns`.
struct span_cursor spans_from(const span_list *list, uint64_t time_ns);

// Returns false after the last.
bool spans_next(struct span_cursor *cursor, struct state_span *span);

// Each span that ends after `from_ns`, through a pointer that lasts for one turn.
#define SPAN_EACH(span, spans, from_ns)                                                     \
    for (struct span_cursor span##_cursor = spans_from(spans, from_ns); span##_cursor.list; \
         span##_cursor.list = NULL)                                                         \
        for (struct state_span span[1]; spans_next(&span##_cursor, span);)

void spans_free(span_list *list);
