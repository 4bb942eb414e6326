// One event in pprof's format: a gzipped protobuf, with a sample for each stack and thread.
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "client/report/exports/export_format.h"
#include "client/report/exports/pprof.pb-c.h"
#include "common/base/message.h"
#include "common/base/text.h"

enum {
    GZIP_WINDOW_BITS = 15 + 16,
    GZIP_UNIX = 3,
    MEMORY_LEVEL = 8,
};

// Protobuf messages that follow each other read as one. So each entry is sent as a profile of its own, and
// none is kept.
struct writer {
    ProtobufCBuffer buffer;
    z_stream gzip;
    FILE *out;
    const struct profile *profile;
    struct key_table strings;
    struct id_table functions; // by the profile's function and a source file
    bool *has_location, *has_mapping;
};

struct sum {
    uint32_t thread, stack;
    bool truncated;
    int64_t values[2]; // samples, and weight
};

static void compress_bytes(struct writer *writer, const uint8_t *bytes, size_t size, int flush)
{
    uint8_t block[16 << 10];
    writer->gzip.next_in = (uint8_t *)bytes;
    writer->gzip.avail_in = size;
    do {
        writer->gzip.next_out = block;
        writer->gzip.avail_out = sizeof block;
        deflate(&writer->gzip, flush);
        fwrite(block, 1, sizeof block - writer->gzip.avail_out, writer->out);
    } while (writer->gzip.avail_out == 0);
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    compress_bytes((struct writer *)buffer, bytes, size, Z_NO_FLUSH);
}

#define SEND(writer, field, entry)                                \
    do {                                                          \
        Pprof__Profile part = PPROF__PROFILE__INIT;               \
        __typeof__(*part.field) only = (entry);                   \
        part.field = &only;                                       \
        part.n_##field = 1;                                       \
        pprof__profile__pack_to_buffer(&part, &(writer)->buffer); \
    } while (0)

static int64_t text_id(struct writer *writer, const char *text)
{
    size_t known = writer->strings.keys.count;
    uint32_t id = key_table_intern_text(&writer->strings, text);
    if (id == known) {
        char *valid = text_repair_utf8(xstrdup(text));
        SEND(writer, strings, valid);
        free(valid);
    }
    return id;
}

static uint64_t mapping_id(struct writer *writer, uint32_t library)
{
    if (!writer->has_mapping[library]) {
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = library + 1;
        mapping.path = text_id(writer, writer->profile->libraries.items[library].path);
        mapping.build_id = text_id(writer, writer->profile->libraries.items[library].build_id);
        mapping.has_functions = writer->has_mapping[library] = true;
        SEND(writer, mappings, &mapping);
    }
    return library + 1;
}

static uint64_t function_id(struct writer *writer, const char *name, const char *source)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = text_id(writer, name);
    function.source = text_id(writer, source);
    uint32_t unused = writer->functions.map.count + 1;
    function.id = id_table_intern(&writer->functions, map_pair(function.name, function.source), unused);
    if (function.id == unused)
        SEND(writer, functions, &function);
    return function.id;
}

// The frame after the profile's last is the root of stacks that were cut.
static uint64_t location_id(struct writer *writer, uint32_t id)
{
    const struct profile *profile = writer->profile;
    if (writer->has_location[id])
        return id + 1;
    writer->has_location[id] = true;
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;
    location.id = id + 1;
    location.line = &line;
    if (id < profile->stack_frames.count) {
        const struct stack_frame *frame = &profile->stack_frames.items[id];
        const struct profile_function *function = &profile->functions.items[frame->function];
        location.mapping = mapping_id(writer, function->library);
        location.address = frame->address;
        line.function = function_id(writer, function->name, frame->source);
        line.number = frame->line;
    } else {
        line.function = function_id(writer, TRUNCATED_ROOT, "");
    }
    SEND(writer, locations, &location);
    return location.id;
}

static Pprof__Label label_of(struct writer *writer, const char *key, const char *text)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = text_id(writer, key);
    label.text = text_id(writer, text);
    return label;
}

