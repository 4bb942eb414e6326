#include "daemon/recorder/sources/waits/waits.h"

#include "common/base/clock.h"

// So many switches of one thread in a window are a flood. A phone's bursts stay well below.
#define WINDOW_NS (50 * NS_PER_MS)
#define CALM_NS NS_PER_SECOND

enum {
    SWITCHES_OF_FLOOD = 400,
    // Prime, so that it is in step with no short cycle of waits.
    FLOOD_PERIOD = 61,
    MAX_OWN_EVENTS = 256, // of threads
    // Lengths fall into four classes to an octave, from 1 microsecond.
    CLASS_BITS = 2,
    FIRST_OCTAVE = 10,
    CLASSES = 16 << CLASS_BITS,
};

struct wait_examples {
    struct kept_stack stacks[2][CLASSES]; // blocked, and preempted
};

void flood_init(struct flood *flood, struct attachments *attachments, size_t shared_event)
{
    *flood = (struct flood){attachments, .own_event = shared_event + 1};
}

static void begin(struct flood *flood, uint64_t time_ns)
{
    if (!flood->is_on)
        attachments_enable(flood->attachments, flood->own_event, true);
    // Again for each thread, since a process may have been attached meanwhile.
    attachments_enable(flood->attachments, flood->own_event - 1, false);
    flood->is_on = true;
    flood->flooded_ns = time_ns;
}

void flood_count(struct flood *flood, struct thread_rate *rate, pid_t tid, uint64_t time_ns)
{
    if (!flood->attachments)
        return;
    if (time_ns > rate->window_end_ns) {
        rate->window_end_ns = time_ns + WINDOW_NS;
        rate->switches = 0;
    }
    if (++rate->switches == SWITCHES_OF_FLOOD / 2)
        rate->examples = rate->examples ? rate->examples : NEW(struct wait_examples);
    if (rate->switches == SWITCHES_OF_FLOOD)
        rate->flooded_ns = flood->flooded_ns = time_ns;
    bool floods = rate->flooded_ns && time_ns < rate->flooded_ns + 2 * WINDOW_NS;
    uint32_t period = floods ? FLOOD_PERIOD : 1;
    bool is_in_force = rate->period == period && (flood->is_on || rate->thinned_until_ns != UINT64_MAX);
    if (floods ? is_in_force : rate->period == period || !(flood->is_on || rate->period))
        return;

    // The threads that inherited an event cannot have periods of their own, so each gets another event.
    if (!rate->period && !floods && flood->threads < MAX_OWN_EVENTS) {
        rate->is_counted = true;
        flood->threads++;
    }
    bool has_event = (rate->period || floods || rate->is_counted) &&
                     attachments_sample_thread(flood->attachments, flood->own_event, tid, period);
    rate->period = period;
    if (floods && has_event)
        begin(flood, time_ns);
    if (floods || rate->thinned_until_ns == UINT64_MAX)
        rate->thinned_until_ns = floods && has_event ? UINT64_MAX : monotonic_ns();
}

void flood_end_if_calm(struct flood *flood, uint64_t now)
{
    if (!flood->is_on || now < flood->flooded_ns + CALM_NS)
        return;
    attachments_enable(flood->attachments, flood->own_event - 1, true);
    attachments_enable(flood->attachments, flood->own_event, false);
    flood->is_on = false;
}

static size_t class_of(uint64_t length_ns)
{
    int octave = 63 - __builtin_clzll(length_ns | 1 << FIRST_OCTAVE);
    size_t class = (size_t)(octave - FIRST_OCTAVE) << CLASS_BITS |
                   (length_ns >> (octave - CLASS_BITS) & ((1 << CLASS_BITS) - 1));
    return MIN(class, CLASSES - 1);
}

// A long sleep has a look, which shows nothing of a thread that waits for a CPU.
static bool may_borrow(uint64_t length_ns, bool is_preempted)
{
    return is_preempted || length_ns < SHORTEST_LONG_WAIT_NS;
}

void flood_keep_example(struct thread_rate *rate, const struct stream_sample *wait, bool is_preempted)
{
    if (rate->examples && may_borrow(wait->weight, is_preempted))
        kept_stack_set(&rate->examples->stacks[is_preempted][class_of(wait->weight)], wait);
}

const struct kept_stack *flood_find_example(const struct thread_rate *rate, uint64_t start_ns,
                                            uint64_t length_ns, bool is_preempted)
{
    if (!rate->examples || start_ns >= rate->thinned_until_ns || !may_borrow(length_ns, is_preempted))
        return NULL;
    const struct kept_stack *stacks = rate->examples->stacks[is_preempted];
    size_t class = class_of(length_ns);
    for (size_t distance = 0; distance < CLASSES; distance++) {
        if (distance <= class && stacks[class - distance].frames.count)
            return &stacks[class - distance];
        if (class + distance < CLASSES && stacks[class + distance].frames.count)
            return &stacks[class + distance];
    }
    return NULL;
}

void flood_free_rate(struct flood *flood, struct thread_rate *rate)
{
    flood->threads -= rate->is_counted;
    for (size_t i = 0; rate->examples && i < 2 * CLASSES; i++)
        kept_stack_free(&rate->examples->stacks[i / CLASSES][i % CLASSES]);
    free(rate->examples);
}
