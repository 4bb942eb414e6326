#include "client/formats/perfd/perfd_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/formats/input_format.h"
#include "client/formats/perfd/perfd_origin.h"
#include "client/formats/perfd/perfd_outline.h"
#include "client/formats/perfd/perfd_rows.h"
#include "client/formats/perfd/perfd_segment.h"
#include "client/formats/perfd/perfd_skim.h"
#include "client/formats/perfd/perfd_terms.h"
#include "client/formats/perfd/perfd_trace.h"
#include "client/text/layout.h"
#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

enum {
    MAX_STREAMS = 1024
};

struct stream {
    struct segment *segment; // NULL while waiting for the next one to begin
    bool begun, any_kept;
    uint32_t segment_number, next_sequence;
    struct profile_losses losses;

    source_set sources;
    uint64_t read_until_ns, skipped_until_ns; // by its last good chunk, and by the bad ones since
    uint64_t damage_seen;                     // the loader's count, at that chunk
};

struct loader {
    const char *name;
    struct outline outline;
    struct row_reader rows;
    struct builder *builder;
    VEC(struct stream) streams;
    struct id_table stream_places;
    uint64_t samples, weight;

    // The first damage found, and the samples that all damage made unusable.
    const char *fault;
    uint64_t fault_offset, skipped;
    uint64_t damage; // how many stretches could not be read
    // How the file ends.
    bool closed;
    enum scan_result last_result;
    uint64_t last_offset;
};

static void note_fault(struct loader *loader, uint64_t offset, const char *fault)
{
    loader->damage++;
    if (loader->fault)
        return;
    loader->fault = fault;
    loader->fault_offset = offset;
}

static const char *read_daemon_chunk(struct loader *loader, const struct scanned_chunk *chunk)
{
    if (chunk->header.samples)
        return "the daemon's own stream has samples";
    Perfd__Chunk *payload = chunk_decode(chunk->bytes, &chunk->header);
    if (!payload)
        return "a chunk cannot be decoded";
    struct builder *builder = loader->builder;
    if (payload->opening) {
        perfd_origin_read_opening(builder, payload->opening);
        const Perfd__Session *session = payload->opening->session;
        loader->rows.is_of_ring = session && session->spec && session->spec->ring_ns;
    }
    if (payload->closing) {
        struct profile_origin *origin = &builder_profile(builder)->origin;
        origin->state = state_name(payload->closing->state);
        origin->reason = builder_text(builder, payload->closing->reason);
        origin->message = builder_text(builder, payload->closing->message);
        loader->closed = true;
    }
    perfd_origin_read_notes(builder, payload);
    const char *fault = perfd_trace_check(payload->trace, chunk->header.first_ns);
    if (!fault)
        row_reader_add(&loader->rows, payload->trace, chunk->header.first_ns, false);
    message_free(payload);
    return fault;
}

static void read_losses(struct loader *loader, struct stream *stream, const Perfd__Chunk *payload)
{
    for (size_t i = 0; i < payload->n_losses; i++) {
        const Perfd__Loss *loss = payload->losses[i];
        enum loss_kind kind = loss_kind_of(loss->cause);
        builder_count_loss(loader->builder, &stream->losses, kind, loss->count, loss->first_ns,
                           loss->last_ns ? loss->last_ns : UINT64_MAX);
    }
}

static void end_segment(struct stream *stream)
{
    segment_close(stream->segment);
    stream->segment = NULL;
}

// Returns why the chunk cannot follow the stream's previous one, or NULL.
static const char *follow_order(struct loader *loader, struct stream *stream,
                                const struct scanned_chunk *chunk)
{
    const struct chunk_header *header = &chunk->header;
    if (stream->begun && header->segment <= stream->segment_number) {
        bool next = header->segment == stream->segment_number && header->sequence == stream->next_sequence++;
        return next && stream->segment ? NULL : "a chunk is missing or out of order";
    }
    // A stream may begin with any segment, as a ring's does, but then must not skip one.
    if (stream->begun && header->segment != stream->segment_number + 1)
        note_fault(loader, chunk->offset, "a whole segment is missing");
    end_segment(stream);
    stream->begun = true;
    stream->segment_number = header->segment;
    stream->next_sequence = 1;
    return header->sequence == 0 ? NULL : "a segment's first chunk is missing";
}

