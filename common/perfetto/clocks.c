#include "common/perfetto/clocks.h"

enum {
    SNAPSHOT_CLOCK = 1,
    SNAPSHOT_PRIMARY = 2,

    CLOCK_ID = 1,
    CLOCK_VALUE = 2,
    CLOCK_IS_INCREMENTAL = 3,
    CLOCK_UNIT_NS = 4,

    // Each sequence has its own clocks of these ids.
    FIRST_SCOPED_CLOCK = 64,
    LAST_SCOPED_CLOCK = 127,

    MAX_SNAPSHOT_CLOCKS = 32,
    MAX_WAITING_SNAPSHOTS = 64,
    // Of each clock in a live session, where each flush adds one.
    RECENT_ANCHORS = 256,
};

struct anchor {
    uint64_t own_ns, trace_ns;
};

struct clock {
    VEC(struct anchor) anchors; // in order
    uint64_t unit_ns;
    uint64_t latest_ns; // to which an incremental clock's next value is added
    bool is_incremental;
};

struct snapshot {
    struct {
        struct clock *clock;
        uint64_t ns;
    } readings[MAX_SNAPSHOT_CLOCKS];
    size_t count;
};

struct clocks {
    struct map by_id;
    struct clock *of_trace;       // NULL until a snapshot or a time settles it
    VEC(struct snapshot) waiting; // for a later one to relate any of their clocks to the trace's
};

static void release(void *state)
{
    struct clocks *clocks = state;
    MAP_EACH (struct clock, clock, &clocks->by_id)
        VEC_FREE(&clock->anchors);
    map_free_with_values(&clocks->by_id);
    VEC_FREE(&clocks->waiting);
}

static const struct perfetto_state_kind clocks_kind = {sizeof(struct clocks), .release = release};

static bool is_scoped(uint32_t id)
{
    return id >= FIRST_SCOPED_CLOCK && id <= LAST_SCOPED_CLOCK;
}

static struct clock *clock_of(struct clocks *clocks, const struct perfetto_packet *packet, uint32_t id)
{
    uint64_t key = map_pair(is_scoped(id) ? packet->sequence->id : 0, id);
    struct clock *clock = (struct clock *)map_get(&clocks->by_id, key);
    if (!clock)
        map_put(&clocks->by_id, key, (uintptr_t)(clock = NEW_WITH(struct clock, .unit_ns = 1)));
    return clock;
}

// By the latest snapshot before that time, or else the first.
static bool to_trace(const struct clocks *clocks, const struct clock *clock, uint64_t own_ns,
                     uint64_t *trace_ns)
{
    *trace_ns = own_ns;
    if (clock == clocks->of_trace || !clock->anchors.count)
        return clock == clocks->of_trace;
    size_t low = 0, high = clock->anchors.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (clock->anchors.items[middle].own_ns <= own_ns)
            low = middle;
        else
            high = middle;
    }
    *trace_ns = own_ns - clock->anchors.items[low].own_ns + clock->anchors.items[low].trace_ns;
    return true;
}

static bool anchor_snapshot(struct clocks *clocks, const struct snapshot *snapshot)
{
    uint64_t trace_ns = 0;
    bool is_related = false;
    for (size_t i = 0; i < snapshot->count; i++)
        if (!is_related || snapshot->readings[i].clock == clocks->of_trace)
            is_related = to_trace(clocks, snapshot->readings[i].clock, snapshot->readings[i].ns, &trace_ns);
    for (size_t i = 0; is_related && i < snapshot->count; i++) {
        struct clock *clock = snapshot->readings[i].clock;
        struct anchor anchor = {snapshot->readings[i].ns, trace_ns};
        // A clock that was set back, or a new writer's, reads from here on as this snapshot says.
        while (clock->anchors.count && clock->anchors.items[clock->anchors.count - 1].own_ns >= anchor.own_ns)
            clock->anchors.count--;
        VEC_PUSH(&clock->anchors, anchor);
    }
    return is_related;
}