static void send_sum(struct writer *writer, struct sum *sum)
{
    const struct profile *profile = writer->profile;
    VEC(uint64_t) locations = {0};
    for (uint32_t stack = sum->stack; stack != EMPTY_STACK; stack = profile->stacks.items[stack].caller)
        VEC_PUSH(&locations, location_id(writer, profile->stacks.items[stack].frame));
    if (sum->truncated)
        VEC_PUSH(&locations, location_id(writer, profile->stack_frames.count));

    struct task thread = sum->thread == NOBODY ? (struct task){.name = UNSAMPLED_NAME}
                                               : profile_thread_as_named(profile, sum->thread);
    char pid[16], tid[16];
    snprintf(pid, sizeof pid, "%" PRIu32, thread.pid);
    snprintf(tid, sizeof tid, "%" PRIu32, thread.tid);
    Pprof__Label labels[] = {label_of(writer, "thread", thread.name), label_of(writer, "pid", pid),
                             label_of(writer, "tid", tid)};
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    SET_REPEATED(&sample, locations, &locations);
    sample.values = sum->values;
    sample.n_values = COUNT_OF(sum->values);
    sample.labels = (Pprof__Label *[]){&labels[0], &labels[1], &labels[2]};
    sample.n_labels = sum->thread == NOBODY ? 1 : COUNT_OF(labels);
    SEND(writer, samples, &sample);
    VEC_FREE(&locations);
}

static void send_samples(struct writer *writer, uint32_t event)
{
    const struct profile_samples *samples = &writer->profile->samples;
    struct id_table places = {0};
    VEC(struct sum) sums = {0};
    for (size_t row = 0; row < samples->count; row++) {
        if (samples->event[row] != event)
            continue;
        struct sum sum = {
            samples->thread_name[row], samples->stack[row], ending_is_cut(samples->ending[row]), {0}};
        uint32_t place =
            id_table_intern(&places, map_pair(sum.stack, sum.thread << 1 | sum.truncated), sums.count);
        if (place >= sums.count)
            VEC_PUSH(&sums, sum);
        sums.items[place].values[0]++;
        sums.items[place].values[1] += samples->weight[row];
    }
    uint64_t unsampled = writer->profile->events.items[event].unsampled;
    if (unsampled)
        VEC_PUSH(&sums, (struct sum){NOBODY, writer->profile->unsampled_stack, false, {0, unsampled}});
    VEC_EACH (sum, &sums)
        send_sum(writer, sum);
    VEC_FREE(&sums);
    id_table_free(&places);
}

static void send_sample_type(struct writer *writer, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = text_id(writer, name);
    type.unit = text_id(writer, unit);
    SEND(writer, sample_types, &type);
}

// pprof shows the last type of value unless it is told otherwise.
static void send_header(struct writer *writer, uint32_t event)
{
    const struct profile *profile = writer->profile;
    const struct profile_event *described = &profile->events.items[event];
    text_id(writer, "");
    send_sample_type(writer, "samples", "count");
    send_sample_type(writer, described->name,
                     event_counts_time(described)    ? "nanoseconds"
                     : event_counts_bytes(described) ? "bytes"
                                                     : "count");
    Pprof__Profile times = PPROF__PROFILE__INIT;
    times.unix_ns = profile->origin.started_unix_ns;
    times.duration_ns = profile->end_ns - profile->start_ns;
    pprof__profile__pack_to_buffer(&times, &writer->buffer);

    uint64_t lost = profile_lost_samples(profile, event);
    char *comment = xasprintf("Lost samples: %" PRIu64, lost);
    if (lost)
        SEND(writer, comments, text_id(writer, comment));
    free(comment);
}

static void write_pprof(const struct profile *profile, uint32_t event, FILE *out)
{
    struct writer writer = {.buffer = {append},
                            .out = out,
                            .profile = profile,
                            .has_location = xcalloc(profile->stack_frames.count + 1, sizeof(bool)),
                            .has_mapping = xcalloc(profile->libraries.count + 1, sizeof(bool))};
    deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    must_allocate(writer.gzip.state);
    // zlib would name the host, and the file is to be the same on all.
    gz_header header = {.os = GZIP_UNIX};
    deflateSetHeader(&writer.gzip, &header);
    send_header(&writer, event);
    send_samples(&writer, event);
    compress_bytes(&writer, NULL, 0, Z_FINISH);
    deflateEnd(&writer.gzip);
    key_table_free(&writer.strings);
    id_table_free(&writer.functions);
    free(writer.has_location);
    free(writer.has_mapping);
}

const struct export_format pprof_format = {.write = write_pprof, .binary = true};
