// The CPUs' part of the Perfetto export. Perfetto draws CPU tracks and thread states only from the kernel's
// events, so those are made again from the timeline.
#include "client/report/exports/perfetto/perfetto_writer.h"

enum {
    // As sched_switch has them.
    KERNEL_RUNNABLE = 0,
    KERNEL_SLEEPING = 1,
    KERNEL_UNINTERRUPTIBLE = 2,
    KERNEL_IN_HARD_INTERRUPT = 0x08,
};

static const struct task idle_task = {.name = "swapper"};

static void send_event(struct perfetto_writer *writer, uint32_t cpu, uint64_t time_ns,
                       Perfetto__FtraceEvent *event)
{
    event->timestamp = time_ns;
    Perfetto__FtraceEventBundle bundle = PERFETTO__FTRACE_EVENT_BUNDLE__INIT;
    bundle.cpu = cpu;
    bundle.n_event = 1;
    bundle.event = &event;
    perfetto_send(writer, time_ns, PACKET(.ftrace_events = &bundle));
}

// Perfetto has no state for "unknown", which the track of gaps explains.
static int64_t state_left_in(const struct task *task, uint64_t time_ns)
{
    const struct state_span *span = task_span_at(task, time_ns);
    if (!task->tid || (span && span->state <= TASK_RUNNABLE))
        return KERNEL_RUNNABLE;
    return span && span->state == TASK_UNINTERRUPTIBLE ? KERNEL_UNINTERRUPTIBLE : KERNEL_SLEEPING;
}

static void send_switch(struct perfetto_writer *writer, uint32_t cpu, uint64_t time_ns,
                        const struct task *from, const struct task *to)
{
    Perfetto__SchedSwitch change = PERFETTO__SCHED_SWITCH__INIT;
    change.prev_comm = perfetto_text(writer, from->name);
    change.prev_pid = from->tid;
    change.prev_state = state_left_in(from, time_ns);
    change.next_comm = perfetto_text(writer, to->name);
    change.next_pid = to->tid;
    Perfetto__FtraceEvent event = PERFETTO__FTRACE_EVENT__INIT;
    event.pid = from->tid;
    event.sched_switch = &change;
    send_event(writer, cpu, time_ns, &event);
}

static void write_runs(struct perfetto_writer *writer, uint32_t cpu)
{
    const struct timeline *timeline = &writer->profile->timeline;
    const struct task *running = &idle_task;
    uint64_t until_ns = timeline->from_ns;
    VEC_EACH (run, &timeline->cpus.items[cpu].runs) {
        if (!overlap_ns(run->start_ns, run->end_ns, timeline->from_ns, timeline->to_ns))
            continue;
        if (running->tid && until_ns < run->start_ns) {
            send_switch(writer, cpu, until_ns, running, &idle_task);
            running = &idle_task;
        }
        send_switch(writer, cpu, MAX(run->start_ns, timeline->from_ns), running,
                    &timeline->tasks.items[run->task]);
        running = &timeline->tasks.items[run->task];
        until_ns = run->end_ns;
    }
    if (running->tid && until_ns < MIN(timeline->to_ns, writer->profile->end_ns))
        send_switch(writer, cpu, until_ns, running, &idle_task);
}

static void write_wake_ups(struct perfetto_writer *writer, const struct task *task)
{
    const struct timeline *timeline = &writer->profile->timeline;
    VEC_EACH (span, &task->states) {
        if ((span->waker == NOBODY && !span->woken_by_interrupt) || !timeline_selects(timeline, span->end_ns))
            continue;
        const struct task *waker = span->waker == NOBODY ? &idle_task : &timeline->tasks.items[span->waker];
        const struct state_span *waker_span = task_span_at(waker, span->end_ns);
        Perfetto__SchedWaking waking = PERFETTO__SCHED_WAKING__INIT;
        waking.comm = perfetto_text(writer, task->name);
        waking.pid = task->tid;
        Perfetto__FtraceEvent event = PERFETTO__FTRACE_EVENT__INIT;
        event.pid = waker->tid;
        event.has_common_flags = true;
        event.common_flags = span->woken_by_interrupt ? KERNEL_IN_HARD_INTERRUPT : 0;
        event.sched_waking = &waking;
        send_event(writer, waker_span ? waker_span->cpu : span->cpu, span->end_ns, &event);
    }
}

static void send_frequency(struct perfetto_writer *writer, uint32_t cpu, uint64_t time_ns, bool limits)
{
    const struct timeline_cpu *known = &writer->profile->timeline.cpus.items[cpu];
    Perfetto__CpuFrequency frequency = PERFETTO__CPU_FREQUENCY__INIT;
    Perfetto__CpuFrequencyLimits range = PERFETTO__CPU_FREQUENCY_LIMITS__INIT;
    frequency.cpu_id = range.cpu_id = cpu;
    frequency.state = series_at(&known->frequency, time_ns);
    range.min_freq = series_at(&known->lower_limit, time_ns);
    range.max_freq = series_at(&known->upper_limit, time_ns);
    Perfetto__FtraceEvent event = PERFETTO__FTRACE_EVENT__INIT;
    event.cpu_frequency = limits ? NULL : &frequency;
    event.cpu_frequency_limits = limits ? &range : NULL;
    send_event(writer, cpu, time_ns, &event);
}

static void write_changes(struct perfetto_writer *writer, uint32_t cpu, const series *points, bool limits)
{
    const struct timeline *timeline = &writer->profile->timeline;
    for (size_t i = series_place_at(points, timeline->from_ns);
         i < points->count && points->items[i].time_ns < timeline->to_ns; i++)
        send_frequency(writer, cpu, MAX(points->items[i].time_ns, timeline->from_ns), limits);
}

void perfetto_write_cpus(struct perfetto_writer *writer)
{
    const struct timeline *timeline = &writer->profile->timeline;
    for (uint32_t cpu = 0; cpu < timeline->cpus.count; cpu++) {
        write_runs(writer, cpu);
        write_changes(writer, cpu, &timeline->cpus.items[cpu].frequency, false);
        write_changes(writer, cpu, &timeline->cpus.items[cpu].lower_limit, true);
        write_changes(writer, cpu, &timeline->cpus.items[cpu].upper_limit, true);
    }
    VEC_EACH (task, &timeline->tasks)
        write_wake_ups(writer, task);
}
