#include "common/perfetto/heap_profile.h"

#include "common/perfetto/clocks.h"
#include "common/perfetto/decoder_parts.h"
#include "common/perfetto/ftrace.h"
#include "common/perfetto/process_tree.h"

enum {
    PROFILE_STRING = 1,
    PROFILE_FRAME = 2,
    PROFILE_CALLSTACK = 3,
    PROFILE_MAPPING = 4,
    PROFILE_DUMP = 5,
    PROFILE_IS_CONTINUED = 6,
    PROFILE_INDEX = 7,

    DUMP_PID = 1,
    DUMP_ROW = 2,
    DUMP_WAS_REJECTED = 4,
    DUMP_IS_DISCONNECTED = 6,
    DUMP_OVERRAN = 7,
    DUMP_WAS_CORRUPTED = 8,
    DUMP_TIME = 9,
    DUMP_HIT_GUARDRAIL = 10,
    DUMP_HEAP = 11,
    DUMP_INTERVAL = 12,
    DUMP_CLIENT_ERROR = 14,

    ROW_CALLSTACK = 1,
    ROW_ALLOCATED = 2,
    ROW_FREED = 3,
    ROW_ALLOCATIONS = 5,
    ROW_FREES = 6,
    ROW_AT_PEAK = 8,
    ROW_ALLOCATIONS_AT_PEAK = 9,

    CLIENT_TIMED_OUT = 1,
    CLOCK_MONOTONIC_COARSE_ID = 4,
};

// A dump goes on over several packets, and its stacks are interned in the last of them.
struct profiler {
    VEC(struct perfetto_heap_dump) dumps;
    uint64_t next_index;
};

static void drop_dumps(struct profiler *profiler)
{
    VEC_EACH (dump, &profiler->dumps)
        VEC_FREE(&dump->rows);
    VEC_FREE(&profiler->dumps);
}

static void finish(struct perfetto_decoder *decoder, void *by_sequence)
{
    static const struct perfetto_problem unfinished = {"heap dump", "had to be left out, for having no end",
                                                       true};
    MAP_EACH (struct profiler, profiler, by_sequence)
        perfetto_count(decoder, &unfinished, profiler->dumps.count);
}

static void release(void *by_sequence)
{
    MAP_EACH (struct profiler, profiler, by_sequence)
        drop_dumps(profiler);
    map_free_with_values(by_sequence);
}

static struct profiler *profiler_of(const struct perfetto_packet *packet)
{
    static const struct perfetto_state_kind kind = {sizeof(struct map), finish, release};
    struct map *by_sequence = perfetto_state(packet->decoder, &kind);
    struct profiler *profiler = (struct profiler *)map_get(by_sequence, packet->sequence->id);
    if (!profiler)
        map_put(by_sequence, packet->sequence->id, (uintptr_t)(profiler = NEW(struct profiler)));
    return profiler;
}

// Android 10 has its tables in the packet, with one for all strings.
static void intern_old_entry(struct perfetto_sequence *sequence, struct wire_field field)
{
    static const uint32_t tables[][3] = {
        [PROFILE_STRING] = {INTERNED_FUNCTIONS, INTERNED_BUILD_IDS, INTERNED_PATH_PARTS},
        [PROFILE_FRAME] = {INTERNED_FRAMES},
        [PROFILE_CALLSTACK] = {INTERNED_CALLSTACKS},
        [PROFILE_MAPPING] = {INTERNED_MAPPINGS}};
    for (size_t i = 0; i < COUNT_OF(tables[0]) && tables[field.number][i]; i++)
        perfetto_sequence_intern_entry(sequence, tables[field.number][i], field.bytes);
}

static void count_failures(struct perfetto_decoder *decoder, const struct wire_field *fields)
{
    static const struct perfetto_problem
        rejected = {"heap", "could not be profiled, because another session was doing so", true},
        overran = {"heap profile",
                   "ended early, when heapprofd's buffer was full; raise shmem_size_bytes, or set "
                   "block_client",
                   true},
        guarded = {"heap profile", "ended early, when heapprofd reached its limit of memory or CPU time",
                   true},
        failed = {"heap profile", "ended early, with an error in heapprofd or in the process", true};
    uint64_t error = fields[DUMP_CLIENT_ERROR].value;
    perfetto_count(decoder, &rejected, fields[DUMP_WAS_REJECTED].value != 0);
    perfetto_count(decoder, &overran, fields[DUMP_OVERRAN].value || error == CLIENT_TIMED_OUT);
    perfetto_count(decoder, &guarded, fields[DUMP_HIT_GUARDRAIL].value != 0);
    perfetto_count(decoder, &failed, fields[DUMP_WAS_CORRUPTED].value || error > CLIENT_TIMED_OUT);
}

