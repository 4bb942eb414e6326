// A bundle has up to three runs of events, each in order: ordinary ones, and the compact forms of
// sched_switch and sched_waking. They are merged, since a compact event leaves out the thread that was
// running.
#include "common/base/clock.h"
#include "common/perfetto/clocks.h"
#include "common/perfetto/ftrace.h"

enum {
    BUNDLE_CPU = 1,
    BUNDLE_EVENT = 2,
    BUNDLE_LOST_EVENTS = 3,
    BUNDLE_COMPACT = 4,
    BUNDLE_CLOCK = 5,
    BUNDLE_CLOCK_NOW = 6,
    BUNDLE_BOOT_NOW = 7,
    BUNDLE_ERROR = 8,
    BUNDLE_LAST_READ = 9,
    BUNDLE_PREVIOUS_END = 10,
    BUNDLE_CLOCK_IS_MONOTONIC_RAW = 4,

    ERROR_STATUS = 2,
    // Some kernels leave a page of zeros, which held no event.
    STATUS_ZERO_LENGTH = 12,

    EVENT_TIME = 1,
    EVENT_TID = 2,
    EVENT_SWITCH = 4,
    EVENT_FLAGS = 5,
    EVENT_WAKING = 20,
    MAX_EVENT_KIND = 1023,

    SWITCH_TIMES = 1,
    SWITCH_STATES = 2,
    SWITCH_TIDS = 3,
    SWITCH_PRIORITIES = 4,
    COMPACT_NAME = 5,
    SWITCH_NAMES = 6,
    WAKING_TIMES = 7,
    WAKING_TIDS = 8,
    WAKING_NAMES = 11,
    WAKING_FLAGS = 12,
};

#define NO_MORE UINT64_MAX

// The two clocks are not read at quite one moment, and following each reading would reorder CPUs' events.
#define CLOCK_JITTER_NS NS_PER_MS

// Times here are on the kernel's trace clock.
struct bundle {
    struct ftrace_reading reading;
    uint32_t clock;
    uint64_t offset_ns;
    bool is_on_trace_clock, is_damaged;
    uint64_t earliest_ns; // what is before it was left in the kernel's buffer by an earlier session

    struct bytes rest; // after the next ordinary event
    struct wire_field event_kind, event_flags;
    uint32_t event_tid;
    uint64_t event_time, switch_time, waking_time; // of the next of each
    struct wire_field compact[WAKING_FLAGS + 1];
    VEC(struct ftrace_name) names;
};

static void release(void *state)
{
    struct ftrace *ftrace = state;
    for (size_t i = 0; i < ftrace->writer_count; i++)
        VEC_FREE(&ftrace->writers[i].cpus);
    map_free_with_values(&ftrace->coverage);
}

struct ftrace *ftrace_of(struct perfetto_decoder *decoder)
{
    static const struct perfetto_state_kind kind = {sizeof(struct ftrace), .release = release};
    return perfetto_state(decoder, &kind);
}

static void next_event(struct bundle *bundle)
{
    for (struct wire_field event, field; wire_next(&bundle->rest, &event);) {
        if (event.number != BUNDLE_EVENT)
            continue;
        bundle->event_time = NO_MORE;
        bundle->event_tid = 0;
        bundle->event_kind = bundle->event_flags = (struct wire_field){0};
        while (wire_next(&event.bytes, &field)) {
            if (field.number == EVENT_TIME)
                bundle->event_time = field.value;
            else if (field.number == EVENT_TID)
                bundle->event_tid = field.value;
            else if (field.number == EVENT_FLAGS)
                bundle->event_flags = field;
            else
                bundle->event_kind = field;
        }
        if (event.bytes.next && bundle->event_time != NO_MORE)
            return;
        bundle->is_damaged = true;
    }
    bundle->event_time = NO_MORE;
}

static uint64_t next_compact_time(struct bundle *bundle, uint32_t column, uint64_t time)
{
    struct bytes *deltas = &bundle->compact[column].bytes;
    if (!deltas->left)
        return NO_MORE;
    time += wire_varint(deltas);
    bundle->is_damaged |= !deltas->next;
    return deltas->next ? time : NO_MORE;
}

