#include "client/analysis/explain/sampled.h"

#include "client/model/lookup.h"
#include "client/model/time_view.h"

enum {
    // Further than this from any sample, and between two that differ, running time has no function.
    PERIODS_REACHED = 4
};

struct sampled sampled_open(const struct profile *profile)
{
    struct sampled sampled = {.profile = profile,
                              .running_event = NOBODY,
                              .tasks = xcalloc(profile->timeline.tasks.count + 1, sizeof *sampled.tasks)};
    if (time_view_cpu_event(profile, &sampled.running_event))
        sampled.period_ns = time_view_period_ns(&profile->events.items[sampled.running_event]);
    return sampled;
}

const struct task_samples *sampled_task(struct sampled *sampled, uint32_t task)
{
    const struct profile *profile = sampled->profile;
    const struct profile_samples *samples = &profile->samples;
    struct task_samples *own = &sampled->tasks[task];
    if (own->read || !samples->count)
        return own;
    if (!sampled->stacks) {
        sampled->stacks = code_read_stacks(profile);
        sampled->index = sample_index_of_time(profile);
    }
    struct sample_range all = sample_index_range(&sampled->index, task, 0, UINT64_MAX);
    for (size_t i = 0; i < all.count; i++) {
        size_t row = all.items[i].row;
        struct moment moment = {samples->time_ns[row], 0, &sampled->stacks[samples->stack[row]],
                                .cpu = samples->cpu[row]};
        const struct profile_event *event = &profile->events.items[samples->event[row]];
        bool shows_wait = event->off_cpu || (event->is_view && moment.stack->clues);
        if (event->is_timed && !shows_wait) {
            moment.may_wait = event->is_view;
            moment.cpu = NOBODY;
            moment.ran_ns = samples->weight[row];
            moment.time_ns += moment.ran_ns;
            VEC_PUSH(&own->running, moment);
        } else if (samples->event[row] == sampled->running_event) {
            VEC_PUSH(&own->running, moment);
        } else if ((event->off_cpu || event->is_timed) && samples->weight[row]) {
            moment.wait_ns = MIN(samples->weight[row], UINT64_MAX - moment.time_ns);
            VEC_PUSH(&own->waiting, moment);
        }
    }
    own->read = true;
    return own;
}

const struct moment *sampled_running(struct sampled *sampled, uint32_t task, uint64_t time_ns,
                                     uint64_t from_ns, uint64_t to_ns, uint64_t *until_ns)
{
    const moment_list *running = &sampled_task(sampled, task)->running;
    uint64_t reach_ns = PERIODS_REACHED * sampled->period_ns;
    size_t next = FIRST_FROM(running, time_ns + 1);
    const struct moment *last =
        next && running->items[next - 1].time_ns >= from_ns ? &running->items[next - 1] : NULL;
    if (next < running->count && running->items[next].time_ns <= to_ns) {
        const struct moment *sample = &running->items[next];
        // A busy or virtual machine skips samples. Between two that agree, little else can have run.
        bool reached = sample->time_ns - time_ns <= reach_ns ||
                       (last && last->stack->function == sample->stack->function);
        *until_ns = MIN(*until_ns, reached ? sample->time_ns : sample->time_ns - reach_ns);
        if (reached)
            return sample;
    }
    if (!last || time_ns - last->time_ns >= reach_ns)
        return NULL;
    *until_ns = time_ns + MIN(*until_ns - time_ns, reach_ns - (time_ns - last->time_ns));
    return last;
}

const struct moment *sampled_wait(struct sampled *sampled, uint32_t task, uint64_t time_ns)
{
    const moment_list *waiting = &sampled_task(sampled, task)->waiting;
    size_t next = FIRST_FROM(waiting, time_ns + 1);
    const struct moment *last = next ? &waiting->items[next - 1] : NULL;
    return last && time_ns - last->time_ns < last->wait_ns ? last : NULL;
}

const struct moment *sampled_state(struct sampled *sampled, uint32_t task, uint64_t time_ns,
                                   uint64_t *until_ns)
{
    const struct task_samples *own = sampled_task(sampled, task);
    size_t next = FIRST_FROM(&own->waiting, time_ns + 1);
    if (next < own->waiting.count)
        *until_ns = MIN(*until_ns, own->waiting.items[next].time_ns);
    const struct moment *wait = sampled_wait(sampled, task, time_ns);
    if (wait) {
        *until_ns = MIN(*until_ns, wait->time_ns + wait->wait_ns);
        return wait;
    }

    next = FIRST_FROM(&own->running, time_ns + 1);
    if (next == own->running.count)
        return NULL;
    // A timer is never quite on time.
    const struct moment *sample = &own->running.items[next];
    uint64_t period_ns = sample->ran_ns ? sample->ran_ns : sampled->period_ns;
    bool ran = sample->time_ns - time_ns <= period_ns ||
               (next && !sample->ran_ns && sample->time_ns - sample[-1].time_ns <= period_ns + period_ns / 2);
    *until_ns = MIN(*until_ns, ran ? sample->time_ns : sample->time_ns - period_ns);
    return ran ? sample : NULL;
}

void sampled_close(struct sampled *sampled)
{
    for (size_t i = 0; i < sampled->profile->timeline.tasks.count; i++) {
        VEC_FREE(&sampled->tasks[i].running);
        VEC_FREE(&sampled->tasks[i].waiting);
    }
    free(sampled->tasks);
    free(sampled->stacks);
    sample_index_free(&sampled->index);
}