static const char *begin_segment(struct loader *loader, struct stream *stream, const Perfd__Segment *start)
{
    if (!start)
        return "a segment does not begin by listing its events";
    stream->segment = segment_open(loader->builder, start);
    if (!stream->segment)
        return "there are more than 64 events";
    stream->losses.events |= segment_events(stream->segment);
    for (size_t i = 0; i < start->n_sources; i++)
        stream->sources |= (unsigned)start->sources[i] < SOURCE_COUNT ? SOURCE_BIT(start->sources[i]) : 0;

    const Perfd__Clocks *clocks = start->clocks;
    struct profile_origin *origin = &builder_profile(loader->builder)->origin;
    if (clocks && !origin->started_unix_ns)
        origin->started_unix_ns = clocks->unix_ns;
    if (clocks && clocks->boot_ns && clocks->boot_ns < clocks->unix_ns)
        origin->booted_unix_ns = clocks->unix_ns - clocks->boot_ns;
    return NULL;
}

// The stream's events are missing from its last good chunk until `end_ns`. Lost samples are counted apart.
static void add_gap(struct loader *loader, struct stream *stream, uint64_t end_ns)
{
    source_set sources = stream->sources & ~SOURCE_BIT(SOURCE_STACKS);
    uint64_t start_ns = stream->read_until_ns ? stream->read_until_ns : loader->outline.start_ns;
    if (sources)
        builder_trace_event(loader->builder, &(struct trace_event){
                                                 .time_ns = start_ns,
                                                 .kind = TRACE_KIND(GAP),
                                                 .cpu = TRACE_NO_CPU,
                                                 .gap = {.sources = sources,
                                                         .length_ns = MAX(end_ns, start_ns) - start_ns,
                                                         .cause = GAP_CAUSE(DAMAGE)},
                                             });
    stream->skipped_until_ns = 0;
}

static const char *read_payload(struct loader *loader, struct stream *stream,
                                const struct scanned_chunk *chunk)
{
    // One that is far from the hinted time still has its say in the verdict.
    enum nearness nearness = outline_place(&loader->outline, &chunk->header);
    Perfd__Chunk *payload = nearness == CHUNK_IS_NEAR
                                ? chunk_decode(chunk->bytes, &chunk->header)
                                : perfd_skim(chunk, stream->sources, nearness == CHUNK_IS_EARLY,
                                             outline_is_in_final_segment(&loader->outline, &chunk->header));
    if (!payload)
        return "a chunk cannot be decoded";
    // Threads that were created before a ring's start are as those of any recording that were already there.
    for (size_t i = 0; loader->rows.is_of_ring && i < payload->n_threads; i++)
        if (payload->threads[i]->born_ns < loader->outline.start_ns)
            payload->threads[i]->born_ns = 0;
    const char *fault = stream->segment ? NULL : begin_segment(loader, stream, payload->segment);
    fault = fault ? fault : perfd_trace_check(payload->trace, chunk->header.first_ns);
    if (!fault && nearness == CHUNK_IS_NEAR)
        fault = segment_accept(stream->segment, &chunk->header, payload, &loader->weight);
    if (fault) {
        message_free(payload);
        return fault;
    }
    perfd_origin_read_notes(loader->builder, payload);
    read_losses(loader, stream, payload);
    segment_add_unsampled(stream->segment, payload);
    loader->samples += chunk->header.samples;

    // Nothing numbers a segment's last chunk as such, so damage may have taken it.
    if (stream->skipped_until_ns || (chunk->header.sequence == 0 && stream->damage_seen != loader->damage))
        add_gap(loader, stream, chunk->header.first_ns);
    stream->damage_seen = loader->damage;
    stream->read_until_ns = MAX(stream->read_until_ns, chunk->header.last_ns);
    if (nearness == CHUNK_IS_EARLY)
        row_reader_skip(&loader->rows, payload->trace, chunk->header.first_ns);
    if (nearness != CHUNK_IS_NEAR) {
        message_free(payload);
        return NULL;
    }
    builder_sources(loader->builder, stream->sources, stream->read_until_ns);
    row_reader_add(&loader->rows, payload->trace, chunk->header.first_ns, !stream->any_kept);
    stream->any_kept = true;
    // The segment keeps the rest until it ends.
    message_free(payload->trace);
    payload->trace = NULL;
    return NULL;
}

static const char *read_recorder_chunk(struct loader *loader, const struct scanned_chunk *chunk)
{
    const struct chunk_header *header = &chunk->header;
    uint32_t place =
        id_table_intern(&loader->stream_places, header->stream, MIN(loader->streams.count, MAX_STREAMS));
    // Streams past the limit share one place, which only counts their samples.
    bool too_many = place == MAX_STREAMS;
    VEC_EXTEND_TO(&loader->streams, place);
    struct stream *stream = &loader->streams.items[place];

    const char *fault = too_many ? "there are more than 1,024 streams" : follow_order(loader, stream, chunk);
    fault = fault ? fault : read_payload(loader, stream, chunk);
    if (!fault)
        return NULL;
    // Later chunks number their entries after this one's, so they are no use either.
    end_segment(stream);
    loader->skipped += header->samples;
    stream->skipped_until_ns = MAX(stream->skipped_until_ns, MAX(header->last_ns, 1));
    const uint64_t counts[] = {header->samples, header->lost};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        builder_count_loss(loader->builder, &stream->losses, LOST_TO_DAMAGE, counts[i], header->first_ns,
                           header->last_ns);
    return fault;
}

