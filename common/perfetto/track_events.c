// Slices, instants and counters from Perfetto's SDK, and so from androidx.tracing.perfetto and Compose. Those
// of a thread's own track are the thread's slices, and those of any other track are async.
#include <math.h>
#include <stdio.h>

#include "common/perfetto/clocks.h"
#include "common/perfetto/tracks.h"

enum {
    EVENT_DELTA_US = 1,
    EVENT_LEGACY = 6,
    EVENT_TYPE = 9,
    EVENT_NAME_IID = 10,
    EVENT_TRACK = 11,
    EVENT_EXTRA_VALUE = 12,
    EVENT_TIME_US = 16,
    EVENT_NAME = 23,
    EVENT_VALUE = 30,
    EVENT_EXTRA_TRACK = 31,
    EVENT_REAL_VALUE = 44,

    LEGACY_NAME_IID = 1,
    LEGACY_PHASE = 2,
    LEGACY_DURATION_US = 3,
    LEGACY_ID = 6,
    LEGACY_LOCAL_ID = 10,
    LEGACY_GLOBAL_ID = 11,
    LEGACY_PID = 18,
    LEGACY_TID = 19,

    DEFAULTS_OF_EVENTS = 11,
    INTERNED_NAMES = 2,
    MAX_EXTRA_COUNTERS = 8,
};

enum event_type {
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_INSTANT = 3,
    TYPE_COUNTER = 4,
};

struct track_event {
    uint64_t time_ns;
    enum event_type type;
    struct perfetto_track track;
    bool needs_descriptor; // only the track's uuid is known
    bool after_loss;
    const char *name;
    int64_t value;
    double real_value; // added to it
};

// It outlasts the clearing of its sequence.
struct event_writer {
    uint64_t losses, latest_ns;
    struct map
        open; // for each track that it has begun a slice on since its last loss, that event without a name
};

struct track_events {
    struct map writers;                  // by sequence
    VEC(struct track_event) undescribed; // each owns its name
};

static void emit_counter(struct perfetto_decoder *decoder, const struct track_event *from,
                         struct trace_event event)
{
    static const struct perfetto_problem rounded = {"counter value", "had to be rounded to a whole number",
                                                    false};
    const struct perfetto_track *track = &from->track;
    if (track->counts_thread_cost)
        return;
    double real = from->real_value * (double)track->multiplier;
    real = fabs(real) < 0x1p62 ? real : real < 0 ? -0x1p62 : 0x1p62;
    int64_t whole = (int64_t)(real + (real < 0 ? -0.5 : 0.5));
    perfetto_count(decoder, &rounded, (double)whole != real);
    // A profile's counters are a process's, so those of its threads need different names.
    char name[PERFETTO_MAX_TEXT_BYTES + 32];
    int length = snprintf(name, sizeof name, "%s", *track->name ? track->name : from->name);
    if (track->tid)
        snprintf(name + length, sizeof name - length, " (thread %u)", track->tid);
    event.kind = TRACE_KIND(COUNTER);
    event.marker.number = (uint64_t)from->value * track->multiplier + whole;
    event.name = name;
    perfetto_emit(decoder, &event);
}

static void emit(struct perfetto_decoder *decoder, const struct track_event *from)
{
    const struct perfetto_track *track = &from->track;
    struct trace_event event = {
        from->time_ns, .cpu = TRACE_NO_CPU, .tid = track->tid,
        .marker = {track->pid, .is_track_event = true, .after_loss = from->after_loss}, .name = from->name};
    if (from->type == TYPE_COUNTER) {
        emit_counter(decoder, from, event);
        return;
    }
    event.track = track->is_thread ? NULL : track->name;
    if (from->type == TYPE_INSTANT) {
        event.tid = track->tid ? track->tid : track->pid;
        event.kind = event.tid ? TRACE_KIND(INSTANT) : TRACE_KIND(MARK);
    } else if (track->is_thread) {
        event.kind = from->type == TYPE_BEGIN ? TRACE_KIND(SLICE_BEGIN) : TRACE_KIND(SLICE_END);
    } else {
        event.kind = from->type == TYPE_BEGIN ? TRACE_KIND(ASYNC_BEGIN) : TRACE_KIND(ASYNC_END);
        event.marker.number = track->uuid;
    }
    perfetto_emit(decoder, &event);
}

static void finish(struct perfetto_decoder *decoder, void *state)
{
    static const struct perfetto_problem homeless = {
        "track event", "had a track that the trace does not describe, and so no thread or process", false};
    struct track_events *events = state;
    VEC_EACH (event, &events->undescribed) {
        perfetto_count(decoder, &homeless, !perfetto_find_track(decoder, event->track.uuid, &event->track));
        emit(decoder, event);
    }
}