static uint64_t take_column(struct bundle *bundle, uint32_t column, bool *is_whole)
{
    uint64_t value = wire_varint(&bundle->compact[column].bytes);
    *is_whole &= bundle->compact[column].bytes.next != NULL;
    return value;
}

// The names may be left out.
static const struct ftrace_name *take_name(struct bundle *bundle, uint32_t column, bool *is_whole)
{
    static const struct ftrace_name none;
    if (!bundle->compact[column].number)
        return &none;
    uint64_t index = take_column(bundle, column, is_whole);
    *is_whole &= index < bundle->names.count;
    return *is_whole ? &bundle->names.items[index] : &none;
}

static bool convert(const struct bundle *bundle, uint64_t time, uint64_t *time_ns)
{
    *time_ns = time + bundle->offset_ns;
    return (bundle->is_on_trace_clock && *time_ns <= TRACE_MAX_NS) ||
           perfetto_time(bundle->reading.packet, bundle->clock, *time_ns, time_ns);
}

// Returns whether the event is to be read.
static bool move_to(struct bundle *bundle, uint64_t time, uint32_t tid)
{
    struct ftrace_reading *reading = &bundle->reading;
    reading->tid = tid;
    if (!convert(bundle, time, &reading->time_ns) || reading->time_ns < bundle->earliest_ns)
        return false;
    reading->cpu->latest_ns = MAX(reading->cpu->latest_ns, reading->time_ns);
    return true;
}

// Data sources that ask for the same kind of event each get a copy.
static bool is_copy(const struct ftrace_reading *reading, uint32_t kind)
{
    struct coverage {
        const struct ftrace_writer *writer; // of the latest
        uint64_t first_ns, last_ns;
    };
    if (reading->session->ftrace_sources < 2 || kind > MAX_EVENT_KIND)
        return false;
    uint64_t key = map_pair(reading->cpu_number, kind);
    struct coverage *seen = (struct coverage *)map_get(&reading->ftrace->coverage, key);
    if (!seen)
        map_put(&reading->ftrace->coverage, key,
                (uintptr_t)(seen = NEW_WITH(struct coverage, reading->writer, reading->time_ns,
                                            reading->time_ns)));
    if (reading->time_ns >= seen->last_ns + (seen->writer != reading->writer))
        *seen = (struct coverage){reading->writer, seen->first_ns, reading->time_ns};
    return seen->writer != reading->writer && reading->time_ns >= seen->first_ns;
}

static uint32_t running_tid(const struct bundle *bundle)
{
    return bundle->reading.cpu->knows_running ? bundle->reading.cpu->running : 0;
}

static void read_ordinary(struct bundle *bundle)
{
    struct ftrace_cpu *cpu = bundle->reading.cpu;
    if (move_to(bundle, bundle->event_time, bundle->event_tid)) {
        cpu->running = cpu->knows_running ? cpu->running : bundle->event_tid;
        cpu->knows_running = true;
        if (!is_copy(&bundle->reading, bundle->event_kind.number))
            ftrace_read_event(&bundle->reading, bundle->event_kind, bundle->event_flags);
    }
    next_event(bundle);
}

static void read_switch(struct bundle *bundle)
{
    bool is_whole = true;
    uint64_t state = take_column(bundle, SWITCH_STATES, &is_whole);
    uint32_t tid = take_column(bundle, SWITCH_TIDS, &is_whole);
    int32_t priority = (int32_t)take_column(bundle, SWITCH_PRIORITIES, &is_whole);
    const struct ftrace_name *name = take_name(bundle, SWITCH_NAMES, &is_whole);
    if (move_to(bundle, bundle->switch_time, running_tid(bundle)) && is_whole &&
        !is_copy(&bundle->reading, EVENT_SWITCH))
        ftrace_switch(&bundle->reading, state, tid, priority, name);
    bundle->reading.cpu->running = tid;
    bundle->reading.cpu->knows_running = is_whole;
    bundle->is_damaged |= !is_whole;
    bundle->switch_time = next_compact_time(bundle, SWITCH_TIMES, bundle->switch_time);
}

