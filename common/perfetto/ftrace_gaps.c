// While any CPU's events are missing, no thread's state or slice can be trusted, since threads move.
#include "common/perfetto/ftrace.h"
#include "common/recording/kernel_events.h"

// A CPU that has no bundle in so many rounds, of which one is whole, had nothing to say.
#define QUIET_ROUNDS 2

void ftrace_gap(struct perfetto_decoder *decoder, int32_t cpu, uint64_t start_ns, uint64_t end_ns,
                Perfd__GapCause cause)
{
    perfetto_emit(decoder, &(struct trace_event){start_ns, TRACE_KIND(GAP), cpu,
                                                 .gap = {.sources = KERNEL_SOURCES,
                                                         .length_ns = MAX(end_ns, start_ns) - start_ns,
                                                         .cause = cause}});
}

// The time up to which the events of every CPU have come.
static uint64_t complete_until(const struct ftrace *ftrace)
{
    uint64_t until_ns = UINT64_MAX;
    VEC_EACH (cpu, &ftrace->cpus)
        if (cpu->latest_ns && ftrace->round - cpu->round < QUIET_ROUNDS)
            until_ns = MIN(until_ns, cpu->latest_ns);
    return until_ns;
}

static void close_break(struct perfetto_decoder *decoder, const struct ftrace_break *open)
{
    uint64_t end_ns = open->has_resumed ? open->end_ns : perfetto_summary(decoder)->end_ns;
    if (open->start_ns != UINT64_MAX)
        ftrace_gap(decoder, TRACE_NO_CPU, open->start_ns, end_ns, open->cause);
}

void ftrace_gaps_break(struct perfetto_decoder *decoder, Perfd__GapCause cause)
{
    struct ftrace *ftrace = ftrace_of(decoder);
    struct ftrace_break *open = &ftrace->latest_break;
    if (!ftrace->cpus.count) {
        ftrace->first_break.cause = cause;
        return;
    }
    // Until every CPU has had its turn, it is the same break.
    if (ftrace->breaks && (!open->has_resumed || ftrace->round - open->round < QUIET_ROUNDS)) {
        open->has_resumed = false;
    } else {
        if (ftrace->breaks)
            close_break(decoder, open);
        *open = (struct ftrace_break){.start_ns = complete_until(ftrace), .cause = cause};
    }
    ftrace->breaks++;
}

// For a CPU's first bundle since the break.
static void resume(struct ftrace_reading *reading, struct ftrace_break *open, struct ftrace_arrival arrival)
{
    uint64_t latest_ns = reading->cpu->latest_ns;
    if (!open->has_resumed)
        open->round = reading->ftrace->round;
    open->has_resumed = true;
    if (!arrival.has_previous_end) {
        if (reading->ftrace->round - open->round < QUIET_ROUNDS)
            open->end_ns = MAX(open->end_ns, arrival.first_ns);
    } else if (arrival.previous_end_ns > latest_ns) {
        open->is_stated = true;
        open->start_ns = latest_ns ? MIN(open->start_ns, latest_ns) : open->start_ns;
        open->end_ns = MAX(open->end_ns, MIN(arrival.previous_end_ns, arrival.first_ns));
    } else {
        return;
    }
    reading->cpu->knows_running = false;
}

void ftrace_gaps_arrive(struct ftrace_reading *reading, struct ftrace_arrival arrival)
{
    struct ftrace *ftrace = reading->ftrace;
    struct ftrace_cpu *cpu = reading->cpu;
    ftrace->round += (uint32_t)reading->cpu_number < ftrace->latest_cpu;
    ftrace->latest_cpu = reading->cpu_number;
    if (cpu->breaks != ftrace->breaks)
        resume(reading, &ftrace->latest_break, arrival);
    else if (!cpu->latest_ns)
        resume(reading, &ftrace->first_break, arrival);
    cpu->round = ftrace->round;
    cpu->breaks = ftrace->breaks;
    if (!arrival.follows_overrun)
        return;
    cpu->knows_running = false;
    if (cpu->latest_ns) {
        ftrace_gap(reading->packet->decoder, reading->cpu_number, cpu->latest_ns, arrival.first_ns,
                   GAP_CAUSE(BUFFER_FULL));
    } else {
        ftrace->first_break.is_stated = true;
        ftrace->first_break.end_ns = MAX(ftrace->first_break.end_ns, arrival.first_ns);
    }
}

void ftrace_finish(struct perfetto_decoder *decoder)
{
    static const struct perfetto_problem no_wakeups = {
        "CPU",
        "had switches recorded and no wake-ups, so a woken thread's wait for a CPU counts as sleep; add "
        "sched/sched_waking to Perfetto's ftrace_events",
        false};
    struct ftrace *ftrace = ftrace_of(decoder);
    const struct perfetto_session *session = perfetto_session(decoder);
    const struct perfetto_summary *summary = perfetto_summary(decoder);
    if (!ftrace->cpus.count || summary->start_ns > summary->end_ns)
        return;
    const struct ftrace_break *first = &ftrace->first_break;
    bool lost_start = session->ftrace_lost_start || first->cause == GAP_CAUSE(DAMAGE) ||
                      (first->is_stated && first->end_ns > session->all_started_ns);
    if (lost_start && first->end_ns > summary->start_ns)
        ftrace_gap(decoder, TRACE_NO_CPU, summary->start_ns, first->end_ns, first->cause);
    if (ftrace->breaks)
        close_break(decoder, &ftrace->latest_break);
    uint64_t until_ns = complete_until(ftrace);
    if (session->ftrace_lost_end && until_ns < summary->end_ns)
        ftrace_gap(decoder, TRACE_NO_CPU, until_ns, summary->end_ns,
                   summary->is_cut ? GAP_CAUSE(DAMAGE) : GAP_CAUSE(BUFFER_FULL));
    if (session->has_config && ftrace->has_switches && !ftrace->has_wakeups)
        perfetto_count(decoder, &no_wakeups, ftrace->cpus.count);
}
