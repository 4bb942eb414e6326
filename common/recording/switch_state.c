#include "common/recording/switch_state.h"

#include <string.h>

#include "common/base/memory.h"

#define NO_BITS UINT32_MAX

// The first whose bits are all set counts.
static const struct switch_state {
    const char *letters;
    uint32_t bits, old_bits;
    Perfd__ThreadState state;
    Perfd__StateDetail detail;
} states[] = {
    {"X", 0x10, 0x10, THREAD_STATE(DEAD), STATE_DETAIL(NONE)},
    {"Z", 0x20, 0x20, THREAD_STATE(DEAD), STATE_DETAIL(ZOMBIE)},
    {"x", NO_BITS, 0x40, THREAD_STATE(DEAD), STATE_DETAIL(EXITING)},
    {"S", 0x01, 0x01, THREAD_STATE(SLEEPING), STATE_DETAIL(NONE)},
    {"I", 0x80, 0x402, THREAD_STATE(SLEEPING), STATE_DETAIL(IDLE)},
    {"D|N", NO_BITS, 0x402, THREAD_STATE(SLEEPING), STATE_DETAIL(IDLE)},
    {"D|K", NO_BITS, 0x82, THREAD_STATE(UNINTERRUPTIBLE), STATE_DETAIL(KILLABLE)},
    {"D", 0x02, 0x02, THREAD_STATE(UNINTERRUPTIBLE), STATE_DETAIL(NONE)},
    {"T", 0x04, 0x04, THREAD_STATE(SLEEPING), STATE_DETAIL(STOPPED)},
    {"t", 0x08, 0x08, THREAD_STATE(SLEEPING), STATE_DETAIL(TRACED)},
    {"P", 0x40, 0x200, THREAD_STATE(SLEEPING), STATE_DETAIL(PARKED)},
    {"R+", 0x100, 0x800, THREAD_STATE(RUNNABLE), STATE_DETAIL(PREEMPTED)},
    // The mark of preemption lies above the states, which were fewer before Linux 4.2 and more from 4.8.
    {"R+", NO_BITS, 0x400, THREAD_STATE(RUNNABLE), STATE_DETAIL(PREEMPTED)},
    {"R+", 0x1000, 0x1000, THREAD_STATE(RUNNABLE), STATE_DETAIL(PREEMPTED)},
    {"R", 0, 0, THREAD_STATE(RUNNABLE), STATE_DETAIL(NONE)},
};

static void set_state(struct trace_event *event, const struct switch_state *row)
{
    event->cpu_switch.state = row->state;
    event->cpu_switch.detail = row->detail;
}

void switch_state_from_bits(struct trace_event *event, uint64_t bits, bool before_4_14)
{
    const struct switch_state *row = states;
    while ((before_4_14 ? row->old_bits : row->bits) & ~bits)
        row++;
    set_state(event, row);
}

void switch_state_from_letters(struct trace_event *event, const char *letters)
{
    for (const struct switch_state *row = states; row < states + COUNT_OF(states); row++) {
        if (row->letters[0] == letters[0] && strncmp(letters, row->letters, strlen(row->letters)) == 0) {
            set_state(event, row);
            return;
        }
    }
    set_state(event, &(struct switch_state){.state = THREAD_STATE(SLEEPING)});
}

uint32_t switch_state_bits_4_4(int64_t state, int64_t detail)
{
    for (const struct switch_state *row = states; row < states + COUNT_OF(states); row++)
        if (row->state == state && row->detail == detail)
            return row->old_bits;
    return switch_state_bits_4_4(detail ? state : THREAD_STATE(SLEEPING), STATE_DETAIL(NONE));
}