static void read_waking(struct bundle *bundle)
{
    bool is_whole = true;
    uint32_t tid = take_column(bundle, WAKING_TIDS, &is_whole);
    const struct ftrace_name *name = take_name(bundle, WAKING_NAMES, &is_whole);
    struct wire_field flags = {.number = bundle->compact[WAKING_FLAGS].number};
    if (flags.number)
        flags.value = take_column(bundle, WAKING_FLAGS, &is_whole);
    if (move_to(bundle, bundle->waking_time, running_tid(bundle)) && is_whole &&
        !is_copy(&bundle->reading, EVENT_WAKING))
        ftrace_wake(&bundle->reading, WAKE_KIND(WAKING), tid, name, flags);
    bundle->is_damaged |= !is_whole;
    bundle->waking_time = next_compact_time(bundle, WAKING_TIMES, bundle->waking_time);
}

static uint64_t next_time(const struct bundle *bundle)
{
    return MIN(bundle->event_time, MIN(bundle->switch_time, bundle->waking_time));
}

// Returns false if nothing relates it to the trace's.
static bool choose_clock(struct bundle *bundle, const struct wire_field *fields)
{
    struct ftrace *ftrace = bundle->reading.ftrace;
    bundle->clock = PERFETTO_CLOCK_BOOTTIME;
    if (fields[BUNDLE_CLOCK].value && fields[BUNDLE_CLOCK_NOW].value && fields[BUNDLE_BOOT_NOW].value) {
        uint64_t offset_ns = fields[BUNDLE_BOOT_NOW].value - fields[BUNDLE_CLOCK_NOW].value;
        if (!ftrace->has_boot_offset ||
            offset_ns - ftrace->boot_offset_ns + CLOCK_JITTER_NS > 2 * CLOCK_JITTER_NS)
            ftrace->boot_offset_ns = offset_ns;
        ftrace->has_boot_offset = true;
    }
    if (fields[BUNDLE_CLOCK].value && ftrace->has_boot_offset)
        bundle->offset_ns = ftrace->boot_offset_ns;
    else if (fields[BUNDLE_CLOCK].value == BUNDLE_CLOCK_IS_MONOTONIC_RAW)
        bundle->clock = PERFETTO_CLOCK_MONOTONIC_RAW;
    else if (fields[BUNDLE_CLOCK].value)
        return false;
    bundle->is_on_trace_clock = perfetto_is_trace_clock(bundle->reading.packet, bundle->clock);
    return true;
}

static void open_runs(struct bundle *bundle, struct bytes compact)
{
    bundle->is_damaged = !WIRE_SPLIT(compact, bundle->compact);
    WIRE_EACH (field, compact)
        if (field.number == COMPACT_NAME)
            VEC_PUSH(&bundle->names, ftrace_name_of(field.bytes));
    bundle->switch_time = next_compact_time(bundle, SWITCH_TIMES, 0);
    bundle->waking_time = next_compact_time(bundle, WAKING_TIMES, 0);
    next_event(bundle);
}

static void arrive(struct bundle *bundle, const struct wire_field *fields)
{
    struct ftrace_cpu *cpu = bundle->reading.cpu;
    struct wire_field previous_end =
        fields[fields[BUNDLE_PREVIOUS_END].number ? BUNDLE_PREVIOUS_END : BUNDLE_LAST_READ];
    struct ftrace_arrival arrival = {.has_previous_end = previous_end.number,
                                     .follows_overrun = cpu->is_overrun || fields[BUNDLE_LOST_EVENTS].value};
    if (previous_end.value)
        arrival.has_previous_end = convert(bundle, previous_end.value, &arrival.previous_end_ns);
    cpu->is_overrun = arrival.follows_overrun;
    if (next_time(bundle) != NO_MORE && convert(bundle, next_time(bundle), &arrival.first_ns)) {
        cpu->is_overrun = false;
        ftrace_gaps_arrive(&bundle->reading, arrival);
    }
}

static uint64_t count_errors(struct bytes bundle)
{
    uint64_t errors = 0;
    WIRE_EACH (field, bundle)
        errors +=
            field.number == BUNDLE_ERROR && wire_find(field.bytes, ERROR_STATUS).value != STATUS_ZERO_LENGTH;
    return errors;
}