static void release(void *state)
{
    struct track_events *events = state;
    MAP_EACH (struct event_writer, writer, &events->writers)
        map_free_with_values(&writer->open);
    map_free_with_values(&events->writers);
    VEC_EACH (event, &events->undescribed)
        free((char *)event->name);
    VEC_FREE(&events->undescribed);
}

static const struct perfetto_state_kind events_kind = {sizeof(struct track_events), finish, release};

// A track's descriptor may come after its events, from another writer.
static void emit_or_hold(struct perfetto_decoder *decoder, struct track_event event)
{
    if (!event.needs_descriptor || perfetto_find_track(decoder, event.track.uuid, &event.track)) {
        emit(decoder, &event);
        return;
    }
    struct track_events *events = perfetto_state(decoder, &events_kind);
    event.name = xstrdup(event.name);
    VEC_PUSH(&events->undescribed, event);
}

// Ends may be among the packets that a writer lost, so all that it had open is cut where it was last heard
// of.
static struct event_writer *writer_of(const struct perfetto_packet *packet)
{
    struct track_events *events = perfetto_state(packet->decoder, &events_kind);
    struct event_writer *writer = (struct event_writer *)map_get(&events->writers, packet->sequence->id);
    if (!writer)
        map_put(&events->writers, packet->sequence->id, (uintptr_t)(writer = NEW(struct event_writer)));
    if (writer->losses != packet->sequence->losses) {
        MAP_EACH (struct track_event, begun, &writer->open)
            emit_or_hold(packet->decoder,
                         (struct track_event){writer->latest_ns, TYPE_END, begun->track,
                                              begun->needs_descriptor, .after_loss = true, .name = ""});
        map_free_with_values(&writer->open);
        writer->losses = packet->sequence->losses;
    }
    return writer;
}

static void take(const struct perfetto_packet *packet, struct track_event event)
{
    struct event_writer *writer = writer_of(packet);
    writer->latest_ns = MAX(writer->latest_ns, event.time_ns);
    if (event.type == TYPE_BEGIN && !map_get(&writer->open, event.track.uuid))
        map_put(&writer->open, event.track.uuid,
                (uintptr_t)NEW_WITH(struct track_event, .track = event.track,
                                    .needs_descriptor = event.needs_descriptor));
    emit_or_hold(packet->decoder, event);
}

static void release_totals(void *totals)
{
    map_free_with_values(totals);
}

static void take_counter(const struct perfetto_packet *packet, struct track_event event)
{
    static const struct perfetto_state_kind totals_kind = {sizeof(struct map), .release = release_totals};
    struct perfetto_track track;
    perfetto_find_track(packet->decoder, event.track.uuid, &track);
    if (track.is_incremental && !track.counts_thread_cost) {
        struct map *totals = perfetto_sequence_state(packet->sequence, &totals_kind);
        struct track_event *total = (struct track_event *)map_get(totals, track.uuid);
        if (!total)
            map_put(totals, track.uuid, (uintptr_t)(total = NEW(struct track_event)));
        event.value = total->value = (uint64_t)total->value + event.value;
        event.real_value = total->real_value += event.real_value;
    }
    take(packet, event);
}

static size_t read_numbers(struct bytes message, uint32_t number, uint64_t numbers[MAX_EXTRA_COUNTERS])
{
    size_t count = 0;
    WIRE_EACH (field, message)
        while (field.number == number && count < MAX_EXTRA_COUNTERS &&
               wire_next_number(&field, &numbers[count]))
            count++;
    return count;
}

static void take_extra_counters(const struct perfetto_packet *packet, struct bytes defaults, uint64_t time_ns)
{
    uint64_t tracks[MAX_EXTRA_COUNTERS], values[MAX_EXTRA_COUNTERS];
    size_t count = read_numbers(packet->body, EVENT_EXTRA_TRACK, tracks);
    count = count ? count : read_numbers(defaults, EVENT_EXTRA_TRACK, tracks);
    for (size_t i = 0, given = read_numbers(packet->body, EVENT_EXTRA_VALUE, values); i < MIN(count, given);
         i++)
        take_counter(packet,
                     (struct track_event){
                         time_ns, TYPE_COUNTER, {.uuid = tracks[i]}, true, .name = "", .value = values[i]});
}

// Older writers have no uuids, so one is made that no writer is likely to choose.
static struct perfetto_track legacy_track(uint32_t pid, uint32_t tid, uint64_t id, bool is_thread)
{
    return (struct perfetto_track){
        ~(map_pair(pid, tid) * 0x9e3779b97f4a7c15U + id), "", pid, tid, is_thread, .multiplier = 1};
}

