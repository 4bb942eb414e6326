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
static uint64_t complete_until(const struct ftrace_writer *writer)
{
    uint64_t until_ns = UINT64_MAX;
    VEC_EACH (cpu, &writer->cpus)
        if (cpu->latest_ns && (writer->takes_whole_pages || writer->round - cpu->round < QUIET_ROUNDS))
            until_ns = MIN(until_ns, cpu->latest_ns);
    return until_ns;
}

static void close_break(struct perfetto_decoder *decoder, const struct ftrace_break *open)
{
    uint64_t end_ns = open->has_resumed ? open->end_ns : perfetto_summary(decoder)->end_ns;
    if (open->start_ns != UINT64_MAX)
        ftrace_gap(decoder, TRACE_NO_CPU, open->start_ns, end_ns, open->cause);
}

static void add_break(struct perfetto_decoder *decoder, struct ftrace_writer *writer, Perfd__GapCause cause)
{
    struct ftrace_break *open = &writer->latest_break;
    // Until every CPU has had its turn, it is the same break.
    if (writer->breaks && open->start_ns != UINT64_MAX &&
        (!open->has_resumed || writer->round - open->round < QUIET_ROUNDS)) {
        open->has_resumed = false;
    } else {
        if (writer->breaks)
            close_break(decoder, open);
        *open = (struct ftrace_break){.start_ns = complete_until(writer), .cause = cause};
    }
    writer->breaks++;
}

void ftrace_gaps_drop(struct perfetto_decoder *decoder, const struct perfetto_sequence *sequence)
{
    if (sequence->ftrace_writer)
        add_break(decoder, &ftrace_of(decoder)->writers[sequence->ftrace_writer - 1], GAP_CAUSE(BUFFER_FULL));
}

void ftrace_gaps_damage(struct perfetto_decoder *decoder)
{
    struct ftrace *ftrace = ftrace_of(decoder);
    for (size_t i = 0; i < FTRACE_MAX_WRITERS; i++) {
        if (i < ftrace->writer_count)
            add_break(decoder, &ftrace->writers[i], GAP_CAUSE(DAMAGE));
        else
            ftrace->writers[i].first_break.cause = GAP_CAUSE(DAMAGE);
    }
}

void ftrace_gaps_settle(struct perfetto_decoder *decoder)
{
    struct ftrace *ftrace = ftrace_of(decoder);
    for (size_t i = 0; i < ftrace->writer_count; i++) {
        struct ftrace_break *open = &ftrace->writers[i].latest_break;
        if (ftrace->writers[i].breaks && open->has_resumed) {
            close_break(decoder, open);
            open->start_ns = UINT64_MAX;
        }
    }
}

// For a CPU's first bundle since the break.
static void resume(struct ftrace_reading *reading, struct ftrace_break *open, struct ftrace_arrival arrival)
{
    uint64_t latest_ns = reading->cpu->latest_ns;
    if (!open->has_resumed)
        open->round = reading->writer->round;
    open->has_resumed = true;
    if (!arrival.has_previous_end) {
        if (reading->writer->round - open->round < QUIET_ROUNDS)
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
    struct ftrace_writer *writer = reading->writer;
    struct ftrace_cpu *cpu = reading->cpu;
    writer->round += (uint32_t)reading->cpu_number < writer->latest_cpu;
    writer->latest_cpu = reading->cpu_number;
    if (cpu->breaks != writer->breaks)
        resume(reading, &writer->latest_break, arrival);
    else if (!cpu->latest_ns)
        resume(reading, &writer->first_break, arrival);
    cpu->round = writer->round;
    cpu->breaks = writer->breaks;
    if (!arrival.follows_overrun)
        return;
    cpu->knows_running = false;
    if (cpu->latest_ns) {
        ftrace_gap(reading->packet->decoder, reading->cpu_number, cpu->latest_ns, arrival.first_ns,
                   GAP_CAUSE(BUFFER_FULL));
    } else {
        writer->first_break.is_stated = true;
        writer->first_break.end_ns = MAX(writer->first_break.end_ns, arrival.first_ns);
    }
}

static void finish_writer(struct perfetto_decoder *decoder, const struct ftrace_writer *writer)
{
    const struct perfetto_session *session = perfetto_session(decoder);
    const struct perfetto_summary *summary = perfetto_summary(decoder);
    const struct ftrace_break *first = &writer->first_break;
    bool lost_start = session->ftrace_lost_start || first->cause == GAP_CAUSE(DAMAGE) ||
                      (first->is_stated && first->end_ns > session->all_started_ns);
    if (lost_start && first->end_ns > summary->start_ns)
        ftrace_gap(decoder, TRACE_NO_CPU, summary->start_ns, first->end_ns, first->cause);
    if (writer->breaks)
        close_break(decoder, &writer->latest_break);
    uint64_t until_ns = complete_until(writer);
    if ((session->ftrace_lost_end || writer->takes_whole_pages) && until_ns < summary->end_ns)
        ftrace_gap(decoder, TRACE_NO_CPU, until_ns, summary->end_ns,
                   summary->is_cut || !session->ftrace_lost_end ? GAP_CAUSE(DAMAGE) : GAP_CAUSE(BUFFER_FULL));
}

void ftrace_finish(struct perfetto_decoder *decoder)
{
    static const struct perfetto_problem unflushed = {
        "CPU", "had a last page of events that Android 9's Perfetto does not save", false};
    static const struct perfetto_problem no_wakeups = {
        "CPU",
        "had switches recorded and no wake-ups, so a woken thread's wait for a CPU counts as sleep; add "
        "sched/sched_waking to Perfetto's ftrace_events",
        false};
    const struct ftrace *ftrace = ftrace_of(decoder);
    const struct perfetto_session *session = perfetto_session(decoder);
    const struct perfetto_summary *summary = perfetto_summary(decoder);
    if (!ftrace->writer_count || summary->start_ns > summary->end_ns)
        return;
    if (ftrace->writers[0].takes_whole_pages)
        perfetto_count(decoder, &unflushed, ftrace->writers[0].cpus.count);
    for (size_t i = 0; i < ftrace->writer_count; i++)
        finish_writer(decoder, &ftrace->writers[i]);
    if (session->has_config && ftrace->has_switches && !ftrace->has_wakeups)
        perfetto_count(decoder, &no_wakeups, ftrace->writers[0].cpus.count);
}
