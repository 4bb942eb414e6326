#include "client/model/render_loops.h"

#include "client/model/frame_budget.h"
#include "client/model/lookup.h"
#include "client/model/sample_index.h"
#include "client/model/time_view.h"
#include "client/text/layout.h"
#include "common/pairing/swap.h"

#define SHORTEST_STALL_NS (100 * NS_PER_MS)

enum {
    // Samples catch only some swaps. A time between two is a stall if it is this many times their upper
    // quartile, which one in a thousand is by chance.
    STALL_FACTOR = 5
};

struct task_swaps {
    durations times; // in order
    bool read, leads, has_others;
};

struct render_loops {
    const struct profile *profile;
    struct task_swaps *tasks;
    uint8_t *stack_signs; // render_signs, by stack; NULL until a thread's samples are needed
    struct sample_index index;
};

struct render_loops *render_loops_open(const struct profile *profile)
{
    struct render_loops *finder = NEW(struct render_loops);
    finder->profile = profile;
    finder->tasks = xcalloc(profile->timeline.tasks.count + 1, sizeof *finder->tasks);
    return finder;
}

void render_loops_close(struct render_loops *finder)
{
    for (size_t task = 0; task < finder->profile->timeline.tasks.count; task++)
        VEC_FREE(&finder->tasks[task].times);
    free(finder->tasks);
    free(finder->stack_signs);
    sample_index_free(&finder->index);
    free(finder);
}

static void read_stacks(struct render_loops *finder)
{
    const struct profile *profile = finder->profile;
    uint8_t *functions = xcalloc(profile->functions.count + 1, 1), any = 0;
    finder->stack_signs = xcalloc(profile->stacks.count + 1, 1);
    for (size_t i = 0; i < profile->functions.count; i++)
        any |= functions[i] = swap_signs_of_function(profile->functions.items[i].name);
    for (uint32_t stack = EMPTY_STACK + 1; any && stack < profile->stacks.count; stack++)
        finder->stack_signs[stack] = finder->stack_signs[profile->stacks.items[stack].caller] |
                                     functions[profile_function_of(profile, stack)];
    if (any)
        finder->index = sample_index_of_time(profile);
    free(functions);
}

// Each sleep in a swap is another swap, but a long one is recorded in pieces. Running samples that follow one
// another closely are in the same swap.
static bool is_new_swap(const struct render_loops *finder, size_t row, size_t previous)
{
    const struct profile_samples *samples = &finder->profile->samples;
    uint64_t since_ns = samples->time_ns[row] - samples->time_ns[previous];
    if (!finder->profile->events.items[samples->event[row]].off_cpu)
        return !(finder->stack_signs[samples->stack[previous]] & RENDER_SWAPS) ||
               since_ns / 2 > MAX(time_view_sample_ns(finder->profile, row), SHORTEST_SWAP_INTERVAL_NS);
    return samples->stack[previous] != samples->stack[row] || since_ns < SHORTEST_STALL_NS ||
           since_ns != samples->weight[previous];
}

static struct task_swaps *own_swaps(struct render_loops *finder, uint32_t task)
{
    struct task_swaps *swaps = &finder->tasks[task];
    if (swaps->read)
        return swaps;
    swaps->read = true;
    VEC_EACH (slice, &finder->profile->timeline.tasks.items[task].slices)
        if (slice->whole && swap_is_slice(slice->name))
            VEC_PUSH(&swaps->times, slice->end_ns);
    VEC_SORT(&swaps->times, compare_times);
    if (swaps->times.count)
        return swaps;
    if (!finder->stack_signs)
        read_stacks(finder);
    struct sample_range range = {0};
    if (finder->index.task_starts)
        range = sample_index_range(&finder->index, task, 0, UINT64_MAX);
    for (size_t i = 0; i < range.count; i++) {
        unsigned signs = finder->stack_signs[finder->profile->samples.stack[range.items[i].row]];
        swaps->leads |= signs & RENDER_LEADS;
        if (signs & RENDER_SWAPS && (!i || is_new_swap(finder, range.items[i].row, range.items[i - 1].row)))
            VEC_PUSH(&swaps->times, range.items[i].time_ns);
    }
    return swaps;
}

// The thread that runs a game's loop may leave the swaps to another. Android's own RenderThread shows views.
static const durations *swaps_of(struct render_loops *finder, uint32_t task)
{
    const struct timeline *timeline = &finder->profile->timeline;
    struct task_swaps *swaps = own_swaps(finder, task);
    if (!swaps->leads || swaps->has_others)
        return &swaps->times;
    for (uint32_t other = 0; other < timeline->tasks.count; other++) {
        if (timeline->tasks.items[other].pid != timeline->tasks.items[task].pid ||
            strcmp(timeline->tasks.items[other].name, "RenderThread") == 0 || own_swaps(finder, other)->leads)
            continue;
        VEC_EACH (time_ns, &finder->tasks[other].times)
            VEC_PUSH(&swaps->times, *time_ns);
    }
    swaps->has_others = true;
    VEC_SORT(&swaps->times, compare_times);
    return &swaps->times;
}