static void read_row(struct perfetto_decoder *decoder, struct perfetto_heap_dump *dump, struct bytes message)
{
    struct wire_field fields[ROW_ALLOCATIONS_AT_PEAK + 1];
    if (!WIRE_SPLIT(message, fields)) {
        perfetto_count_damage(decoder);
        return;
    }
    bool is_at_peak = fields[ROW_AT_PEAK].number;
    dump->is_at_peak |= is_at_peak;
    VEC_PUSH(&dump->rows,
             (struct perfetto_heap_row){
                 .callstack_id = fields[ROW_CALLSTACK].value,
                 .allocated = fields[is_at_peak ? ROW_AT_PEAK : ROW_ALLOCATED].value,
                 .freed = fields[ROW_FREED].value,
                 .allocations = fields[is_at_peak ? ROW_ALLOCATIONS_AT_PEAK : ROW_ALLOCATIONS].value,
                 .frees = fields[ROW_FREES].value});
}

// Each packet of a dump repeats its heading.
static void read_dump(const struct perfetto_packet *packet, struct profiler *profiler, struct bytes message)
{
    struct wire_field fields[DUMP_CLIENT_ERROR + 1];
    if (!WIRE_SPLIT(message, fields)) {
        perfetto_count_damage(packet->decoder);
        return;
    }
    struct perfetto_heap_dump heading = {
        .pid = fields[DUMP_PID].value,
        .heap = ftrace_name_of(fields[DUMP_HEAP].bytes).hash,
        .interval = fields[DUMP_INTERVAL].value,
        .is_disconnected = fields[DUMP_IS_DISCONNECTED].value != 0,
        .is_java = strcmp(WIRE_TEXT(fields[DUMP_HEAP].bytes, 32), PERFETTO_JAVA_HEAP) == 0};
    struct perfetto_heap_dump *dump =
        profiler->dumps.count ? &profiler->dumps.items[profiler->dumps.count - 1] : NULL;
    if (!dump || dump->pid != heading.pid || dump->heap != heading.heap) {
        if (!fields[DUMP_TIME].value || !perfetto_clock_convert(packet, CLOCK_MONOTONIC_COARSE_ID,
                                                                fields[DUMP_TIME].value, &heading.time_ns))
            heading.time_ns = perfetto_description_time(packet);
        count_failures(packet->decoder, fields);
        VEC_PUSH(&profiler->dumps, heading);
        dump = &profiler->dumps.items[profiler->dumps.count - 1];
    }
    WIRE_EACH (field, message)
        if (field.number == DUMP_ROW)
            read_row(packet->decoder, dump, field.bytes);
}

void perfetto_read_heap_profile(const struct perfetto_packet *packet)
{
    static const struct perfetto_problem missing = {"run", "of packets is missing from the heap profile",
                                                    true};
    struct profiler *profiler = profiler_of(packet);
    uint64_t index = wire_find(packet->body, PROFILE_INDEX).value;
    perfetto_count(packet->decoder, &missing, index > profiler->next_index);
    profiler->next_index = index + 1;
    WIRE_EACH (field, packet->body) {
        if (field.number <= PROFILE_MAPPING)
            intern_old_entry(packet->sequence, field);
        else if (field.number == PROFILE_DUMP)
            read_dump(packet, profiler, field.bytes);
    }
    if (wire_find(packet->body, PROFILE_IS_CONTINUED).value)
        return;
    VEC_EACH (dump, &profiler->dumps) {
        dump->sequence = packet->sequence;
        VEC_EACH (row, &dump->rows)
            row->callstack = perfetto_interned(packet->sequence, INTERNED_CALLSTACKS, row->callstack_id);
        perfetto_emit_heap_dump(packet->decoder, dump);
    }
    drop_dumps(profiler);
}
