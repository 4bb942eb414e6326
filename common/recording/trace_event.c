#include "common/recording/trace_event.h"

#include "common/base/memory.h"

#define FROM(name) .source = SOURCE_BIT(SOURCE_##name)
#define BIT(field) \
    (1 << (offsetof(struct trace_event, field) - offsetof(struct trace_event, values)) / sizeof(int64_t))
#define POLL_BITS (BIT(poll.inferred) | BIT(poll.loop) | BIT(poll.stack_pointer) | BIT(poll.had_events))
#define CALL_BITS \
    (BIT(binder_send.id) | BIT(binder_send.to_pid) | BIT(binder_send.flags) | BIT(binder_send.code))

static const struct trace_kind_facts kinds[] = {
    [TRACE_KIND(THREAD)] = {.tells_of_session = true},
    [TRACE_KIND(GAP)] = {0},
    [TRACE_KIND(SWITCH)] = {FROM(SCHEDULER)},
    [TRACE_KIND(WAKE)] = {0},
    [TRACE_KIND(BLOCKED_REASON)] = {0},
    [TRACE_KIND(SWITCH_IN)] = {0},
    [TRACE_KIND(SWITCH_OUT)] = {0},
    [TRACE_KIND(POLL_ENTER)] = {FROM(LOOPER), .by_thread = true, .restated = POLL_BITS},
    [TRACE_KIND(POLL_EXIT)] = {FROM(LOOPER), .by_thread = true, .begins_span = true, .restated = POLL_BITS},
    [TRACE_KIND(BINDER_SEND)] = {FROM(BINDER), .by_thread = true, .begins_span = true, .restated = CALL_BITS},
    [TRACE_KIND(BINDER_RECEIVE)] = {FROM(BINDER), .by_thread = true, .restated = BIT(binder_receive.id)},
    [TRACE_KIND(BINDER_SIZE)] = {FROM(BINDER), .by_thread = true},
    [TRACE_KIND(BINDER_FAILURE)] = {FROM(BINDER), .by_thread = true},
    [TRACE_KIND(BINDER_LOCK_WAIT)] = {FROM(BINDER), .by_thread = true, .begins_span = true},
    [TRACE_KIND(BINDER_LOCK_TAKEN)] = {FROM(BINDER), .by_thread = true},
    [TRACE_KIND(CPU)] = {.tells_of_session = true},
    [TRACE_KIND(FREQUENCY)] = {FROM(CPUFREQ)},
    [TRACE_KIND(FREQUENCY_LIMITS)] = {FROM(CPUFREQ)},
    [TRACE_KIND(TEMPERATURE)] = {FROM(CPUFREQ)},
    [TRACE_KIND(SLICE_BEGIN)] = {FROM(MARKERS), .by_thread = true, .begins_span = true, .fires_trigger = true,
                                 .restated = BIT(marker.pid)},
    [TRACE_KIND(SLICE_END)] = {FROM(MARKERS), .by_thread = true},
    [TRACE_KIND(ASYNC_BEGIN)] = {FROM(MARKERS), .begins_span = true, .fires_trigger = true},
    [TRACE_KIND(ASYNC_END)] = {FROM(MARKERS)},
    [TRACE_KIND(INSTANT)] = {FROM(MARKERS), .by_thread = true, .begins_span = true, .fires_trigger = true},
    [TRACE_KIND(COUNTER)] = {FROM(MARKERS)},
    [TRACE_KIND(MARK)] = {0},
    [TRACE_KIND(RESOURCE)] = {FROM(RESOURCES), .tells_of_session = true},
    [TRACE_KIND(LAUNCH)] = {0},
    [TRACE_KIND(COUNTED_EVENT)] = {0},
    [TRACE_KIND(COUNT)] = {0},
    [TRACE_KIND(READING)] = {0},
    [TRACE_KIND(STILL_OPEN)] = {0},
    [TRACE_KIND(ENDED)] = {0},
    [TRACE_KIND(IDLE)] = {0},
    [TRACE_KIND(EXPECTED_FRAME)] = {FROM(FRAMES), .begins_span = true},
    [TRACE_KIND(ACTUAL_FRAME)] = {FROM(FRAMES), .begins_span = true},
    [TRACE_KIND(FREE)] = {FROM(HEAP)},
    [TRACE_KIND(KILLED_FOR_MEMORY)] = {.tells_of_session = true},
};

static const struct trace_resource_facts resources[RESOURCE_COUNT] = {
    [RESOURCE(RESIDENT_BYTES)] = {.name = "resident_bytes"},
    [RESOURCE(ANONYMOUS_BYTES)] = {.name = "anonymous_bytes"},
    [RESOURCE(SWAP_BYTES)] = {.name = "swap_bytes"},
    [RESOURCE(MINOR_FAULTS)] = {"minor_faults", .is_count = true},
    [RESOURCE(MAJOR_FAULTS)] = {"major_faults", .is_count = true},
    [RESOURCE(READ_BYTES)] = {"read_bytes", .is_count = true},
    [RESOURCE(WRITTEN_BYTES)] = {"written_bytes", .is_count = true},
    [RESOURCE(VOLUNTARY_SWITCHES)] = {"voluntary_switches", .of_thread = true, .is_count = true},
    [RESOURCE(INVOLUNTARY_SWITCHES)] = {"involuntary_switches", .of_thread = true, .is_count = true},
    [RESOURCE(PRIORITY)] = {"priority", .of_thread = true},
    [RESOURCE(FILE_BYTES)] = {.name = "file_bytes"},
    [RESOURCE(SHARED_BYTES)] = {.name = "shared_bytes"},
    [RESOURCE(DMA_BUFFER_BYTES)] = {.name = "dma_buffer_bytes"},
    [RESOURCE(GPU_BYTES)] = {.name = "gpu_bytes"},
};

const struct trace_kind_facts *trace_kind_facts(uint64_t kind)
{
    return kind < COUNT_OF(kinds) ? &kinds[kind] : NULL;
}

const struct trace_resource_facts *trace_resource_facts(uint64_t resource)
{
    return resource < COUNT_OF(resources) ? &resources[resource] : NULL;
}

struct trace_event trace_restate(const struct trace_event *begun, uint64_t now_ns)
{
    struct trace_event event = {now_ns,
                                TRACE_KIND(STILL_OPEN),
                                TRACE_NO_CPU,
                                begun->tid,
                                .still_open = {.kind = begun->kind, .began_ns = begun->time_ns},
                                .name = begun->name};
    for (size_t i = 0, next = 0; i < TRACE_MAX_VALUES; i++)
        if (kinds[begun->kind].restated >> i & 1)
            event.still_open.restated[next++] = begun->values[i];
    return event;
}

bool trace_reopen(const struct trace_event *still_open, struct trace_event *begun)
{
    const struct trace_kind_facts *facts = trace_kind_facts(still_open->still_open.kind);
    if (!facts || !facts->restated)
        return false;
    *begun = (struct trace_event){still_open->time_ns, still_open->still_open.kind, TRACE_NO_CPU,
                                  still_open->tid, .name = still_open->name};
    for (size_t i = 0, next = 0; i < TRACE_MAX_VALUES; i++)
        if (facts->restated >> i & 1)
            begun->values[i] = still_open->still_open.restated[next++];
    return true;
}
