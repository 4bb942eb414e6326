#include "daemon/sessions/store/recording_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/version.h"
#include "common/recording/scanner.h"
#include "common/recording/trace_columns.h"
#include "daemon/platform/device.h"

static bool cut_back(const struct recording_file *file)
{
    return ftruncate(file->fd, file->session->bytes) == 0;
}

static bool append_bytes(struct recording_file *file, const void *bytes, size_t size, struct error *error)
{
    if (!io_write_all(file->fd, bytes, size)) {
        error_set_errno(error, "cannot write %s", file->path);
        cut_back(file);
        return false;
    }
    file->session->bytes += size;
    return true;
}

static ProtobufCBinaryData encode_own_chunk(const Perfd__Chunk *payload, uint32_t sequence, uint64_t time_ns)
{
    return chunk_encode(
        (struct chunk_header){
            .stream = DAEMON_STREAM, .sequence = sequence, .first_ns = time_ns, .last_ns = time_ns},
        payload);
}

// Frees `chunk`.
static bool append_own_bytes(struct recording_file *file, ProtobufCBinaryData chunk, struct error *error)
{
    bool appended = append_bytes(file, chunk.data, chunk.len, error);
    file->own_chunks += appended;
    free(chunk.data);
    return appended;
}

static bool append_own_chunk(struct recording_file *file, const Perfd__Chunk *payload, uint64_t time_ns,
                             struct error *error)
{
    return append_own_bytes(file, encode_own_chunk(payload, file->own_chunks, time_ns), error);
}

bool recording_file_append(struct recording_file *file, ProtobufCBinaryData chunk,
                           const struct chunk_header *header, struct error *error)
{
    if (header->stream == DAEMON_STREAM) {
        Perfd__Chunk *payload = chunk_decode(chunk.data, header);
        bool appended = payload ? append_own_chunk(file, payload, header->first_ns, error)
                                : FAIL(error, ERROR_IO, "a marker for %s cannot be read", file->path);
        message_free(payload);
        return appended;
    }
    if (!append_bytes(file, chunk.data, chunk.len, error))
        return false;
    file->session->samples += header->samples;
    file->session->lost += header->lost;
    return true;
}

ProtobufCBinaryData recording_file_encode_event(const struct trace_event *event, uint32_t sequence)
{
    struct trace_columns columns = {0};
    trace_columns_add(&columns, event);
    uint64_t time_ns = event->time_ns;
    Perfd__Trace trace = trace_columns_finish(&columns, &time_ns);
    Perfd__Chunk payload = PERFD__CHUNK__INIT;
    payload.trace = &trace;
    ProtobufCBinaryData chunk = encode_own_chunk(&payload, sequence, time_ns);
    trace_columns_free(&columns);
    return chunk;
}

bool recording_file_append_event(struct recording_file *file, const struct trace_event *event,
                                 struct error *error)
{
    return append_own_bytes(file, recording_file_encode_event(event, file->own_chunks), error);
}

static bool write_beginning(struct recording_file *file, struct error *error)
{
    Perfd__Session as_started = *file->session;
    Perfd__Opening opening = PERFD__OPENING__INIT;
    opening.session = &as_started;
    opening.device = device_describe();
    opening.version = PERFD_VERSION;
    opening.started_ns = file->started_ns;
    Perfd__Chunk payload = PERFD__CHUNK__INIT;
    payload.opening = &opening;

    uint8_t header[RECORDING_HEADER_SIZE];
    recording_header_write(header);
    bool written =
        append_bytes(file, header, sizeof header, error) && append_own_chunk(file, &payload, 0, error);
    message_free(opening.device);
    file->opening_size = file->session->bytes;
    return written;
}

static bool open_file(struct recording_file *file, const struct state_dir *dir, Perfd__Session *session,
                      int flags, struct error *error)
{
    session->bytes = session->samples = session->lost = 0;
    file->session = session;
    file->own_chunks = 0;
    file->path = state_dir_recording_path(dir, session->id);
    file->fd = open(file->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0600);
    return file->fd >= 0 || FAIL_ERRNO(error, "cannot open %s", file->path);
}

bool recording_file_create(struct recording_file *file, const struct state_dir *dir, Perfd__Session *session,
                           struct error *error)
{
    if (!open_file(file, dir, session, O_EXCL, error))
        return false;
    if (write_beginning(file, error))
        return true;
    unlink(file->path);
    return false;
}