static uint64_t shortest_stall_ns(const durations *swaps)
{
    durations intervals = {0};
    for (size_t i = 1; i < swaps->count; i++)
        VEC_PUSH(&intervals, swaps->items[i] - swaps->items[i - 1]);
    VEC_SORT(&intervals, compare_times);
    uint64_t quartile_ns = MIN(durations_percentile(&intervals, 75), UINT64_MAX / STALL_FACTOR);
    VEC_FREE(&intervals);
    return MAX(SHORTEST_STALL_NS, STALL_FACTOR * quartile_ns);
}

static void add_part(turn_list *list, struct turn span, uint64_t start_ns, uint64_t end_ns)
{
    span.start_ns = start_ns;
    span.end_ns = end_ns;
    if (start_ns < end_ns)
        VEC_PUSH(list, span);
}

void render_loops_split(struct render_loops *finder, struct turn span, turn_list *loops, turn_list *rest)
{
    durations cuts = {0};
    if (span.end_ns - span.start_ns >= FEWEST_SWAPS_IN_A_LOOP * SHORTEST_SWAP_INTERVAL_NS) {
        const durations *all = swaps_of(finder, span.task);
        for (size_t i = FIRST_FROM(all, span.start_ns); i < all->count && all->items[i] < span.end_ns; i++)
            if (!cuts.count || all->items[i] >= cuts.items[cuts.count - 1] + SHORTEST_SWAP_INTERVAL_NS)
                VEC_PUSH(&cuts, all->items[i]);
    }
    if (cuts.count < FEWEST_SWAPS_IN_A_LOOP) {
        VEC_PUSH(rest, span);
        VEC_FREE(&cuts);
        return;
    }
    uint64_t stall_ns = MIN(shortest_stall_ns(&cuts), NS_PER_SECOND);
    uint64_t loop_start_ns = span.start_ns, last_ns = span.start_ns;
    VEC_PUSH(&cuts, span.end_ns);
    VEC_EACH (cut_ns, &cuts) {
        if (*cut_ns - last_ns >= stall_ns) {
            add_part(loops, span, loop_start_ns, last_ns);
            add_part(rest, span, last_ns, *cut_ns);
            loop_start_ns = *cut_ns;
        }
        last_ns = *cut_ns;
    }
    add_part(loops, span, loop_start_ns, span.end_ns);
    VEC_FREE(&cuts);
}

void render_loops_leave_turns(struct profile *profile)
{
    struct timeline *timeline = &profile->timeline;
    struct render_loops *finder = render_loops_open(profile);
    turn_list whole = {0}, unfinished = {0};
    VEC_EACH (turn, &timeline->turns)
        render_loops_split(finder, *turn, &timeline->render_loops, &whole);
    VEC_EACH (turn, &timeline->unfinished_turns) {
        size_t before = whole.count;
        render_loops_split(finder, *turn, &timeline->render_loops, &whole);
        if (whole.count > before && whole.items[whole.count - 1].end_ns == turn->end_ns)
            VEC_PUSH(&unfinished, whole.items[--whole.count]);
    }
    render_loops_close(finder);
    VEC_FREE(&timeline->turns);
    VEC_FREE(&timeline->unfinished_turns);
    timeline->turns = whole;
    timeline->unfinished_turns = unfinished;
    VEC_SORT(&timeline->render_loops, compare_times);
}

char *render_loops_describe(const turn_list *loops, const struct timeline *timeline)
{
    uint32_t first = NOBODY;
    uint64_t total_ns = 0;
    bool several = false;
    VEC_EACH (loop, loops) {
        uint64_t ns = overlap_ns(loop->start_ns, loop->end_ns, timeline->from_ns, timeline->to_ns);
        if (!ns || !timeline->tasks.items[loop->task].selected)
            continue;
        first = first == NOBODY ? loop->task : first;
        several |= loop->task != first;
        total_ns += ns;
    }
    if (first == NOBODY)
        return NULL;
    char *thread = task_label(&timeline->tasks.items[first]);
    char *text =
        xasprintf("Taken for a render loop, and not for a stall: %s in which %s%s went on swapping buffers.",
                  format_duration(total_ns).text, thread, several ? " and other threads" : "");
    free(thread);
    return text;
}
