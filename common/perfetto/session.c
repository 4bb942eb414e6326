#include "common/perfetto/session.h"

#include <stdio.h>

enum {
    CONFIG_DATA_SOURCE = 2,
    CONFIG_WRITES_INTO_FILE = 8,
    DATA_SOURCE_CONFIG = 1,
    SOURCE_CONFIG_NAME = 1,
    SOURCE_CONFIG_BUFFER = 2,
    SOURCE_CONFIG_BUFFER_NAME = 11,
    SOURCE_CONFIG_FTRACE = 100,
    FTRACE_EVENT = 1,
    FTRACE_CATEGORY = 2,
    FTRACE_APP = 3,
    FTRACE_PRESERVES_BUFFER = 23,

    SERVICE_ALL_STARTED = 1,
    SERVICE_STARTED = 2,
    SERVICE_DISABLED = 5,
    SERVICE_SEIZED = 6,
    SERVICE_CLONE_STARTED = 10,
    SERVICE_BUFFER_CLONED = 11,

    STATS_BUFFER = 1,
    STATS_INVALID_PACKETS = 10,
    STATS_FAILED_FLUSHES = 14,
    STATS_FINAL_FLUSH = 15,
    FINAL_FLUSH_FAILED = 2,
    BUFFER_OVERWRITTEN = 3,
    BUFFER_FAILED_PATCHES = 6,
    BUFFER_VIOLATIONS = 9,
    BUFFER_DISCARDED = 18,
    BUFFER_WRITER_LOSSES = 19,
    MAX_BUFFERS = 64,

    KERNEL_STATS_PHASE = 1,
    KERNEL_STATS_CPU = 2,
    KERNEL_STATS_ATRACE_ERRORS = 5,
    PHASE_START = 1,
    CPU_OVERRUN = 3,
    CPU_COMMIT_OVERRUN = 4,
    CPU_DROPPED = 8,
};

struct session {
    struct perfetto_session known;
    uint64_t ftrace_buffers; // a bit for each that ftrace may write to, or 0 for any
    bool writes_into_file, has_stopped, has_marker;
    // Statistics are totals so far, so only the latest count.
    VEC(uint8_t) stats;
    bool has_stats;
    uint64_t kernel_lost_before, kernel_lost;
    bool has_kernel_stats;
};

static void release(void *state)
{
    VEC_FREE(&((struct session *)state)->stats);
}

static struct session *session_of(struct perfetto_decoder *decoder)
{
    static const struct perfetto_state_kind kind = {sizeof(struct session), .release = release};
    return perfetto_state(decoder, &kind);
}

const struct perfetto_session *perfetto_session(struct perfetto_decoder *decoder)
{
    return &session_of(decoder)->known;
}

static source_set source_asked_by(struct wire_field field)
{
    static const struct {
        const char *category, *event;
        enum source source;
    } requests[] = {
        {"sched", "sched/sched_switch", SOURCE_SCHEDULER},
        {"binder_driver", "binder/binder_transaction", SOURCE_BINDER},
        {"freq", "power/cpu_frequency", SOURCE_CPUFREQ},
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        const char *event = requests[i].event, *name = strchr(event, '/') + 1;
        char group[32];
        snprintf(group, sizeof group, "%.*s*", (int)(name - event), event);
        if (field.number == FTRACE_CATEGORY
                ? wire_text_is(field.bytes, requests[i].category)
                : wire_text_is(field.bytes, event) || wire_text_is(field.bytes, name) ||
                      wire_text_is(field.bytes, group))
            return SOURCE_BIT(requests[i].source);
    }
    return 0;
}

