#include "common/perf_data/file.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/perf_data/parts.h"

#define SWAPPED_MAGIC "2ELIFREP"
#define FIRST_MAGIC "PERFFILE"

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = offsetof(struct perf_data_header, attribute_size),
    MIN_ATTRIBUTE_SIZE = 64,
    MAX_FLAWS = 4,
};

bool perf_data_recognises(const char *head, size_t size)
{
    return size >= MAGIC_SIZE &&
           (memcmp(head, PERF_DATA_MAGIC, MAGIC_SIZE) == 0 || memcmp(head, SWAPPED_MAGIC, MAGIC_SIZE) == 0 ||
            memcmp(head, FIRST_MAGIC, MAGIC_SIZE) == 0);
}

void perf_data_flaw(struct perf_data *data, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (data->flaws.count < MAX_FLAWS)
        VEC_PUSH(&data->flaws, xasprintf("%s %s", data->name, text));
}

void perf_data_add_event(struct perf_data *data, struct bytes attributes, struct bytes ids)
{
    struct perf_data_event event = {0};
    bytes_read(&attributes, &event.attributes, MIN(attributes.left, sizeof event.attributes));
    VEC_PUSH(&data->events, event);
    while (ids.left >= sizeof(uint64_t))
        map_put(&data->event_of_id, bytes_u64(&ids), data->events.count);
}

static struct bytes section_of(const struct perf_data *data, struct perf_data_section section)
{
    return bytes_part(data->bytes, section.offset, section.size);
}

static bool read_events(struct perf_data *data, const struct perf_data_header *header)
{
    struct perf_data_section id_section = {0};
    struct bytes table = section_of(data, header->attributes);
    if (header->attribute_size < MIN_ATTRIBUTE_SIZE + sizeof id_section)
        return false;
    // Lists of ids do not overlap, so together they fit in the file.
    for (size_t room = data->bytes.left; table.left;) {
        struct bytes attributes = bytes_take(&table, header->attribute_size - sizeof id_section);
        bytes_read(&table, &id_section, sizeof id_section);
        struct bytes ids = section_of(data, id_section);
        if (!table.next || !ids.next || ids.left > room)
            return false;
        room -= ids.left;
        perf_data_add_event(data, attributes, ids);
    }
    return data->events.count > 0;
}

// Returns false if some are not inside the file.
static bool find_features(struct perf_data *data, const struct perf_data_header *header)
{
    struct bytes table = data->bytes;
    bytes_take(&table, header->data.offset + header->data.size);
    bool whole = true;
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(header->features[feature / 8] >> feature % 8 & 1))
            continue;
        struct perf_data_section section = {UINT64_MAX, 0};
        bytes_read(&table, &section, sizeof section);
        data->features[feature] = section_of(data, section);
        whole &= data->features[feature].next != NULL;
    }
    return whole;
}

static bool read_file(struct perf_data *data, struct error *error)
{
    struct perf_data_header header = {0};
    struct bytes front = data->bytes;
    bytes_read(&front, &header, sizeof header);
    if (!front.next)
        return FAIL(error, ERROR_BAD_RECORDING, "%s is cut short: it ends inside its header", data->name);
    if (header.size != sizeof header || header.data.offset > data->bytes.left || !read_events(data, &header))
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is damaged or cut short: its header does not lead to a list of events", data->name);

    struct bytes records = section_of(data, header.data);
    if (records.left) {
        if (!find_features(data, &header))
            perf_data_flaw(data, "is cut short or damaged after its samples, so names may be missing");
    } else {
        records = bytes_part(data->bytes, header.data.offset, data->bytes.left - header.data.offset);
        if (header.data.size)
            perf_data_flaw(data,
                           "is cut short: %zu of its %" PRIu64 " bytes of records are there, and none of "
                           "the names and build ids that follow them",
                           records.left, header.data.size);
        else
            perf_data_flaw(data, "was never finished: its recorder was killed, or is still running, so the "
                                 "last samples and all build ids are missing");
    }
    if (data->features[FEATURE_DIRECTORY].next)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s is part of a folder from 'perf record --threads'; make one "
                    "file of it with 'perf inject -i FOLDER -o FILE'",
                    data->name);
    return perf_data_index(data, records, false, error);
}

static bool read_contents(struct perf_data *data, struct error *error)
{
    struct bytes rest = data->bytes;
    const char *magic = (const char *)bytes_take(&rest, MAGIC_SIZE).next;
    if (!magic || !perf_data_recognises(magic, MAGIC_SIZE))
        return FAIL(error, ERROR_BAD_RECORDING, "%s is not a perf.data file", data->name);
    if (memcmp(magic, PERF_DATA_MAGIC, MAGIC_SIZE) != 0)
        return FAIL(error, ERROR_UNSUPPORTED, "%s is a perf.data from %s, which cannot be read", data->name,
                    *magic == *SWAPPED_MAGIC ? "a big-endian machine" : "a perf older than Linux 3.4");
    if (bytes_u64(&rest) != PIPE_HEADER_SIZE)
        return read_file(data, error);
    return perf_data_index(data, rest, true, error) &&
           (data->events.count ||
            FAIL(error, ERROR_BAD_RECORDING, "%s is cut short: it lists no event", data->name));
}

static int compare_entries(const void *left, const void *right)
{
    const struct perf_data_entry *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->place, b->place);
}

struct perf_data *perf_data_open(int fd, const char *name, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0) {
        error_set_errno(error, "cannot read %s", name);
        return NULL;
    }
    if (status.st_size == 0 || (uint64_t)status.st_size > SIZE_MAX / 2) {
        error_set(error, ERROR_BAD_RECORDING, "%s is %s", name,
                  status.st_size ? "too large to map" : "empty");
        return NULL;
    }
    const uint8_t *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED) {
        error_set_errno(error, "cannot map %s", name);
        return NULL;
    }

    struct perf_data *data = NEW(struct perf_data);
    data->name = name;
    data->bytes = (struct bytes){bytes, status.st_size};
    if (!read_contents(data, error)) {
        perf_data_close(data);
        return NULL;
    }
    perf_data_read_features(data);
    // Linux perf writes a CPU's buffer at a time. simpleperf merges them, and puts records that it makes up
    // where they apply, whatever their times say.
    if (!data->from_simpleperf)
        VEC_SORT(&data->entries, compare_entries);
    return data;
}

void perf_data_close(struct perf_data *data)
{
    if (!data)
        return;
    VEC_EACH (event, &data->events)
        free(event->name);
    VEC_FREE(&data->events);
    map_free(&data->event_of_id);
    perf_codes_free(&data->codes);
    VEC_FREE(&data->entries);
    VEC_FREE(&data->losses);
    string_list_free(&data->flaws);
    if (data->expanded.left)
        munmap((void *)data->expanded.next, data->expanded.left);
    munmap((void *)data->bytes.next, data->bytes.left);
    free(data);
}
