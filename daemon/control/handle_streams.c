// Requests that are answered with a stream, at the pace of the client's reading: list, pull and watch.
#include <inttypes.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/session_state.h"
#include "daemon/control/operation.h"
#include "daemon/sessions/store/ring_view.h"

enum {
    // With its framing, just under a buffer of 64 KiB.
    PIECE_SIZE = 63 << 10,
    PAGE_SIZE_BYTES = 32 << 10,
    MAX_UNSENT_CHANGES = 1024,
    UNSENT_CHANGE_MEMORY = 64,
};

static enum progress advance_list(struct operation *operation)
{
    session_list page = {0};
    struct error error;
    bool more = false;
    bool listed = sessions_list(operation->service->sessions, operation->request->list,
                                &operation->list_cursor, PAGE_SIZE_BYTES, &page, &more, &error);
    if (listed)
        operation_reply_sessions(operation, &page, more);
    FREE_MESSAGES(&page);
    return !listed ? operation_fail(operation, &error) : more ? CONTINUES : FINISHED;
}

static bool check_has_recording(const Perfd__Session *session, struct error *error)
{
    if (session->evicted[0])
        return FAIL(error, ERROR_NOT_FOUND,
                    "the recording of session %s was evicted, for the quota's limit on %s", session->id,
                    session->evicted);
    return session->bytes ||
           FAIL(error, ERROR_NOT_FOUND, "session %s has no recording: %s", session->id, session->message);
}

// A refusal of the newest would let stalled clients keep all others from a ring.
static void admit_ring_pull(struct operation *operation)
{
    struct operation **all = operation->service->ring_pulls, **place = all;
    for (size_t i = 1; *place && i < MAX_RING_PULLS; i++)
        if (!all[i] || all[i]->ring_read_ns < (*place)->ring_read_ns)
            place = &all[i];
    if (*place) {
        ring_view_close((*place)->ring);
        (*place)->ring = NULL;
    }
    *place = operation;
    operation->end = ring_view_size(operation->ring);
}

static bool begin_pull(struct operation *operation, struct error *error)
{
    const Perfd__Pull *pull = operation->request->pull;
    Perfd__Session *session = sessions_find(operation->service->sessions, pull->id, error);
    if (!session)
        return false;
    operation->begun = true;
    operation->cursor = pull->offset;
    operation->end = session->bytes;
    bool has_recording = check_has_recording(session, error);
    message_free(session);
    if (!has_recording ||
        !sessions_view_ring(operation->service->sessions, pull->id, &operation->ring, error))
        return false;
    if (operation->ring && pull->offset)
        return FAIL(error, ERROR_INVALID,
                    "the ring %s has moved on, so its download cannot resume; trigger it, and pull the save",
                    pull->id);
    if (operation->ring)
        admit_ring_pull(operation);
    return pull->offset <= operation->end ||
           FAIL(error, ERROR_INVALID,
                "session %s has %" PRIu64 " bytes, so a download cannot resume at %" PRIu64, pull->id,
                operation->end, pull->offset);
}

// The file is opened for each piece, so that a stalled download holds no descriptor and no deleted file.
// A ring's files cannot be, since the ring deletes them.
static bool read_piece(struct operation *operation, uint8_t *piece, size_t size, struct error *error)
{
    const char *id = operation->request->pull->id;
    if (operation->ring) {
        operation->ring_read_ns = monotonic_ns();
        return ring_view_read(operation->ring, operation->cursor, piece, size, error);
    }
    if (operation->ring_read_ns)
        return FAIL(
            error, ERROR_LIMIT,
            "more than %d downloads of running rings were under way, and this one had waited longest; "
            "pull %s again, or trigger it and pull the save",
            MAX_RING_PULLS, id);
    int fd = sessions_open_recording(operation->service->sessions, id, error);
    if (fd < 0)
        return false;
    ssize_t count = io_read_at(fd, piece, size, operation->cursor);
    io_close(&fd);
    if (count < 0)
        return FAIL_ERRNO(error, "cannot read the recording of session %s", id);
    return (size_t)count == size ||
           FAIL(error, ERROR_IO, "the recording of session %s has been cut short since perfd wrote it", id);
}

