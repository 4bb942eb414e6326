#include "client/analysis/explain/busy_periods.h"

#include "client/model/lookup.h"
#include "common/base/clock.h"
#include "common/pairing/looper.h"

#define SHORTEST_HANG_NS (250 * NS_PER_MS)
// In a method trace, of a thread that is still busy.
#define LONGEST_TIMED_PAUSE_NS (5 * NS_PER_MS)

enum {
    FEWEST_SAMPLES_IN_A_PERIOD = 3
};

static void add_period(turn_list *periods, uint32_t task, uint64_t start_ns, uint64_t end_ns)
{
    if (start_ns < end_ns)
        VEC_PUSH(periods, ((struct turn){start_ns, end_ns, task, .name = ""}));
}

bool busy_periods_has_polls(struct sampled *sampled, uint32_t task)
{
    VEC_EACH (wait, &sampled_task(sampled, task)->waiting)
        if (wait->stack->clues & CLUE_POLL)
            return true;
    return false;
}

static struct poll_site site_of(const struct sampled *sampled, uint32_t stack)
{
    const struct profile *profile = sampled->profile;
    while (stack != EMPTY_STACK && (sampled->stacks[stack].clues & CLUE_POLL ||
                                    profile_library_of(profile, stack)->kind == CODE_KERNEL))
        stack = profile->stacks.items[stack].caller;
    const char *callers[CALLERS_THAT_TELL_A_LOOP] = {0};
    size_t depth = 0;
    for (; stack != EMPTY_STACK; stack = profile->stacks.items[stack].caller, depth++)
        if (depth < COUNT_OF(callers) && profile_library_of(profile, stack)->kind == CODE_FILE)
            callers[depth] = profile->functions.items[profile_function_of(profile, stack)].name;
    return poll_site_from_stack(callers, depth);
}

struct period_pairing {
    turn_list *periods;
    uint64_t last_poll_ns;
};

// An unfinished one is known to have gone on only if it holds the last poll.
static void take_turn(void *context, const struct paired_turn *turn)
{
    const struct period_pairing *pairing = context;
    if (turn->whole || turn->start_ns <= pairing->last_poll_ns)
        add_period(pairing->periods, turn->tid, turn->start_ns, turn->end_ns);
}

void busy_periods_between_polls(struct sampled *sampled, uint32_t task, turn_list *periods)
{
    const moment_list *waiting = &sampled_task(sampled, task)->waiting;
    struct period_pairing context = {periods, 0};
    struct looper_pairing *pairing = looper_pairing_new(take_turn, &context);
    VEC(struct poll_site) sites = {0};
    struct id_table places = {0};
    uint64_t end_ns = 0;
    for (size_t i = 0; i < waiting->count; i++) {
        const struct moment *wait = &waiting->items[i];
        if (!(wait->stack->clues & CLUE_POLL))
            continue;
        context.last_poll_ns = MAX(wait->time_ns, end_ns);
        end_ns = MAX(wait->time_ns + wait->wait_ns, end_ns);
        // A long wait is recorded in pieces.
        for (; i + 1 < waiting->count && waiting->items[i + 1].stack == wait->stack &&
               waiting->items[i + 1].time_ns == end_ns;
             i++)
            end_ns += waiting->items[i + 1].wait_ns;
        uint32_t stack = wait->stack - sampled->stacks;
        uint32_t place = id_table_intern(&places, stack, sites.count);
        while (place >= sites.count)
            VEC_PUSH(&sites, site_of(sampled, stack));
        const struct poll_row row = {true, .site = sites.items[place]};
        struct trace_event enter =
            poll_row_event(TRACE_KIND(POLL_ENTER), context.last_poll_ns, TRACE_NO_CPU, task, row);
        struct trace_event leave = poll_row_event(TRACE_KIND(POLL_EXIT), end_ns, TRACE_NO_CPU, task, row);
        looper_pairing_take(pairing, &enter);
        looper_pairing_take(pairing, &leave);
    }
    looper_pairing_finish(pairing, end_ns);
    VEC_FREE(&sites);
    id_table_free(&places);
}

void busy_periods_of_running(struct sampled *sampled, uint32_t task, turn_list *periods)
{
    const moment_list *running = &sampled_task(sampled, task)->running;
    for (size_t first = 0, last = 0; last < running->count; last++) {
        uint64_t time_ns = running->items[last].time_ns;
        if (last + 1 < running->count) {
            uint64_t next_ns = running->items[last + 1].time_ns - running->items[last + 1].ran_ns;
            struct state_times times =
                task_state_times(&sampled->profile->timeline.tasks.items[task], time_ns, next_ns);
            if (next_ns - time_ns - times.in[TASK_RUNNABLE] <=
                (running->items[last].ran_ns ? LONGEST_TIMED_PAUSE_NS : sampled->period_ns * 5 / 2))
                continue;
        }
        const struct moment *start = &running->items[first];
        if (last + 1 - first >= FEWEST_SAMPLES_IN_A_PERIOD || start->ran_ns)
            add_period(periods, task, start->time_ns - start->ran_ns, time_ns);
        first = last + 1;
    }
}

void busy_periods_of_hangs(struct sampled *sampled, uint32_t task, turn_list *periods)
{
    const moment_list *waiting = &sampled_task(sampled, task)->waiting;
    size_t first_poll = waiting->count, last_poll = 0;
    for (size_t i = 0; i < waiting->count; i++) {
        if (waiting->items[i].stack->clues & CLUE_POLL) {
            first_poll = MIN(first_poll, i);
            last_poll = i;
        }
    }
    for (size_t i = 0; i < waiting->count; i++) {
        const struct moment *wait = &waiting->items[i];
        if ((i < first_poll || i > last_poll) && wait->wait_ns >= SHORTEST_HANG_NS &&
            wait->stack->clues & (CLUE_LOCK | CLUE_BINDER) && !(wait->stack->clues & CLUE_PREEMPTED))
            add_period(periods, task, wait->time_ns, wait->time_ns + wait->wait_ns);
    }
}
