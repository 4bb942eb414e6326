#include "client/formats/perfd_survey.h"

#include "client/profile/assembly/trace_log.h"
#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/message.h"

// What a file may expand to. The first keeps every id within 32 bits; the others refuse a compression bomb.
#define MAX_PLAIN_BYTES (UINT64_C(4) << 30)
#define FREE_PLAIN_BYTES (UINT64_C(128) << 20)
#define MAX_EXPANSION 100
// This much takes about 8 GB of memory. A smaller file is read whole, so that no span is cut.
#define WHOLE_PLAIN_BYTES (UINT64_C(1) << 30)
// Read on each side of the filter's time, for the spans that cross its ends.
#define MARGIN_NS (10 * NS_PER_SECOND)
// A byte in each column.
#define LEAST_BYTES_OF_TRACE_EVENT 5

#define READ_A_PART "--from and --to read a part of it"

struct listed_chunk {
    uint64_t offset;
    struct chunk_header header;
};

struct contents {
    VEC(struct listed_chunk) chunks;
    uint64_t plain, stored; // of those that are to be read
};

static bool list_chunks(struct survey *survey, struct contents *contents, int fd, const char *name,
                        struct error *error)
{
    struct scanner *scanner = scanner_open(fd, name, error);
    if (!scanner)
        return false;
    struct scanned_chunk chunk;
    enum scan_result result;
    while ((result = scanner_next(scanner, &chunk, error)) != SCAN_END && result != SCAN_ERROR) {
        const struct chunk_header *header = &chunk.header;
        if (result != SCAN_CHUNK)
            continue;
        contents->plain += header->plain_size;
        contents->stored += chunk.size;
        if (header->stream == DAEMON_STREAM)
            continue;
        VEC_PUSH(&contents->chunks, (struct listed_chunk){chunk.offset, *header});
        if (header->last_ns && header->first_ns <= header->last_ns) {
            survey->start_ns = MIN(survey->start_ns, header->first_ns);
            survey->end_ns = MAX(survey->end_ns, header->last_ns);
        }
    }
    scanner_close(scanner);
    survey->start_ns = MIN(survey->start_ns, survey->end_ns);
    return result != SCAN_ERROR;
}

// A chunk needs all before it in its segment, and nothing else. So of each stream this keeps one run: from
// the last segment that begins before the time, to the last chunk that begins within it.
static void pass_over_far_chunks(struct survey *survey, struct contents *contents,
                                 const struct filter *filter)
{
    enum {
        AFTER_THE_RUN,
        IN_THE_RUN,
        BEFORE_THE_RUN
    };
    struct map places = {0}; // by stream
    for (size_t i = contents->chunks.count; i-- > 0;) {
        const struct chunk_header *header = &contents->chunks.items[i].header;
        uint64_t begins_ns = header->first_ns - MIN(header->first_ns, survey->start_ns);
        uintptr_t place = map_get(&places, header->stream);
        bool is_late = filter->to_ns && begins_ns - MIN(begins_ns, MARGIN_NS) >= filter->to_ns;
        if (place == BEFORE_THE_RUN || (place == AFTER_THE_RUN && is_late)) {
            VEC_PUSH(&survey->passed_over, contents->chunks.items[i].offset);
            contents->plain -= header->plain_size;
            contents->stored -= CHUNK_HEADER_SIZE + header->payload_size;
            continue;
        }
        bool is_early = begins_ns < filter->from_ns - MIN(filter->from_ns, MARGIN_NS);
        map_put(&places, header->stream, is_early && header->sequence == 0 ? BEFORE_THE_RUN : IN_THE_RUN);
    }
    map_free(&places);
}

enum scan_result survey_next(const struct survey *survey, size_t *passed, struct scanner *scanner,
                             struct scanned_chunk *chunk, struct error *error)
{
    size_t count = survey->passed_over.count;
    enum scan_result result;
    while ((result = scanner_next(scanner, chunk, error)) == SCAN_CHUNK && *passed < count &&
           chunk->offset == survey->passed_over.items[count - 1 - *passed])
        ++*passed;
    return result;
}

static bool check_size(const struct contents *contents, const char *name, struct error *error)
{
    uint64_t plain = contents->plain, for_its_size = FREE_PLAIN_BYTES + MAX_EXPANSION * contents->stored;
    if (plain > for_its_size)
        return FAIL(error, ERROR_LIMIT, "%s expands to %s, over the limit of %s for its size", name,
                    format_size(plain).text, format_size(for_its_size).text);
    return plain <= MAX_PLAIN_BYTES ||
           FAIL(error, ERROR_LIMIT, "%s expands to %s, over the limit of %s; " READ_A_PART, name,
                format_size(plain).text, format_size(MAX_PLAIN_BYTES).text);
}

// The headers do not count trace events. Decoding twice is cheap beside keeping gigabytes only to refuse
// them.
static bool check_trace_events(const struct survey *survey, int fd, const char *name, struct error *error)
{
    struct scanner *scanner = scanner_open(fd, name, error);
    if (!scanner)
        return false;
    ZSTD_DCtx *decompressor = must_allocate(ZSTD_createDCtx());
    struct scanned_chunk chunk;
    enum scan_result result = SCAN_END;
    uint64_t events = 0;
    for (size_t passed = 0; events <= TRACE_LOG_MAX_EVENTS &&
                            (result = survey_next(survey, &passed, scanner, &chunk, error)) != SCAN_END &&
                            result != SCAN_ERROR;) {
        Perfd__Chunk *payload =
            result == SCAN_CHUNK ? chunk_decode(decompressor, chunk.bytes, &chunk.header) : NULL;
        events += payload && payload->trace ? payload->trace->n_kind : 0;
        message_free(payload);
    }
    ZSTD_freeDCtx(decompressor);
    scanner_close(scanner);
    return result != SCAN_ERROR &&
           (events <= TRACE_LOG_MAX_EVENTS ||
            FAIL(error, ERROR_LIMIT, "%s has more than %s trace events, which is the limit; " READ_A_PART,
                 name, format_count(TRACE_LOG_MAX_EVENTS).text));
}

bool survey_take(struct survey *survey, int fd, const char *name, const struct filter *filter,
                 struct error *error)
{
    *survey = (struct survey){.start_ns = UINT64_MAX};
    struct contents contents = {0};
    bool listed = list_chunks(survey, &contents, fd, name, error);
    if (contents.plain > WHOLE_PLAIN_BYTES)
        pass_over_far_chunks(survey, &contents, filter);
    VEC_FREE(&contents.chunks);
    if (listed && check_size(&contents, name, error) &&
        (contents.plain / LEAST_BYTES_OF_TRACE_EVENT <= TRACE_LOG_MAX_EVENTS ||
         check_trace_events(survey, fd, name, error)))
        return true;
    survey_free(survey);
    return false;
}

char *survey_describe_part(const struct survey *survey, const char *name)
{
    return survey->passed_over.count
               ? xasprintf("%s is large, so only the chosen time and at least %d s on each side were read; a "
                           "wait, call, message or slice that reaches further may be missing or cut",
                           name, (int)(MARGIN_NS / NS_PER_SECOND))
               : NULL;
}

void survey_free(struct survey *survey)
{
    VEC_FREE(&survey->passed_over);
}
