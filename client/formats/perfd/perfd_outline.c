#include "client/formats/perfd/perfd_outline.h"

#include "client/formats/unpack/input_stream.h"
#include "client/model/trace_log.h"
#include "client/text/units.h"
#include "common/base/message.h"

// Keeps every id within 32 bits.
#define MAX_PLAIN_BYTES (UINT64_C(4) << 30)
// A smaller file takes a fraction of a second, and is read whole, so that no span is cut.
#define WHOLE_PLAIN_BYTES (UINT64_C(16) << 20)
// A byte in each column.
#define LEAST_BYTES_OF_TRACE_EVENT 5

struct contents {
    VEC(struct chunk_header) chunks; // the recorders'
    uint64_t plain, stored, near_plain;
};

// Of the daemon's chunks, only the opening and the closing one have no time.
static void read_bound(struct outline *outline, const struct scanned_chunk *chunk)
{
    Perfd__Chunk *payload = chunk_decode(chunk->bytes, &chunk->header);
    if (payload && payload->opening)
        outline->started_ns = payload->opening->started_ns;
    const Perfd__Session *session = payload && payload->opening ? payload->opening->session : NULL;
    for (size_t i = 0; session && session->spec && i < session->spec->n_sources; i++)
        outline->has_frees |= source_called(session->spec->sources[i]) == SOURCE_BIT(SOURCE_HEAP);
    if (payload && payload->closing)
        outline->stopped_ns = payload->closing->stopped_ns;
    message_free(payload);
}

// A ring's chunks begin long after its session, and those of a session that was full end before it.
static void narrow_to_session(struct outline *outline)
{
    if (outline->started_ns <= outline->start_ns || outline->started_ns > MIN(outline->end_ns, TRACE_MAX_NS))
        outline->started_ns = 0;
    outline->start_ns = MAX(outline->start_ns, outline->started_ns);
    if (outline->stopped_ns < outline->start_ns || outline->stopped_ns > TRACE_MAX_NS)
        outline->stopped_ns = 0;
    outline->end_ns = outline->stopped_ns ? MIN(outline->end_ns, outline->stopped_ns) : outline->end_ns;
}

static bool list_chunks(struct outline *outline, struct contents *contents, int fd, const char *name,
                        struct error *error)
{
    struct scanner *scanner = scanner_open(fd, name, error);
    if (!scanner)
        return false;
    struct scanned_chunk chunk;
    enum scan_result result;
    size_t bounds = 0;
    while ((result = scanner_next(scanner, &chunk, error)) != SCAN_END && result != SCAN_ERROR) {
        const struct chunk_header *header = &chunk.header;
        if (result != SCAN_CHUNK)
            continue;
        contents->plain += header->plain_size;
        contents->stored += chunk.size;
        if (header->stream == DAEMON_STREAM && !header->first_ns && bounds++ < 2)
            read_bound(outline, &chunk);
        if (header->stream == DAEMON_STREAM)
            continue;
        VEC_PUSH(&contents->chunks, *header);
        if (header->last_ns && header->first_ns <= header->last_ns) {
            outline->start_ns = MIN(outline->start_ns, header->first_ns);
            outline->end_ns = MAX(outline->end_ns, header->last_ns);
        }
    }
    scanner_close(scanner);
    outline->start_ns = MIN(outline->start_ns, outline->end_ns);
    narrow_to_session(outline);
    return result != SCAN_ERROR;
}

static struct segment_run *run_of(struct outline *outline, uint32_t stream)
{
    uint32_t place = id_table_intern(&outline->places, stream, outline->near.count);
    VEC_EXTEND_TO(&outline->near, place);
    return &outline->near.items[place];
}

enum nearness outline_place(struct outline *outline, const struct chunk_header *header)
{
    if (!outline->is_partial || header->stream == DAEMON_STREAM)
        return CHUNK_IS_NEAR;
    const struct segment_run *run = run_of(outline, header->stream);
    return header->segment < run->first ? CHUNK_IS_EARLY
           : header->segment < run->end ? CHUNK_IS_NEAR
                                        : CHUNK_IS_LATE;
}

bool outline_is_in_final_segment(struct outline *outline, const struct chunk_header *header)
{
    return header->segment == run_of(outline, header->stream)->final;
}

