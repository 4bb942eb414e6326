#include "client/model/time_view.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "client/model/advice.h"
#include "client/model/lookup.h"
#include "common/base/clock.h"

bool time_view_cpu_event(const struct profile *profile, uint32_t *event)
{
    bool found = false;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *candidate = &profile->events.items[i];
        bool cycles = strcmp(candidate->unit, "cycles") == 0 && candidate->frequency;
        if (event_has_waits(candidate) || !(event_counts_time(candidate) || cycles))
            continue;
        if (!found || (candidate->taken && !profile->events.items[*event].taken))
            *event = i;
        found = true;
    }
    return found;
}

uint64_t time_view_period_ns(const struct profile_event *event)
{
    return MIN(event_period_ns(event), NS_PER_SECOND);
}

uint64_t time_view_sample_ns(const struct profile *profile, size_t row)
{
    const struct profile_event *event = &profile->events.items[profile->samples.event[row]];
    return event_counts_time(event) || !event->frequency ? profile->samples.weight[row]
                                                         : time_view_period_ns(event);
}

static bool ends_preempted(const struct profile *profile, uint32_t stack)
{
    return stack != EMPTY_STACK && strcmp(profile_library_of(profile, stack)->path, "[preempted]") == 0;
}

// perfd's recorder says so with a frame. For another tool's recording, the thread's state tells.
bool time_view_is_preempted(const struct profile *profile, size_t row)
{
    const struct profile_samples *samples = &profile->samples;
    if (ends_preempted(profile, samples->stack[row]))
        return true;
    const struct task *task = &profile->timeline.tasks.items[samples->thread[row]];
    struct state_times times =
        task_state_times(task, samples->time_ns[row], samples->time_ns[row] + samples->weight[row]);
    return times.in[TASK_RUNNABLE] > samples->weight[row] / 2 && !state_times_blocked(&times);
}

uint32_t time_view_own_stack(const struct profile *profile, uint32_t stack)
{
    uint32_t own = ends_preempted(profile, stack) ? profile->stacks.items[stack].caller : stack;
    while (own != EMPTY_STACK && profile_library_of(profile, own)->kind == CODE_KERNEL)
        own = profile->stacks.items[own].caller;
    return own == EMPTY_STACK ? stack : own;
}

// What a source's samples leave open is the view's too, in its unit.
static void inherit_doubts(struct profile *profile, uint32_t source, struct profile_event *view)
{
    const struct profile_event *event = &profile->events.items[source];
    double ns = 0, weight = 0;
    for (size_t row = 0; row < profile->samples.count; row++) {
        bool is_own = profile->samples.event[row] == source;
        ns += is_own ? (double)time_view_sample_ns(profile, row) : 0;
        weight += is_own ? (double)profile->samples.weight[row] : 0;
    }
    double scale = weight > 0 ? ns / weight : event_counts_time(event);
    view->is_counted |= event->is_counted;
    view->is_timed |= event->is_timed;
    view->period = event->is_timed ? event->period : view->period;
    view->unsampled += (uint64_t)fmin(scale * (double)event->unsampled, 0x1p60);
    for (size_t kind = 0; kind < UNDECIDED_KIND_COUNT; kind++)
        view->undecided[kind] += (uint64_t)fmin(scale * (double)event->undecided[kind], 0x1p60);
}

static void add_view(struct profile *profile, const char *name, event_set sources, bool with_preempted)
{
    struct profile_samples *samples = &profile->samples;
    uint32_t view = profile->events.count;
    bool kernel = true;
    for (size_t event = 0; event < view; event++)
        kernel &= !(sources & EVENT_BIT(event)) || profile->events.items[event].kernel;
    // Blocked time has every wait, and so a period of 1.
    VEC_PUSH(&profile->events, (struct profile_event){.name = name,
                                                      .unit = "ns",
                                                      .position = view,
                                                      .period = !with_preempted,
                                                      .kernel = kernel,
                                                      .is_view = true,
                                                      .is_copy = true});
    for (uint32_t event = 0; event < view; event++)
        if (sources & EVENT_BIT(event))
            inherit_doubts(profile, event, &profile->events.items[view]);
    VEC_EACH (losses, &profile->losses)
        losses->events |= losses->events & sources ? EVENT_BIT(view) : 0;

    for (size_t row = 0, count = samples->count; row < count; row++) {
        if (!(sources & EVENT_BIT(samples->event[row])) ||
            (!with_preempted && time_view_is_preempted(profile, row)))
            continue;
        struct sample copy = samples_get(samples, row);
        copy.weight = time_view_sample_ns(profile, row);
        copy.event = view;
        if (profile->events.items[samples->event[row]].off_cpu) {
            copy.stack =
                ends_preempted(profile, copy.stack) ? copy.stack : time_view_own_stack(profile, copy.stack);
            // Its one frame says that it has no stack, and no --call-graph would give it one.
            copy.ending = copy.ending == ENDING_NOT_RECORDED ? ENDING_WHOLE : copy.ending;
        } else {
            profile->events.items[view].sampled_squares += (double)copy.weight * (double)copy.weight;
        }
        profile_add_sample(profile, &copy);
    }
}

bool time_view_choose(struct profile *profile, const char *view, uint32_t *event, struct error *error)
{
    bool cpu = strcasecmp(view, "cpu") == 0, wall = strcasecmp(view, "wall") == 0;
    if (!cpu && !wall && strcasecmp(view, "blocked") != 0)
        return FAIL(error, ERROR_USAGE, "--time takes cpu, blocked or wall, not '%s'", view);
    // A method trace may have wall time that it cannot divide, or nothing else.
    event_set undivided = 0;
    for (size_t i = 0; wall && i < profile->events.count; i++)
        undivided |= profile->events.items[i].is_view ? EVENT_BIT(i) : 0;
    *event = 0;
    if (undivided & EVENT_BIT(0))
        return true;
    if ((cpu || wall) && !time_view_cpu_event(profile, event))
        return profile->origin.tool == TOOL_PERFD && advice_means(profile, SOURCE_STACKS)
                   ? FAIL(error, ERROR_NOT_FOUND,
                          "%s has no samples of CPU time; record the source stacks, with cpu-clock or with "
                          "cycles at a frequency",
                          profile->name)
                   : advice_fail(profile, "samples of CPU time", SOURCE_STACKS, error);
    if (cpu)
        return true;

    event_set waits = 0;
    for (size_t i = 0; i < profile->events.count; i++)
        waits |= profile->events.items[i].off_cpu ? EVENT_BIT(i) : 0;
    if (!waits)
        return advice_fail(profile, "stacks of blocked threads", SOURCE_OFFCPU, error);
    if (profile->events.count == PROFILE_MAX_EVENTS)
        return FAIL(error, ERROR_LIMIT, "%s has too many events for --time %s", profile->name, view);
    add_view(profile, wall ? "wall" : "blocked", waits | undivided | (wall ? EVENT_BIT(*event) : 0), wall);
    *event = profile->events.count - 1;
    return true;
}
