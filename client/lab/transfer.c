#include "client/lab/transfer.h"

#include "client/device/transport/requests.h"
#include "client/text/print.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

// A batch shares the syncs of the folder and of the index.
enum {
    BATCH_SESSIONS = 64,
    BATCH_BYTES = 16 << 20,
};

typedef VEC(Perfd__Session *) session_list;

struct pass {
    struct transfer *transfer;
    struct connection *connection;
    session_list claimed; // the batch: those that the collection has, or will once `arrivals` are in it
    VEC(struct arrival) arrivals;
    uint64_t batch_bytes;
    bool has_failed, is_over;
    struct error *first_error;
};

static void fail(struct pass *pass, const struct error *error)
{
    if (!pass->has_failed)
        *pass->first_error = *error;
    pass->has_failed = true;
    pass->is_over |= error_is(error, ERROR_UNREACHABLE) || error_is(error, ERROR_BAD_MESSAGE) ||
                     error_is(error, ERROR_DISK_FULL);
}

static void keep_ended(const Perfd__Session *session, void *list)
{
    if (state_is_final(session->state))
        VEC_PUSH((session_list *)list, message_copy(&session->base));
}

// A recording that cannot be pulled may have been evicted since the list was made.
static bool fetch(const struct pass *pass, Perfd__Session *session, struct stored_file *file,
                  struct error *error)
{
    if (!session->bytes || stored_file_fetch(collection_folder(pass->transfer->collection), pass->connection,
                                             session, file, error))
        return true;
    *file = (struct stored_file){0};
    Perfd__Session *now = request_unpulled_session(pass->connection, session->id, error);
    bool was_evicted = now && now->evicted[0];
    if (was_evicted)
        message_set_string(&session->evicted, now->evicted);
    else if (now)
        error_set(error, ERROR_IO, "%s; 'perfctl -s %s rm %s' gives it up", error->message,
                  pass->transfer->serial, session->id);
    message_free(now);
    return was_evicted;
}

static void take(struct pass *pass, Perfd__Session *session)
{
    struct collection *collection = pass->transfer->collection;
    if (!collection_claim(collection, session->id))
        return;
    struct error error;
    struct arrival arrival = {.session = session};
    bool has_it;
    if (!collection_find(collection, session, &has_it, &error) ||
        !(has_it || fetch(pass, session, &arrival.file, &error))) {
        // Somebody may have removed it meanwhile.
        if (!error_is(&error, ERROR_NOT_FOUND))
            fail(pass, &error);
        collection_release(collection, session->id);
        return;
    }
    VEC_PUSH(&pass->claimed, session);
    if (!has_it)
        VEC_PUSH(&pass->arrivals, arrival);
    pass->batch_bytes += arrival.file.bytes;
}

static void count(struct transfer *transfer, const struct arrival *arrival)
{
    transfer->sessions++;
    transfer->recordings += arrival->file.bytes > 0;
    transfer->bytes += arrival->file.bytes;
    if (arrival->file.is_damaged)
        print_note("%s: session %s is damaged on the device, and was stored as it is", transfer->serial,
                   arrival->session->id);
    if (transfer->announce)
        transfer->announce(transfer, arrival);
}

static bool tell_device(const struct pass *pass, const Perfd__Session *session, struct error *error)
{
    Perfd__Session *told =
        request_session(pass->connection, PERFD__REQUEST__BODY_COLLECTED, session->id, NULL, error);
    bool knows = told || error_is(error, ERROR_NOT_FOUND);
    message_free(told);
    return knows;
}

static void finish_batch(struct pass *pass)
{
    struct transfer *transfer = pass->transfer;
    struct error error;
    bool is_stored =
        !pass->arrivals.count || collection_add(transfer->collection, transfer->serial, pass->arrivals.items,
                                                pass->arrivals.count, &error);
    if (!is_stored)
        fail(pass, &error);
    pass->is_over |= !is_stored;
    for (size_t i = 0; is_stored && i < pass->arrivals.count; i++)
        count(transfer, &pass->arrivals.items[i]);
    // A device whose own disk is full cannot note it, and still gives up the rest.
    VEC_EACH (session, &pass->claimed) {
        if (!pass->is_over && !(*session)->collected && !tell_device(pass, *session, &error)) {
            fail(pass, &error);
            pass->is_over &= !error_is(&error, ERROR_DISK_FULL);
        }
        collection_release(transfer->collection, (*session)->id);
    }
    pass->claimed.count = pass->arrivals.count = pass->batch_bytes = 0;
}

bool transfer_run(struct transfer *transfer, struct connection *connection, struct error *error)
{
    Perfd__List filter = PERFD__LIST__INIT;
    filter.uncollected = !transfer->again;
    session_list sessions = {0};
    struct pass pass = {.transfer = transfer, .connection = connection, .first_error = error};
    pass.is_over = pass.has_failed = !request_list(connection, &filter, keep_ended, &sessions, error);
    size_t taken = 0;
    while (!pass.is_over && !*transfer->stops && taken < sessions.count) {
        take(&pass, sessions.items[taken++]);
        if (pass.claimed.count == BATCH_SESSIONS || pass.batch_bytes >= BATCH_BYTES)
            finish_batch(&pass);
    }
    finish_batch(&pass);

    VEC_FREE(&pass.claimed);
    VEC_FREE(&pass.arrivals);
    bool took_all = taken == sessions.count;
    FREE_MESSAGES(&sessions);
    return !pass.has_failed && (took_all || FAIL(error, ERROR_BUSY, "interrupted")) &&
           collection_mark_complete(transfer->collection, transfer->serial, error);
}