static void count_chunk(struct recording_file *file, const struct scanned_chunk *chunk)
{
    Perfd__Session *session = file->session;
    session->bytes = chunk->offset + chunk->size;
    file->opening_size = file->opening_size ? file->opening_size : session->bytes;
    session->samples += chunk->header.samples;
    session->lost += chunk->header.lost;
    if (chunk->header.stream == DAEMON_STREAM)
        file->own_chunks = chunk->header.sequence + 1;
}

static bool is_in_earlier_segment(const struct chunk_header *one, const struct chunk_header *other)
{
    return one->stream != other->stream ? one->stream < other->stream : one->segment < other->segment;
}

bool recording_file_rewind(struct recording_file *file, const struct chunk_header *next, struct error *error)
{
    file->session->bytes = file->opening_size;
    file->session->samples = file->session->lost = 0;
    file->own_chunks = 1;
    struct scanner *scanner = scanner_open(file->fd, file->path, error);
    if (!scanner)
        return false;
    struct scanned_chunk chunk;
    enum scan_result result;
    while ((result = scanner_next(scanner, &chunk, error)) == SCAN_CHUNK &&
           (chunk.offset < file->opening_size || is_in_earlier_segment(&chunk.header, next)))
        count_chunk(file, &chunk);
    scanner_close(scanner);
    return result != SCAN_ERROR && (cut_back(file) || FAIL_ERRNO(error, "cannot truncate %s", file->path));
}

static bool count_good_chunks(struct scanner *scanner, struct recording_file *file, Perfd__Chunk **closing,
                              uint64_t *span_ns, struct error *error)
{
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    struct scanned_chunk chunk;
    enum scan_result result;
    while ((result = scanner_next(scanner, &chunk, error)) != SCAN_END && result != SCAN_ERROR) {
        if (result != SCAN_CHUNK)
            continue;
        count_chunk(file, &chunk);
        if (chunk.header.stream != DAEMON_STREAM) {
            first_ns = MIN(first_ns, chunk.header.first_ns);
            last_ns = MAX(last_ns, chunk.header.last_ns);
            continue;
        }
        // Of the daemon's chunks after the first, only the closing one has no time.
        if (chunk.header.sequence > 0 && !chunk.header.first_ns && !*closing)
            *closing = chunk_decode(chunk.bytes, &chunk.header);
    }
    *span_ns = last_ns - MIN(first_ns, last_ns);
    return result == SCAN_END;
}

bool recording_file_recover(struct recording_file *file, const struct state_dir *dir, Perfd__Session *session,
                            Perfd__Chunk **closing, uint64_t *span_ns, struct error *error)
{
    *closing = NULL;
    *span_ns = 0;
    if (!open_file(file, dir, session, 0, error))
        return false;
    // A power cut before the first sync can leave an empty file, or one of zeros.
    struct scanner *scanner = scanner_open(file->fd, file->path, error);
    bool scanned = scanner ? count_good_chunks(scanner, file, closing, span_ns, error)
                           : error_is(error, ERROR_BAD_RECORDING);
    scanner_close(scanner);
    if (!scanned)
        return false;
    if (!cut_back(file))
        return FAIL_ERRNO(error, "cannot truncate %s", file->path);
    return session->bytes > 0 || write_beginning(file, error);
}

bool recording_file_append_closing(struct recording_file *file, struct state_dir *dir, Perfd__State state,
                                   const char *reason, const char *message, struct error *error)
{
    Perfd__Closing closing = PERFD__CLOSING__INIT;
    closing.state = state;
    closing.reason = (char *)reason;
    closing.message = (char *)message;
    closing.stopped_ns = file->stopped_ns;
    Perfd__Chunk payload = PERFD__CHUNK__INIT;
    payload.closing = &closing;
    if (append_own_chunk(file, &payload, 0, error))
        return true;
    if (!error_is(error, ERROR_DISK_FULL) || !state_dir_release_reserve(dir))
        return false;

    bool appended = append_own_chunk(file, &payload, 0, error);
    // The rest goes back before another session's samples can take it.
    struct error ignored;
    state_dir_take_reserve(dir, &ignored);
    return appended;
}

bool recording_file_sync(const struct recording_file *file, const struct state_dir *dir, bool name_too,
                         struct error *error)
{
    return (fdatasync(file->fd) == 0 && (!name_too || fsync(state_dir_recordings_fd(dir)) == 0)) ||
           FAIL_ERRNO(error, "cannot put %s on disk", file->path);
}

void recording_file_close(struct recording_file *file)
{
    if (file->path)
        io_close(&file->fd);
    free(file->path);
    file->path = NULL;
}
