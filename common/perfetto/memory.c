// The kernel traces each part of a process's memory apart, under whichever thread changed it. So readings are
// held until they can be put in order of time, and every thread's process is known.
#include "common/perfetto/memory.h"

#include "common/perfetto/process_tree.h"

// The first four are in the kernel's order.
enum memory_part {
    PART_FILE,
    PART_ANONYMOUS,
    PART_SWAP,
    PART_SHARED,
    PART_RESIDENT,
    PART_DMA_BUFFERS,
    PART_COUNT,
};

enum {
    STATS_PROCESS = 1,
    PROCESS_PID = 1,
    PROCESS_FIELD_COUNT = 25,
};

static const uint8_t polled_fields[PART_COUNT] = {
    [PART_RESIDENT] = 3, [PART_ANONYMOUS] = 4, [PART_FILE] = 5,
    [PART_SHARED] = 6,   [PART_SWAP] = 7,      [PART_DMA_BUFFERS] = 24};

static const Perfd__Resource resources[PART_COUNT] = {
    [PART_FILE] = RESOURCE(FILE_BYTES),         [PART_ANONYMOUS] = RESOURCE(ANONYMOUS_BYTES),
    [PART_SWAP] = RESOURCE(SWAP_BYTES),         [PART_SHARED] = RESOURCE(SHARED_BYTES),
    [PART_RESIDENT] = RESOURCE(RESIDENT_BYTES), [PART_DMA_BUFFERS] = RESOURCE(DMA_BUFFER_BYTES)};

#define MAX_BYTES (UINT64_C(1) << 60)

struct reading {
    uint64_t time_ns, bytes;
    uint32_t place, tid, address_space;
    uint8_t part;
    bool is_polled, is_own; // the second if it is of the thread's own process
};

struct memory {
    VEC(struct reading) readings;
};

struct process_memory {
    uint64_t bytes[PART_COUNT];
    bool known[PART_COUNT];
};

struct memory_replay {
    struct perfetto_decoder *decoder;
    struct map processes; // by pid
    struct map owners;    // pids, by address space
};

static struct process_memory *memory_of(struct memory_replay *replay, uint32_t pid)
{
    struct process_memory *process = (struct process_memory *)map_get(&replay->processes, pid);
    if (!process)
        map_put(&replay->processes, pid, (uintptr_t)(process = NEW(struct process_memory)));
    return process;
}

// 0 if it is not known.
static uint32_t process_of(struct memory_replay *replay, const struct reading *reading)
{
    if (reading->is_polled)
        return reading->tid;
    if (reading->is_own) {
        uint32_t pid = perfetto_process_of(replay->decoder, reading->tid);
        if (pid)
            map_put(&replay->owners, reading->address_space, pid);
        else
            map_remove(&replay->owners, reading->address_space);
        return pid;
    }
    // Others only take pages away. Growth is a fork's filling of a new address space that has a dead one's
    // id.
    uint32_t owner = map_get(&replay->owners, reading->address_space);
    if (!owner || reading->part == PART_SWAP ||
        reading->bytes <= memory_of(replay, owner)->bytes[reading->part])
        return owner;
    if (memory_of(replay, owner)->known[reading->part])
        map_remove(&replay->owners, reading->address_space);
    return 0;
}

static void emit(const struct memory_replay *replay, uint64_t time_ns, uint32_t pid, Perfd__Resource which,
                 uint64_t bytes)
{
    perfetto_emit(replay->decoder, &(struct trace_event){time_ns, TRACE_KIND(RESOURCE), TRACE_NO_CPU, pid,
                                                         .resource = {which, .value = bytes}});
}

static void replay_reading(struct memory_replay *replay, const struct reading *reading)
{
    static const struct perfetto_problem unowned = {
        "reading",
        "of memory had to be left out, since no process tree has their threads; the data source "
        "linux.process_stats writes one",
        false};
    uint32_t pid = process_of(replay, reading);
    if (!pid) {
        perfetto_count(replay->decoder, &unowned, reading->is_own);
        return;
    }
    struct process_memory *process = memory_of(replay, pid);
    uint64_t *bytes = process->bytes;
    bytes[reading->part] = reading->bytes;
    process->known[reading->part] = true;
    emit(replay, reading->time_ns, pid, resources[reading->part], reading->bytes);
    if (!reading->is_polled && reading->part != PART_SWAP && process->known[PART_FILE] &&
        process->known[PART_ANONYMOUS])
        emit(replay, reading->time_ns, pid, RESOURCE(RESIDENT_BYTES),
             bytes[PART_FILE] + bytes[PART_ANONYMOUS] + bytes[PART_SHARED]);
}

static int compare_readings(const void *left, const void *right)
{
    const struct reading *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->place, b->place);
}

static void finish(struct perfetto_decoder *decoder, void *state)
{
    struct memory *memory = state;
    struct memory_replay replay = {.decoder = decoder};
    VEC_SORT(&memory->readings, compare_readings);
    VEC_EACH (reading, &memory->readings)
        replay_reading(&replay, reading);
    VEC_FREE(&memory->readings);
    map_free_with_values(&replay.processes);
    map_free(&replay.owners);
}

static void release(void *state)
{
    VEC_FREE(&((struct memory *)state)->readings);
}

static void hold(struct perfetto_decoder *decoder, struct reading reading)
{
    static const struct perfetto_state_kind kind = {sizeof(struct memory), finish, release};
    struct memory *memory = perfetto_state(decoder, &kind);
    reading.place = memory->readings.count;
    VEC_PUSH(&memory->readings, reading);
}

void perfetto_read_rss_stat(struct perfetto_decoder *decoder, uint64_t time_ns, uint32_t tid,
                            const struct wire_field *fields, bool is_throttled)
{
    uint64_t part = fields[is_throttled ? 2 : 1].value, bytes = fields[is_throttled ? 4 : 2].value;
    struct wire_field is_own = fields[is_throttled ? 1 : 3], address_space = fields[is_throttled ? 3 : 4];
    // Older kernels trace only a thread's own process. A size may be below 0 for a moment.
    if (part <= PART_SHARED && bytes < MAX_BYTES)
        hold(decoder, (struct reading){time_ns, bytes, .tid = tid, .address_space = address_space.value,
                                       .part = part, .is_own = is_own.value || !address_space.number});
}

void perfetto_read_process_stats(const struct perfetto_packet *packet)
{
    WIRE_EACH (field, packet->body) {
        struct wire_field fields[PROCESS_FIELD_COUNT];
        if (field.number != STATS_PROCESS || !packet->has_time || !WIRE_SPLIT(field.bytes, fields))
            continue;
        // What has not changed is left out.
        for (enum memory_part part = 0; part < PART_COUNT; part++)
            if (fields[polled_fields[part]].number && fields[polled_fields[part]].value < MAX_BYTES / 1024)
                hold(packet->decoder,
                     (struct reading){packet->time_ns, fields[polled_fields[part]].value * 1024,
                                      .tid = fields[PROCESS_PID].value, .part = part, .is_polled = true});
    }
}