static void read_events(struct bundle *bundle, const struct wire_field *fields)
{
    static const struct perfetto_problem unparsed = {"page",
                                                     "of the kernel's trace made no sense to Perfetto", true};
    struct ftrace_reading *reading = &bundle->reading;
    struct perfetto_decoder *decoder = reading->packet->decoder;
    uint64_t before_ns = reading->cpu->latest_ns;
    open_runs(bundle, fields[BUNDLE_COMPACT].bytes);
    arrive(bundle, fields);
    for (uint64_t time; (time = next_time(bundle)) != NO_MORE;) {
        if (time == bundle->event_time)
            read_ordinary(bundle);
        else if (time == bundle->waking_time)
            read_waking(bundle);
        else
            read_switch(bundle);
        before_ns = before_ns ? before_ns : reading->cpu->latest_ns;
    }
    VEC_FREE(&bundle->names);

    uint64_t errors = fields[BUNDLE_ERROR].number ? count_errors(reading->packet->body) : 0;
    perfetto_count(decoder, &unparsed, errors);
    if (bundle->is_damaged || reading->is_damaged)
        perfetto_count_damage(decoder);
    if (errors || bundle->is_damaged || reading->is_damaged) {
        reading->cpu->knows_running = false;
        if (before_ns)
            ftrace_gap(decoder, reading->cpu_number, before_ns, reading->cpu->latest_ns, GAP_CAUSE(DAMAGE));
    }
}

// Without a release, Perfetto's own tools also assume an old kernel.
static bool is_before_4_14(const char *release)
{
    char *end;
    unsigned long major = strtoul(release, &end, 10);
    return major < 4 || (major == 4 && *end == '.' && strtoul(end + 1, NULL, 10) < 14);
}

// One data source may have several sequences, as when each CPU has a thread to read it.
static struct ftrace_writer *writer_of(struct ftrace *ftrace, const struct perfetto_session *session,
                                       struct perfetto_sequence *sequence)
{
    if (!sequence->ftrace_writer) {
        ftrace->writer_count +=
            !ftrace->writer_count || ftrace->writer_count < MIN(session->ftrace_sources, FTRACE_MAX_WRITERS);
        sequence->ftrace_writer = ftrace->writer_count;
        // The source may have restarted.
        VEC_EACH (cpu, &ftrace->writers[sequence->ftrace_writer - 1].cpus)
            cpu->knows_running = false;
    }
    return &ftrace->writers[sequence->ftrace_writer - 1];
}

void perfetto_read_ftrace(const struct perfetto_packet *packet)
{
    static const struct perfetto_problem unknown_clock = {
        "bundle", "of the kernel's events had to be left out, for being on an unknown clock", true};
    struct perfetto_decoder *decoder = packet->decoder;
    struct wire_field fields[BUNDLE_PREVIOUS_END + 1];
    if (!WIRE_SPLIT(packet->body, fields) || fields[BUNDLE_CPU].value >= FTRACE_MAX_CPUS) {
        perfetto_count_damage(decoder);
        ftrace_gaps_damage(decoder);
        return;
    }
    struct ftrace *ftrace = ftrace_of(decoder);
    const struct perfetto_session *session = perfetto_session(decoder);
    struct ftrace_writer *writer = writer_of(ftrace, session, packet->sequence);
    // That is Android 9's service, which stamps a packet with no sequence.
    writer->takes_whole_pages = packet->has_uid && !packet->sequence->id;
    VEC_EXTEND_TO(&writer->cpus, fields[BUNDLE_CPU].value);
    struct bundle bundle = {
        .reading = {packet, session, ftrace, writer, &writer->cpus.items[fields[BUNDLE_CPU].value],
                    (int32_t)fields[BUNDLE_CPU].value,
                    is_before_4_14(perfetto_summary(decoder)->kernel_release)},
        .earliest_ns = session->keeps_earlier_ftrace ? 0 : session->started_ns,
        .rest = packet->body,
    };
    if (choose_clock(&bundle, fields))
        read_events(&bundle, fields);
    else
        perfetto_count(decoder, &unknown_clock, 1);
}