// Whole segments, since a chunk needs all before it in its own, and a later one may name its code. Of each
// stream they run from the last that begins before the time to the last that begins within it.
static void choose_near_segments(struct outline *outline, struct contents *contents,
                                 const struct load_options *options)
{
    VEC_EACH (header, &contents->chunks) {
        struct segment_run *run = run_of(outline, header->stream);
        run->final = MAX(run->final, header->segment);
        uint64_t begins_ns = header->first_ns - MIN(header->first_ns, outline->start_ns);
        if (header->sequence == 0 &&
            begins_ns < options->time.from_ns - MIN(options->time.from_ns, LOAD_MARGIN_NS))
            run->first = header->segment;
        if (!options->time.to_ns || begins_ns - MIN(begins_ns, LOAD_MARGIN_NS) < options->time.to_ns)
            run->end = MAX(run->end, header->segment + UINT64_C(1));
    }
    outline->is_partial = true;
    VEC_EACH (header, &contents->chunks)
        contents->near_plain -= outline_place(outline, header) == CHUNK_IS_NEAR ? 0 : header->plain_size;
    outline->is_partial = contents->near_plain < contents->plain;
}

static bool refuse(const struct outline *outline, const char *name, char *excess, struct error *error)
{
    FAIL(error, ERROR_LIMIT,
         outline->is_partial ? "the chosen part of %s %s; choose a shorter one"
                             : "%s %s; --from and --to read a part of it",
         name, excess);
    free(excess);
    return false;
}

static bool check_size(const struct outline *outline, const struct contents *contents, const char *name,
                       struct error *error)
{
    uint64_t for_its_size = input_expansion_limit(contents->stored);
    if (contents->plain > for_its_size)
        return FAIL(error, ERROR_LIMIT, "%s expands to %s, over the limit of %s for its size", name,
                    format_size(contents->plain).text, format_size(for_its_size).text);
    return contents->near_plain <= MAX_PLAIN_BYTES ||
           refuse(outline, name,
                  xasprintf("expands to %s, over the limit of %s", format_size(contents->near_plain).text,
                            format_size(MAX_PLAIN_BYTES).text),
                  error);
}

// The headers do not count trace events. Decoding twice is cheap beside keeping gigabytes only to refuse
// them.
static bool check_trace_events(struct outline *outline, int fd, const char *name, struct error *error)
{
    struct scanner *scanner = scanner_open(fd, name, error);
    if (!scanner)
        return false;
    struct scanned_chunk chunk;
    enum scan_result result = SCAN_END;
    uint64_t events = 0;
    while (events <= TRACE_LOG_MAX_EVENTS && (result = scanner_next(scanner, &chunk, error)) != SCAN_END &&
           result != SCAN_ERROR) {
        if (result != SCAN_CHUNK || outline_place(outline, &chunk.header) != CHUNK_IS_NEAR)
            continue;
        Perfd__Chunk *payload = chunk_decode(chunk.bytes, &chunk.header);
        events += payload && payload->trace ? payload->trace->n_kind : 0;
        message_free(payload);
    }
    scanner_close(scanner);
    return result != SCAN_ERROR && (events <= TRACE_LOG_MAX_EVENTS ||
                                    refuse(outline, name,
                                           xasprintf("has more than %s trace events, which is the limit",
                                                     format_count(TRACE_LOG_MAX_EVENTS).text),
                                           error));
}

bool outline_read(struct outline *outline, int fd, const char *name, const struct load_options *options,
                  struct error *error)
{
    *outline = (struct outline){.start_ns = UINT64_MAX};
    struct contents contents = {0};
    bool listed = list_chunks(outline, &contents, fd, name, error);
    contents.near_plain = contents.plain;
    if (contents.plain > WHOLE_PLAIN_BYTES && !outline->has_frees)
        choose_near_segments(outline, &contents, options);
    VEC_FREE(&contents.chunks);
    if (listed && check_size(outline, &contents, name, error) &&
        (contents.near_plain / LEAST_BYTES_OF_TRACE_EVENT <= TRACE_LOG_MAX_EVENTS ||
         check_trace_events(outline, fd, name, error)))
        return true;
    outline_free(outline);
    return false;
}

void outline_free(struct outline *outline)
{
    id_table_free(&outline->places);
    VEC_FREE(&outline->near);
}