static void read_ftrace_config(struct session *session, struct perfetto_summary *summary, struct bytes config)
{
    WIRE_EACH (field, config) {
        if (field.number == FTRACE_EVENT || field.number == FTRACE_CATEGORY)
            summary->asked |= source_asked_by(field);
        if (field.number == FTRACE_APP)
            summary->sources |= SOURCE_BIT(SOURCE_MARKERS);
        if (field.number == FTRACE_PRESERVES_BUFFER)
            session->known.keeps_earlier_ftrace |= field.value != 0;
        if (field.number == FTRACE_EVENT)
            session->known.asks_for_first_wakeups |= wire_text_is(field.bytes, "sched/sched_wakeup_new") ||
                                                     wire_text_is(field.bytes, "sched_wakeup_new") ||
                                                     wire_text_is(field.bytes, "sched/*");
    }
}

void perfetto_read_config(const struct perfetto_packet *packet)
{
    struct session *session = session_of(packet->decoder);
    session->known.has_config = true;
    session->known.ftrace_sources = 0;
    session->writes_into_file = wire_find(packet->body, CONFIG_WRITES_INTO_FILE).value;
    WIRE_EACH (field, packet->body) {
        struct wire_field source[SOURCE_CONFIG_FTRACE + 1];
        if (field.number != CONFIG_DATA_SOURCE ||
            !WIRE_SPLIT(wire_find(field.bytes, DATA_SOURCE_CONFIG).bytes, source) ||
            !wire_text_is(source[SOURCE_CONFIG_NAME].bytes, "linux.ftrace"))
            continue;
        session->known.ftrace_sources++;
        uint64_t buffer = source[SOURCE_CONFIG_BUFFER].value;
        session->ftrace_buffers |= source[SOURCE_CONFIG_BUFFER_NAME].number || buffer >= MAX_BUFFERS
                                       ? UINT64_MAX
                                       : UINT64_C(1) << buffer;
        read_ftrace_config(session, perfetto_summary(packet->decoder), source[SOURCE_CONFIG_FTRACE].bytes);
    }
}

void perfetto_read_service_event(const struct perfetto_packet *packet)
{
    struct session *session = session_of(packet->decoder);
    WIRE_EACH (field, packet->body) {
        if (field.number == SERVICE_STARTED && !session->known.started_ns)
            session->known.started_ns = packet->time_ns;
        if (field.number == SERVICE_ALL_STARTED && !session->known.all_started_ns)
            session->known.all_started_ns = packet->time_ns;
        session->has_stopped |= field.number == SERVICE_DISABLED || field.number == SERVICE_SEIZED ||
                                field.number == SERVICE_CLONE_STARTED ||
                                field.number == SERVICE_BUFFER_CLONED;
    }
}

void perfetto_read_sync_marker(const struct perfetto_packet *packet)
{
    session_of(packet->decoder)->has_marker = true;
}

void perfetto_read_stats(const struct perfetto_packet *packet)
{
    struct session *session = session_of(packet->decoder);
    session->has_stats = true;
    session->stats.count = 0;
    VEC_RESERVE(&session->stats, packet->body.left);
    memcpy(session->stats.items, packet->body.next, session->stats.count = packet->body.left);
}

void perfetto_read_ftrace_stats(const struct perfetto_packet *packet)
{
    struct session *session = session_of(packet->decoder);
    struct perfetto_summary *summary = perfetto_summary(packet->decoder);
    uint64_t lost = 0;
    WIRE_EACH (field, packet->body) {
        struct wire_field cpu[CPU_DROPPED + 1];
        if (field.number == KERNEL_STATS_CPU && WIRE_SPLIT(field.bytes, cpu))
            lost += cpu[CPU_OVERRUN].value + cpu[CPU_COMMIT_OVERRUN].value + cpu[CPU_DROPPED].value;
        if (field.number == KERNEL_STATS_ATRACE_ERRORS && field.bytes.left)
            wire_text(field.bytes, summary->atrace_errors, sizeof summary->atrace_errors);
    }
    if (wire_find(packet->body, KERNEL_STATS_PHASE).value == PHASE_START)
        session->kernel_lost_before = lost;
    else
        session->kernel_lost = lost;
    session->has_kernel_stats = true;
    summary->ftrace_answers++;
    summary->ftrace_sequence = packet->sequence->id;
}

