#include "common/perfetto/tracks.h"

#include "common/perfetto/process_tree.h"

enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    TRACK_STATIC_NAME = 10,
    TRACK_ATRACE_NAME = 13,

    PROCESS_PID = 1,
    PROCESS_ARGUMENT = 2,
    PROCESS_NAME = 6,

    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    THREAD_TIME_US = 6,

    COUNTER_BUILTIN = 1,
    COUNTER_MULTIPLIER = 4,
    COUNTER_IS_INCREMENTAL = 5,

    MAX_ANCESTORS = 16,
    NAME_ROOM = 256,
};

struct described_track {
    struct perfetto_track track;
    uint64_t parent;
    char name[];
};

static void release(void *tracks)
{
    map_free_with_values(tracks);
}

static const struct perfetto_state_kind tracks_kind = {sizeof(struct map), .release = release};

struct perfetto_legacy_thread *perfetto_legacy_thread(struct perfetto_sequence *sequence)
{
    static const struct perfetto_state_kind kind = {.size = sizeof(struct perfetto_legacy_thread)};
    return perfetto_sequence_state(sequence, &kind);
}

bool perfetto_find_track(struct perfetto_decoder *decoder, uint64_t uuid, struct perfetto_track *track)
{
    const struct map *tracks = perfetto_state(decoder, &tracks_kind);
    const struct described_track *next = (struct described_track *)map_get(tracks, uuid);
    *track = next ? next->track : (struct perfetto_track){uuid, "", .multiplier = 1};
    for (size_t i = 0; next && next->parent && !next->track.pid && i < MAX_ANCESTORS; i++)
        next = (struct described_track *)map_get(tracks, next->parent);
    if (next) {
        track->pid = next->track.pid;
        track->tid = next->track.tid;
    }
    return next || !uuid;
}

// Returns its pid.
static uint32_t read_process(const struct perfetto_packet *packet, struct bytes message)
{
    uint32_t pid = wire_find(message, PROCESS_PID).value;
    char name[NAME_ROOM];
    wire_text(wire_find(message, PROCESS_NAME).bytes, name, sizeof name);
    WIRE_EACH (field, message)
        if (field.number == PROCESS_ARGUMENT && !*name)
            wire_text(field.bytes, name, sizeof name);
    if (pid)
        perfetto_emit(packet->decoder,
                      &(struct trace_event){perfetto_description_time(packet), TRACE_KIND(THREAD),
                                            TRACE_NO_CPU, pid, .thread = {.pid = pid},
                                            .process_name = perfetto_process_name(name, false)});
    return pid;
}

static struct perfetto_legacy_thread read_thread(const struct perfetto_packet *packet, struct bytes message)
{
    struct wire_field fields[THREAD_TIME_US + 1];
    WIRE_SPLIT(message, fields);
    struct perfetto_legacy_thread thread = {fields[THREAD_PID].value, fields[THREAD_TID].value,
                                            fields[THREAD_TIME_US].value};
    if (thread.tid)
        perfetto_emit(packet->decoder,
                      &(struct trace_event){perfetto_description_time(packet), TRACE_KIND(THREAD),
                                            TRACE_NO_CPU, thread.tid, .thread = {.pid = thread.pid},
                                            .name = WIRE_TEXT(fields[THREAD_NAME].bytes, NAME_ROOM)});
    return thread;
}

void perfetto_read_process_descriptor(const struct perfetto_packet *packet)
{
    read_process(packet, packet->body);
}

void perfetto_read_thread_descriptor(const struct perfetto_packet *packet)
{
    *perfetto_legacy_thread(packet->sequence) = read_thread(packet, packet->body);
}

void perfetto_read_track_descriptor(const struct perfetto_packet *packet)
{
    struct wire_field fields[TRACK_ATRACE_NAME + 1], counter[COUNTER_IS_INCREMENTAL + 1];
    if (!WIRE_SPLIT(packet->body, fields)) {
        perfetto_count_damage(packet->decoder);
        return;
    }
    WIRE_SPLIT(fields[TRACK_COUNTER].bytes, counter);
    struct bytes name = fields[fields[TRACK_NAME].number          ? TRACK_NAME
                               : fields[TRACK_STATIC_NAME].number ? TRACK_STATIC_NAME
                                                                  : TRACK_ATRACE_NAME]
                            .bytes;
    size_t room = MIN(name.left, PERFETTO_MAX_TEXT_BYTES) + 1;
    struct described_track *described = xmalloc(sizeof *described + room);
    struct perfetto_track *track = &described->track;
    described->parent = fields[TRACK_PARENT].value;
    *track = (struct perfetto_track){
        .uuid = fields[TRACK_UUID].value,
        .name = wire_text(name, described->name, room),
        .is_incremental = counter[COUNTER_IS_INCREMENTAL].value,
        .counts_thread_cost = counter[COUNTER_BUILTIN].value,
        .multiplier = counter[COUNTER_MULTIPLIER].value ? counter[COUNTER_MULTIPLIER].value : 1,
    };
    if (fields[TRACK_PROCESS].number)
        track->pid = read_process(packet, fields[TRACK_PROCESS].bytes);
    if (fields[TRACK_THREAD].number) {
        struct perfetto_legacy_thread thread = read_thread(packet, fields[TRACK_THREAD].bytes);
        track->pid = thread.pid;
        track->tid = thread.tid;
        track->is_thread = thread.tid != 0;
    }
    struct map *tracks = perfetto_state(packet->decoder, &tracks_kind);
    free((void *)map_get(tracks, track->uuid));
    map_put(tracks, track->uuid, (uintptr_t)described);
}