// The phases are those of Chrome's JSON traces.
static void take_legacy(const struct perfetto_packet *packet, struct track_event event,
                        const struct wire_field *legacy)
{
    static const struct perfetto_problem unread = {"counter value",
                                                   "in the legacy form of track events went unread", false};
    char phase = (char)legacy[LEGACY_PHASE].value;
    perfetto_count(packet->decoder, &unread, phase == 'C');
    if (!phase || !strchr("BXbSEeFiIRn", phase))
        return;
    event.type = strchr("BXbS", phase) ? TYPE_BEGIN : strchr("EeF", phase) ? TYPE_END : TYPE_INSTANT;
    if (strchr("bSeF", phase)) {
        struct perfetto_track own = event.track;
        if (event.needs_descriptor)
            perfetto_find_track(packet->decoder, own.uuid, &own);
        uint64_t id =
            legacy[LEGACY_ID].value | legacy[LEGACY_LOCAL_ID].value | legacy[LEGACY_GLOBAL_ID].value;
        // Only a local id is its process's alone.
        event.track = legacy_track(legacy[LEGACY_LOCAL_ID].number ? own.pid : 0, 0, id, false);
        event.track.pid = own.pid;
        event.needs_descriptor = false;
    }
    take(packet, event);
    if (phase == 'X' && (int64_t)legacy[LEGACY_DURATION_US].value >= 0) {
        event.type = TYPE_END;
        event.time_ns += legacy[LEGACY_DURATION_US].value * 1000;
        take(packet, event);
    }
}

static bool read_time(const struct perfetto_packet *packet, const struct wire_field *fields,
                      uint64_t *time_ns)
{
    uint64_t time_us = fields[EVENT_TIME_US].value;
    *time_ns = packet->time_ns;
    if (fields[EVENT_DELTA_US].number)
        time_us = perfetto_legacy_thread(packet->sequence)->time_us += fields[EVENT_DELTA_US].value;
    else if (!fields[EVENT_TIME_US].number)
        return packet->has_time;
    // The traces of such writers may have no other clock.
    if (!perfetto_clock_convert(packet, PERFETTO_CLOCK_MONOTONIC, time_us * 1000, time_ns))
        *time_ns = time_us * 1000;
    return true;
}

static void choose_track(const struct perfetto_packet *packet, struct wire_field uuid,
                         const struct wire_field *legacy, struct track_event *event)
{
    struct perfetto_legacy_thread thread = *perfetto_legacy_thread(packet->sequence);
    bool overrides = legacy[LEGACY_PID].number || legacy[LEGACY_TID].number;
    event->track.uuid = uuid.value;
    event->needs_descriptor = !overrides && (uuid.number || !thread.tid);
    if (event->needs_descriptor)
        return;
    if (uuid.number && perfetto_find_track(packet->decoder, uuid.value, &event->track))
        thread.pid = event->track.pid;
    uint32_t pid = legacy[LEGACY_PID].number ? legacy[LEGACY_PID].value : thread.pid;
    int32_t tid = (int32_t)(overrides ? legacy[LEGACY_TID].value : thread.tid);
    event->track = legacy_track(pid, MAX(tid, 0), 0, tid > 0);
}

void perfetto_read_track_event(const struct perfetto_packet *packet)
{
    static const struct perfetto_problem nameless = {"track event", "had a name that the trace has lost",
                                                     true};
    struct wire_field fields[EVENT_REAL_VALUE + 1], legacy[LEGACY_TID + 1];
    struct track_event event = {0};
    if (!WIRE_SPLIT(packet->body, fields) || !read_time(packet, fields, &event.time_ns)) {
        perfetto_count_damage(packet->decoder);
        return;
    }
    WIRE_SPLIT(fields[EVENT_LEGACY].bytes, legacy);
    struct bytes defaults = wire_find(packet->sequence->defaults, DEFAULTS_OF_EVENTS).bytes;
    choose_track(packet, fields[EVENT_TRACK].number ? fields[EVENT_TRACK] : wire_find(defaults, EVENT_TRACK),
                 legacy, &event);

    char name[PERFETTO_MAX_TEXT_BYTES + 1];
    uint64_t iid =
        fields[EVENT_NAME_IID].value ? fields[EVENT_NAME_IID].value : legacy[LEGACY_NAME_IID].value;
    const struct perfetto_interned *interned =
        iid ? perfetto_interned(packet->sequence, INTERNED_NAMES, iid) : NULL;
    perfetto_count(packet->decoder, &nameless, iid && !interned);
    event.name = interned ? interned->text
                 : iid    ? "[unknown]"
                          : wire_text(fields[EVENT_NAME].bytes, name, sizeof name);

    uint64_t type = fields[EVENT_TYPE].value;
    event.type = type <= TYPE_COUNTER ? type : 0;
    event.value = fields[EVENT_VALUE].value;
    event.real_value = wire_double(fields[EVENT_REAL_VALUE]);
    if (event.type == TYPE_COUNTER)
        take_counter(packet, event);
    else if (event.type)
        take(packet, event);
    else
        take_legacy(packet, event, legacy);
    if (fields[EVENT_EXTRA_VALUE].number)
        take_extra_counters(packet, defaults, event.time_ns);
}