static void anchor_waiting(struct clocks *clocks)
{
    for (size_t before = 0; before != clocks->waiting.count;) {
        before = clocks->waiting.count;
        clocks->waiting.count = 0;
        for (size_t i = 0; i < before; i++)
            if (!anchor_snapshot(clocks, &clocks->waiting.items[i]))
                clocks->waiting.items[clocks->waiting.count++] = clocks->waiting.items[i];
    }
}

void perfetto_read_clock_snapshot(const struct perfetto_packet *packet)
{
    struct clocks *clocks = perfetto_state(packet->decoder, &clocks_kind);
    struct snapshot snapshot = {0};
    uint32_t primary = wire_find(packet->body, SNAPSHOT_PRIMARY).value, first_global = 0;
    WIRE_EACH (field, packet->body) {
        struct wire_field fields[CLOCK_UNIT_NS + 1];
        if (field.number != SNAPSHOT_CLOCK || snapshot.count == MAX_SNAPSHOT_CLOCKS ||
            !WIRE_SPLIT(field.bytes, fields))
            continue;
        uint32_t id = fields[CLOCK_ID].value;
        struct clock *clock = clock_of(clocks, packet, id);
        clock->unit_ns = MAX(fields[CLOCK_UNIT_NS].value, 1);
        clock->is_incremental = fields[CLOCK_IS_INCREMENTAL].value;
        clock->latest_ns = fields[CLOCK_VALUE].value * clock->unit_ns;
        snapshot.readings[snapshot.count].clock = clock;
        snapshot.readings[snapshot.count++].ns = clock->latest_ns;
        if (id == PERFETTO_CLOCK_BOOTTIME || (!first_global && !is_scoped(id)))
            first_global = id;
    }
    if (!clocks->of_trace && (primary || first_global))
        clocks->of_trace = clock_of(clocks, packet, primary ? primary : first_global);
    if (anchor_snapshot(clocks, &snapshot))
        anchor_waiting(clocks);
    else if (clocks->waiting.count < MAX_WAITING_SNAPSHOTS)
        VEC_PUSH(&clocks->waiting, snapshot);
}

void perfetto_clocks_forget_old(struct perfetto_decoder *decoder)
{
    struct clocks *clocks = perfetto_state(decoder, &clocks_kind);
    MAP_EACH (struct clock, clock, &clocks->by_id) {
        if (clock->anchors.count <= RECENT_ANCHORS)
            continue;
        memmove(clock->anchors.items, clock->anchors.items + clock->anchors.count - RECENT_ANCHORS,
                RECENT_ANCHORS * sizeof *clock->anchors.items);
        clock->anchors.count = RECENT_ANCHORS;
    }
}

bool perfetto_clock_convert(const struct perfetto_packet *packet, uint32_t id, uint64_t value,
                            uint64_t *time_ns)
{
    struct clocks *clocks = perfetto_state(packet->decoder, &clocks_kind);
    struct clock *clock = clock_of(clocks, packet, id ? id : PERFETTO_CLOCK_BOOTTIME);
    if (!clocks->of_trace && !is_scoped(id)) {
        clocks->of_trace = clock;
        anchor_waiting(clocks);
    }
    uint64_t own_ns = value * clock->unit_ns;
    if (clock->is_incremental)
        own_ns = clock->latest_ns += own_ns;
    // A writer that knows of one clock alone names none.
    return (to_trace(clocks, clock, own_ns, time_ns) || !id) && *time_ns <= TRACE_MAX_NS;
}

bool perfetto_is_trace_clock(const struct perfetto_packet *packet, uint32_t id)
{
    uint64_t time_ns;
    perfetto_clock_convert(packet, id, 0, &time_ns); // which settles the trace's clock
    struct clocks *clocks = perfetto_state(packet->decoder, &clocks_kind);
    return clock_of(clocks, packet, id) == clocks->of_trace;
}

bool perfetto_time(const struct perfetto_packet *packet, uint32_t clock, uint64_t value, uint64_t *time_ns)
{
    static const struct perfetto_problem unknown_clock = {
        "event", "had to be left out, for a time that no snapshot relates to the trace's clock", true};
    bool is_known = perfetto_clock_convert(packet, clock, value, time_ns);
    perfetto_count(packet->decoder, &unknown_clock, !is_known);
    return is_known;
}
