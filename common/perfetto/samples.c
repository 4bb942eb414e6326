#include "common/perfetto/samples.h"

#include <stdio.h>

#include "common/perf_data/event.h"

enum {
    SAMPLE_CPU = 1,
    SAMPLE_PID = 2,
    SAMPLE_TID = 3,
    SAMPLE_CALLSTACK = 4,
    SAMPLE_COUNT = 6,
    SAMPLE_FOLLOWER = 7,
    SAMPLE_UNWIND_ERROR = 16,
    SAMPLE_RECORDS_LOST = 17,
    SAMPLE_SKIP_REASON = 18,
    SAMPLE_PRODUCER_EVENT = 19,
    PRODUCER_STOP_REASON = 1,

    UNWIND_NO_ERROR = 1,
    UNWIND_TOO_MANY_FRAMES = 6,
    SKIP_QUEUE_FULL = 3,
    SKIP_NOT_IN_SCOPE = 4,

    DEFAULTS_OF_SAMPLES = 12,
    DEFAULTS_TIMEBASE = 1,
    DEFAULTS_SHARD_COUNT = 2,

    TIMEBASE_PERIOD = 1,
    TIMEBASE_FREQUENCY = 2,
    TIMEBASE_TRACEPOINT = 3,
    TIMEBASE_COUNTER = 4,
    TIMEBASE_RAW = 5,
    TIMEBASE_NAME = 10,
    TIMEBASE_MODIFIER = 12,
    TRACEPOINT_NAME = 1,
    RAW_TYPE = 1,
    RAW_CONFIG = 2,
    MODIFIER_USER = 1,
    MODIFIER_KERNEL = 2,

    // Perfetto's counters are in the kernel's order, but for task-clock and page-faults.
    COUNTER_PAGE_FAULTS = 2,
    COUNTER_TASK_CLOCK = 3,
    FIRST_HARDWARE_COUNTER = 10,
    COUNTER_DUMMY = 20,
};

static struct perf_data_attributes attributes_of(const struct wire_field *timebase)
{
    uint64_t counter = timebase[TIMEBASE_COUNTER].value;
    // With no event, traced_perf samples cpu-clock.
    struct perf_data_attributes attributes = {.type = EVENT_TYPE_SOFTWARE, .sample_type = FIELD_PERIOD};
    if (timebase[TIMEBASE_TRACEPOINT].number) {
        attributes.type = EVENT_TYPE_TRACEPOINT;
    } else if (timebase[TIMEBASE_RAW].number) {
        attributes.type = wire_find(timebase[TIMEBASE_RAW].bytes, RAW_TYPE).value;
        attributes.config = wire_find(timebase[TIMEBASE_RAW].bytes, RAW_CONFIG).value;
    } else if (counter == COUNTER_DUMMY) {
        attributes.config = SOFTWARE_DUMMY;
    } else if (counter >= FIRST_HARDWARE_COUNTER) {
        attributes.type = EVENT_TYPE_HARDWARE;
        attributes.config = counter - FIRST_HARDWARE_COUNTER;
    } else if (counter) {
        attributes.config = counter == COUNTER_PAGE_FAULTS  ? 2
                            : counter == COUNTER_TASK_CLOCK ? 1
                                                            : counter - 1;
    }
    return attributes;
}

static uint64_t excluded_by(struct bytes timebase)
{
    bool has_any = false, counts_user = false, counts_kernel = false;
    WIRE_EACH (field, timebase) {
        for (uint64_t modifier; field.number == TIMEBASE_MODIFIER && wire_next_number(&field, &modifier);
             has_any = true) {
            counts_user |= modifier == MODIFIER_USER;
            counts_kernel |= modifier == MODIFIER_KERNEL;
        }
    }
    return has_any
               ? (counts_user ? 0 : ATTRIBUTE_EXCLUDE_USER) | (counts_kernel ? 0 : ATTRIBUTE_EXCLUDE_KERNEL)
               : 0;
}