static enum progress advance_pull(struct operation *operation)
{
    struct error error;
    if (!operation->begun && !begin_pull(operation, &error))
        return operation_fail(operation, &error);
    uint8_t piece[PIECE_SIZE];
    size_t size = MIN(sizeof piece, operation->end - operation->cursor);
    if (!read_piece(operation, piece, size, &error))
        return operation_fail(operation, &error);

    Perfd__Data data = PERFD__DATA__INIT;
    data.offset = operation->cursor;
    data.bytes = (ProtobufCBinaryData){size, piece};
    data.total = operation->end;
    operation->cursor += size;
    return operation_reply(operation, REPLY(DATA, .data = &data), operation->cursor < operation->end);
}

static enum progress begin_watch(struct operation *operation)
{
    struct sessions *sessions = operation->service->sessions;
    const char *id = operation->request->watch->id;
    Perfd__List active = PERFD__LIST__INIT;
    active.active = true;
    session_list page = {0};
    struct error error;
    bool more;
    Perfd__Session *one = id[0] ? sessions_find(sessions, id, &error) : NULL;
    if (one)
        VEC_PUSH(&page, one);
    bool found =
        id[0] ? one != NULL
              : sessions_list(sessions, &active, &operation->list_cursor, SIZE_MAX, &page, &more, &error);

    more = found && (!one || !state_is_final(one->state));
    if (found)
        operation_reply_sessions(operation, &page, more);
    FREE_MESSAGES(&page);
    operation->begun = true;
    return !found ? operation_fail(operation, &error) : more ? WAITS : FINISHED;
}

static enum progress send_change(struct operation *operation, const Perfd__Session *session)
{
    bool last = operation->request->watch->id[0] && state_is_final(session->state);
    operation_reply_session(operation, session, !last);
    return last ? FINISHED : operation->unsent_ids.count ? CONTINUES : WAITS;
}

// A client that fell behind gets each changed session once, as it is by then.
static enum progress advance_watch(struct operation *operation)
{
    if (!operation->begun)
        return begin_watch(operation);
    string_list *unsent = &operation->unsent_ids;
    Perfd__Session removed = PERFD__SESSION__INIT;
    removed.id = unsent->items[0];
    removed.removed = true;
    memmove(unsent->items, unsent->items + 1, --unsent->count * sizeof *unsent->items);
    operation->memory -= UNSENT_CHANGE_MEMORY;

    struct error error;
    Perfd__Session *session = sessions_find(operation->service->sessions, removed.id, &error);
    enum progress progress = session || error_is(&error, ERROR_NOT_FOUND)
                                 ? send_change(operation, session ? session : &removed)
                                 : operation_fail(operation, &error);
    message_free(session);
    free(removed.id);
    return progress;
}

static enum progress notice_watched(struct operation *operation, const Perfd__Session *session,
                                    const struct error *failure, bool congested)
{
    const char *id = operation->request->watch->id;
    if (!operation->begun || failure || (id[0] && strcmp(id, session->id) != 0))
        return operation->progress;
    if (!congested && operation->unsent_ids.count == 0)
        return send_change(operation, session);

    VEC_EACH (unsent, &operation->unsent_ids)
        if (strcmp(*unsent, session->id) == 0)
            return CONTINUES;
    if (operation->unsent_ids.count == MAX_UNSENT_CHANGES) {
        struct error error;
        error_set(&error, ERROR_LIMIT,
                  "the watch fell more than %d sessions behind; list them, and watch again",
                  MAX_UNSENT_CHANGES);
        return operation_fail(operation, &error);
    }
    VEC_PUSH(&operation->unsent_ids, xstrdup(session->id));
    operation->memory += UNSENT_CHANGE_MEMORY;
    return CONTINUES;
}

const struct handler stream_handlers[] = {
    {REQUEST(LIST), .advance = advance_list},
    {REQUEST(PULL), .advance = advance_pull},
    {REQUEST(WATCH), advance_watch, notice_watched},
    {0},
};