static void count_buffer_losses(struct perfetto_decoder *decoder, struct session *session, size_t number,
                                struct bytes stats)
{
    static const struct perfetto_problem
        overwritten =
            {"chunk",
             "of Perfetto's ring buffer had to make way for newer ones, so earlier data is missing; "
             "raise the buffer's size_kb, or set write_into_file",
             true},
        discarded = {"chunk",
                     "found Perfetto's buffer full, so later data is missing; raise the buffer's size_kb, or "
                     "set write_into_file",
                     true},
        spoilt = {"chunk", "reached Perfetto's service damaged or incomplete", true},
        writer_losses = {"time",
                         "a program wrote faster than Perfetto's service took its data, and lost some", true};
    struct wire_field fields[BUFFER_WRITER_LOSSES + 1];
    WIRE_SPLIT(stats, fields);
    perfetto_count(decoder, &overwritten, fields[BUFFER_OVERWRITTEN].value);
    perfetto_count(decoder, &discarded, fields[BUFFER_DISCARDED].value);
    perfetto_count(decoder, &spoilt, fields[BUFFER_VIOLATIONS].value);
    perfetto_count(decoder, &spoilt, fields[BUFFER_FAILED_PATCHES].value);
    perfetto_count(decoder, &writer_losses, fields[BUFFER_WRITER_LOSSES].value);
    if (!session->ftrace_buffers || session->ftrace_buffers >> MIN(number, MAX_BUFFERS - 1) & 1) {
        session->known.ftrace_lost_start |= fields[BUFFER_OVERWRITTEN].value != 0;
        session->known.ftrace_lost_end |= fields[BUFFER_DISCARDED].value != 0;
    }
}

static void count_losses(struct perfetto_decoder *decoder, struct session *session)
{
    static const struct perfetto_problem
        kernel_lost =
            {"event",
             "did not fit in the kernel's buffers; raise buffer_size_kb or lower drain_period_ms in "
             "Perfetto's ftrace_config",
             true},
        invalid = {"packet", "had to be refused by Perfetto's service as invalid", true},
        failed_flushes = {"request", "for programs to hand over their data timed out while Perfetto recorded",
                          false},
        failed_end = {"request",
                      "for programs to hand over their last data timed out, so the trace's end may be "
                      "missing; raise Perfetto's flush_timeout_ms",
                      true};
    perfetto_count(decoder, &kernel_lost,
                   session->kernel_lost - MIN(session->kernel_lost, session->kernel_lost_before));
    struct bytes stats = {session->stats.items, session->stats.count};
    size_t buffers = 0;
    WIRE_EACH (field, stats)
        if (field.number == STATS_BUFFER)
            count_buffer_losses(decoder, session, buffers++, field.bytes);
    perfetto_count(decoder, &invalid, wire_find(stats, STATS_INVALID_PACKETS).value);
    bool end_failed = wire_find(stats, STATS_FINAL_FLUSH).value == FINAL_FLUSH_FAILED;
    uint64_t failures = wire_find(stats, STATS_FAILED_FLUSHES).value;
    perfetto_count(decoder, &failed_end, end_failed);
    perfetto_count(decoder, &failed_flushes, failures - MIN(failures, end_failed));
    // ftrace writes its statistics as it is flushed.
    session->known.ftrace_lost_end |= end_failed && !session->has_kernel_stats;
}

void perfetto_session_finish(struct perfetto_decoder *decoder, bool is_cut)
{
    struct session *session = session_of(decoder);
    count_losses(decoder, session);
    // The service ends a trace with its statistics, and one that it wrote as it went also says that it
    // stopped.
    if (session->has_marker && session->known.has_config && session->known.started_ns)
        is_cut |= !session->has_stats || (session->writes_into_file && !session->has_stopped);
    perfetto_summary(decoder)->is_cut = is_cut;
    session->known.ftrace_lost_end |= is_cut;
}