static void read_timebase(const struct perfetto_packet *packet, struct perfetto_timebase *timebase)
{
    static const struct perfetto_problem sharded = {
        "sampling configuration", "chose only a random share of the processes, by process_shard_count",
        false};
    struct bytes defaults = wire_find(packet->sequence->defaults, DEFAULTS_OF_SAMPLES).bytes;
    struct bytes message = wire_find(defaults, DEFAULTS_TIMEBASE).bytes;
    perfetto_count(packet->decoder, &sharded, wire_find(defaults, DEFAULTS_SHARD_COUNT).value > 1);
    struct wire_field fields[TIMEBASE_NAME + 1];
    WIRE_SPLIT(message, fields);

    struct perf_data_event event = {.attributes = attributes_of(fields)};
    event.attributes.flags = excluded_by(message);
    struct bytes name = fields[TIMEBASE_NAME].bytes.left
                            ? fields[TIMEBASE_NAME].bytes
                            : wire_find(fields[TIMEBASE_TRACEPOINT].bytes, TRACEPOINT_NAME).bytes;
    if (name.left)
        event.name = xstrdup(wire_text(name, timebase->name, sizeof timebase->name));
    if (name.left && !fields[TIMEBASE_COUNTER].number && !fields[TIMEBASE_RAW].number &&
        !fields[TIMEBASE_TRACEPOINT].number)
        perf_data_event_identify(event.name, &event.attributes);
    perf_data_event_finish(&event);
    snprintf(timebase->name, sizeof timebase->name, "%s", event.name);
    free(event.name);
    timebase->unit = event.unit;
    timebase->period = fields[TIMEBASE_PERIOD].value;
    timebase->frequency = timebase->period ? 0 : fields[TIMEBASE_FREQUENCY].value;
    timebase->counts_kernel = !(event.attributes.flags & ATTRIBUTE_EXCLUDE_KERNEL);
}

static enum perfetto_sample_fate fate_of(const struct wire_field *fields)
{
    uint64_t reason = fields[SAMPLE_SKIP_REASON].value;
    return fields[SAMPLE_RECORDS_LOST].number   ? SAMPLE_RING_FULL
           : !fields[SAMPLE_SKIP_REASON].number ? SAMPLE_TAKEN
           : reason == SKIP_NOT_IN_SCOPE        ? SAMPLE_OF_OTHER_PROCESS
           : reason == SKIP_QUEUE_FULL          ? SAMPLE_QUEUE_FULL
                                                : SAMPLE_PROCESS_UNREAD;
}

// NULL if there is none.
static const struct perfetto_problem *objection_to(const struct perfetto_packet *packet,
                                                   const struct wire_field *fields,
                                                   const struct perfetto_sample *sample)
{
    static const struct perfetto_problem
        stackless = {"sample", "had to be left out, for a stack that the trace has lost", true},
        timeless = {"sample", "had to be left out, for having no time", true},
        polled = {"reading", "of a CPU's performance counters went unread", false};
    if (sample->fate != SAMPLE_TAKEN)
        return NULL;
    if (!packet->has_time)
        return &timeless;
    if (!fields[SAMPLE_TID].number)
        return &polled;
    return fields[SAMPLE_CALLSTACK].value && !sample->callstack ? &stackless : NULL;
}

void perfetto_read_sample(const struct perfetto_packet *packet)
{
    static const struct perfetto_problem stopped = {"sampler",
                                                    "stopped early, having reached its max_daemon_memory_kb",
                                                    true},
                                         followers = {"sample",
                                                      "had counts of follower events, which are not shown",
                                                      false};
    static const struct perfetto_state_kind timebase_kind = {.size = sizeof(struct perfetto_timebase)};
    struct wire_field fields[SAMPLE_PRODUCER_EVENT + 1];
    if (!WIRE_SPLIT(packet->body, fields)) {
        perfetto_count_damage(packet->decoder);
        return;
    }
    if (fields[SAMPLE_PRODUCER_EVENT].number) {
        perfetto_count(packet->decoder, &stopped,
                       wire_find(fields[SAMPLE_PRODUCER_EVENT].bytes, PRODUCER_STOP_REASON).value != 0);
        return;
    }
    struct perfetto_timebase *timebase = perfetto_sequence_state(packet->sequence, &timebase_kind);
    if (!timebase->unit)
        read_timebase(packet, timebase);
    const struct perfetto_sample sample = {
        .time_ns = packet->has_time ? packet->time_ns : perfetto_summary(packet->decoder)->end_ns,
        .fate = fate_of(fields),
        .pid = fields[SAMPLE_PID].value,
        .tid = fields[SAMPLE_TID].value,
        .cpu = fields[SAMPLE_CPU].value,
        .count = fields[SAMPLE_COUNT].value,
        .lost = fields[SAMPLE_RECORDS_LOST].value,
        .unwinding_failed =
            fields[SAMPLE_UNWIND_ERROR].number && fields[SAMPLE_UNWIND_ERROR].value != UNWIND_NO_ERROR,
        .is_too_deep = fields[SAMPLE_UNWIND_ERROR].value == UNWIND_TOO_MANY_FRAMES,
        .timebase = timebase,
        .sequence = packet->sequence,
        .callstack =
            fields[SAMPLE_CALLSTACK].number
                ? perfetto_interned(packet->sequence, INTERNED_CALLSTACKS, fields[SAMPLE_CALLSTACK].value)
                : NULL,
    };
    const struct perfetto_problem *objection = objection_to(packet, fields, &sample);
    perfetto_count(packet->decoder, &followers, !objection && fields[SAMPLE_FOLLOWER].number);
    if (objection)
        perfetto_count(packet->decoder, objection, 1);
    else
        perfetto_emit_sample(packet->decoder, sample.time_ns, &sample);
}
