#include "client/model/undecided.h"

// Far more than can be real, and small enough that sums of them stay exact.
#define MAX_UNSAMPLED (INT64_C(1) << 60)

static int64_t bounded(int64_t weight)
{
    return MAX(MIN(weight, MAX_UNSAMPLED), -MAX_UNSAMPLED);
}

// Of the stretches that lie inside the time, or else of those that cross one of its ends.
static uint64_t unsampled_weight(const struct profile *profile, uint32_t event, struct time_range time,
                                 bool inside)
{
    int64_t sum = 0;
    VEC_EACH (stretch, &profile->unsampled) {
        uint64_t first_ns = profile_clamp_time(profile, stretch->first_ns) - profile->start_ns;
        uint64_t last_ns = profile_clamp_time(profile, stretch->last_ns) - profile->start_ns;
        bool is_inside = first_ns >= time.from_ns && (!time.to_ns || last_ns <= time.to_ns);
        if (stretch->event == event && is_inside == inside && time_range_meets(time, 0, first_ns, last_ns))
            sum = bounded(sum + bounded(stretch->weight));
    }
    return MAX(sum, 0);
}

// No sample has it, so it takes no part in naming.
static void add_unsampled_stack(struct profile *profile)
{
    uint32_t library = profile->libraries.count, function = profile->functions.count,
             frame = profile->stack_frames.count;
    profile->unsampled_stack = profile->stacks.count;
    VEC_PUSH(&profile->libraries, (struct profile_library){UNSAMPLED_NAME, UNSAMPLED_NAME, "", "",
                                                           .kind = CODE_GENERATED, .has_symbol_table = true});
    VEC_PUSH(&profile->functions, (struct profile_function){UNSAMPLED_NAME, library, true, library, NULL});
    VEC_PUSH(&profile->stack_frames, (struct stack_frame){function, 0, 0, "", library});
    VEC_PUSH(&profile->stacks, (struct profile_stack){EMPTY_STACK, frame});
}

// What one sample stands for; 0 if that cannot be told.
static uint64_t usual_weight(const struct profile_event *event, const struct undecided_sums *sums)
{
    if (event->taken)
        return sums->taken_weight / event->taken;
    return event_counts_time(event) ? event_period_ns(event) : event->period;
}

static uint64_t bounded_product(uint64_t count, uint64_t each)
{
    return each && count > MAX_UNSAMPLED / each ? MAX_UNSAMPLED : count * each;
}

// The kernel's frames are never among those that a stack has lost. Generated code is named sample by sample,
// so one of its functions may be behind a frame without a name.
static void weigh_by_chosen_code(const struct profile *profile, const struct filter *filter,
                                 const struct undecided_sums *sums, struct profile_event *event)
{
    bool is_in_user_code = false;
    VEC_EACH (function, &profile->functions) {
        if (!filter_passes_function(filter, function->name))
            continue;
        enum code_kind kind = profile->libraries.items[function->library].kind;
        is_in_user_code |= kind != CODE_KERNEL;
        if (code_is_generated(kind))
            event->undecided[UNDECIDED_UNNAMED] = sums->unnamed_weight;
    }
    event->undecided[UNDECIDED_CUT] = sums->callerless_weight + (is_in_user_code ? sums->cut_weight : 0);
}

void undecided_settle(struct profile *profile, uint32_t id, const struct filter *filter,
                      const struct undecided_sums *sums)
{
    struct profile_event *event = &profile->events.items[id];
    uint64_t targets = 0, selected = 0, each = usual_weight(event, sums);
    VEC_EACH (task, &profile->timeline.tasks) {
        targets += task->target;
        selected += task->target && task->selected;
    }
    bool narrows = filter->functions.count || selected < targets;
    if (narrows && !event->off_cpu)
        event->undecided[UNDECIDED_LOST] = bounded_product(profile_lost_samples(profile, id), each);
    if (filter->functions.count)
        weigh_by_chosen_code(profile, filter, sums, event);
    if (!event->is_counted)
        return;

    uint64_t inside = unsampled_weight(profile, id, filter->time, true);
    uint64_t at_edges = unsampled_weight(profile, id, filter->time, false);
    // Less than a sample's worth is only rounding.
    event->unsampled = narrows || inside < each ? 0 : inside;
    if (event->unsampled && !profile->unsampled_stack)
        add_unsampled_stack(profile);
    // A thread leaves less than a period on each CPU. The rest is skipped turns, which favour no code, and
    // the kernel's time if that was not sampled, which does.
    uint64_t most = bounded_product(selected * MAX(profile->origin.cpus, 1), each);
    uint64_t left_out = at_edges + (narrows ? inside : 0);
    event->undecided[UNDECIDED_UNSAMPLED] = MIN(left_out, most);
    event->undecided[UNDECIDED_KERNEL] = event->kernel ? 0 : left_out - MIN(left_out, most);
}

uint64_t undecided_total(const struct profile_event *event)
{
    uint64_t total = 0;
    for (size_t kind = 0; kind < UNDECIDED_KIND_COUNT; kind++)
        total += event->undecided[kind];
    return total;
}
