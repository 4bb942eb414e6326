#include "client/model/undecided.h"

#include "common/base/clock.h"

// Far more than can be real, and small enough that sums of them stay exact.
#define MAX_UNSAMPLED (INT64_C(1) << 60)

static int64_t bounded(int64_t weight)
{
    return MAX(MIN(weight, MAX_UNSAMPLED), -MAX_UNSAMPLED);
}

void undecided_add_stretch(struct profile *profile, uint32_t event, const struct filter *filter,
                           struct undecided_sums *sums, struct unsampled_stretch stretch)
{
    sums->is_shared |= stretch.is_shared;
    profile->events.items[event].is_counted = !sums->is_shared;
    uint64_t first_ns = profile_clamp_time(profile, stretch.first_ns) - profile->start_ns;
    uint64_t last_ns = profile_clamp_time(profile, stretch.last_ns) - profile->start_ns;
    if (!filter_passes_time(filter, first_ns, last_ns))
        return;
    bool is_inside = first_ns >= filter->from_ns && (!filter->to_ns || last_ns <= filter->to_ns);
    int64_t *sum = is_inside ? &sums->unsampled_inside : &sums->unsampled_at_edges;
    *sum = bounded(*sum + bounded(stretch.weight));
}

// What one sample stands for; 0 if that cannot be told.
static uint64_t usual_weight(const struct profile_event *event, const struct undecided_sums *sums)
{
    if (event->taken)
        return sums->taken_weight / event->taken;
    return event->frequency && event_counts_time(event) ? NS_PER_SECOND / event->frequency : event->period;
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
    bool narrows = !filter->keeps_all_samples && (filter->functions.count || selected < targets);
    if (narrows && !event->off_cpu)
        event->undecided[UNDECIDED_LOST] = bounded_product(profile_lost_samples(profile, id), each);
    if (filter->functions.count)
        weigh_by_chosen_code(profile, filter, sums, event);
    if (!event->is_counted)
        return;

    uint64_t inside = MAX(sums->unsampled_inside, 0), at_edges = MAX(sums->unsampled_at_edges, 0);
    // Less than a sample's worth is only rounding.
    event->unsampled = narrows || inside < each ? 0 : inside;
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