static bool read_chunks(struct loader *loader, int fd, struct error *error)
{
    struct scanner *scanner = scanner_open(fd, loader->name, error);
    if (!scanner)
        return false;
    struct scanned_chunk chunk;
    enum scan_result result;
    while ((result = scanner_next(scanner, &chunk, error)) != SCAN_END && result != SCAN_ERROR) {
        const char *fault =
            result == SCAN_DAMAGED ? "the bytes there are not a chunk with a good checksum" : NULL;
        if (result == SCAN_CHUNK && chunk.header.stream == DAEMON_STREAM)
            fault = read_daemon_chunk(loader, &chunk);
        else if (result == SCAN_CHUNK)
            fault = read_recorder_chunk(loader, &chunk);
        if (fault)
            note_fault(loader, chunk.offset, fault);
        loader->last_result = result;
        loader->last_offset = chunk.offset;
    }
    scanner_close(scanner);
    row_reader_finish(&loader->rows);

    VEC_EACH (stream, &loader->streams) {
        end_segment(stream);
        builder_losses(loader->builder, &stream->losses);
        if (stream->skipped_until_ns)
            add_gap(loader, stream, stream->skipped_until_ns);
    }
    VEC_FREE(&loader->streams);
    id_table_free(&loader->stream_places);
    return result == SCAN_END;
}

// Takes over `sentence`, which is the error if there is nothing left to report on.
static bool report_flaw(struct loader *loader, char *sentence, bool may_be_empty, struct error *error)
{
    builder_note(loader->builder, NOTE_PROBLEM, "%s", sentence);
    bool usable = loader->samples || loader->rows.count || may_be_empty ||
                  FAIL(error, ERROR_BAD_RECORDING, "%s", sentence);
    free(sentence);
    return usable;
}

static char *describe_damage(const struct loader *loader)
{
    if (!loader->skipped)
        return xasprintf("%s is damaged at byte %" PRIu64 ": %s, so samples may be missing", loader->name,
                         loader->fault_offset, loader->fault);
    return xasprintf("%s is damaged at byte %" PRIu64 ": %s, so at least %s sample%s had to be skipped",
                     loader->name, loader->fault_offset, loader->fault, format_count(loader->skipped).text,
                     plural(loader->skipped));
}

static bool report_flaws(struct loader *loader, struct error *error)
{
    if (loader->fault && !report_flaw(loader, describe_damage(loader), false, error))
        return false;
    if (loader->last_result == SCAN_CUT)
        return report_flaw(loader,
                           xasprintf("%s is cut short: it ends inside the chunk at byte %" PRIu64
                                     ", and what came after is missing",
                                     loader->name, loader->last_offset),
                           false, error);
    if (loader->closed || loader->last_result == SCAN_DAMAGED)
        return true;
    return report_flaw(
        loader,
        xasprintf("%s has no closing chunk: it was cut short, or its session was still running",
                  loader->name),
        true, error);
}

struct profile *perfd_file_load(int fd, const char *name, const struct load_options *options,
                                struct error *error)
{
    struct loader loader = {.name = name};
    if (!outline_read(&loader.outline, fd, name, options, error))
        return NULL;
    loader.builder = builder_new(name, options, loader.outline.start_ns, loader.outline.end_ns);
    loader.rows = (struct row_reader){loader.builder, .start_ns = loader.outline.start_ns};
    builder_session(loader.builder, loader.outline.started_ns, loader.outline.stopped_ns);
    if (loader.outline.is_partial)
        builder_note(loader.builder, NOTE_CAVEAT,
                     "%s is large, so only the chosen time and at least %d s on each side were read; a "
                     "wait, call, message or slice that reaches further may be missing or cut",
                     name, (int)(LOAD_MARGIN_NS / NS_PER_SECOND));
    bool is_read = read_chunks(&loader, fd, error) && report_flaws(&loader, error);
    outline_free(&loader.outline);
    return builder_finish(loader.builder, is_read, error);
}

static bool begins_as_recording(const char *head, size_t size)
{
    return memcmp(head, RECORDING_MAGIC, MIN(size, strlen(RECORDING_MAGIC))) == 0;
}

const struct input_format perfd_format = {
    "a perfd recording", {"*" PERFD_EXTENSION}, begins_as_recording, .load_file = perfd_file_load};
