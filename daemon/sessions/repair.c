#include "daemon/sessions/sessions.h"

#include "common/base/message.h"
#include "common/base/session_reasons.h"
#include "common/base/session_state.h"
#include "daemon/platform/linux/log.h"
#include "daemon/sessions/black_box.h"
#include "daemon/sessions/store/catalog_list.h"
#include "daemon/sessions/store/recording_file.h"
#include "daemon/sessions/store/removal.h"
#include "daemon/sessions/store/ring_store.h"

static bool collect(Perfd__Session *session, void *context)
{
    VEC_PUSH((session_list *)context, session);
    return true;
}

// A recording that cannot be repaired is left as it is; its session ends all the same.
static void end_session(Perfd__Session *session, struct state_dir *dir)
{
    struct recording_file file = {0};
    struct error error;
    Perfd__Chunk *last;
    uint64_t span_ns;
    bool repaired = recording_file_recover(&file, dir, session, &last, &span_ns, &error);

    // The crash may have come between the closing chunk and the catalogue.
    const Perfd__Closing *closing =
        last && last->closing && state_is_final(last->closing->state) ? last->closing : NULL;
    session->state = closing ? closing->state : PERFD__STATE__STATE_INTERRUPTED;
    message_set_string(&session->reason, closing ? closing->reason : REASON_DAEMON_DIED);
    message_set_string(&session->message,
                       closing ? closing->message : "perfd was killed, or the device went down");
    session->ended_unix_ns = session->started_unix_ns + span_ns;

    bool is_ring = session->spec->ring_ns && !session->trigger;
    char *ring_folder = state_dir_ring_path(dir, session->id);
    if (!repaired || (is_ring && !closing && !black_box_recover(&file, dir, &error)) ||
        (!closing && !recording_file_append_closing(&file, dir, session->state, session->reason,
                                                    session->message, &error)) ||
        !recording_file_sync(&file, dir, true, &error))
        log_error("session %s: %s", session->id, error.message);
    else if (is_ring)
        ring_store_delete(ring_folder);
    free(ring_folder);
    log_info("session %s was running at the last exit, and is now %s", session->id,
             state_name(session->state));
    message_free(last);
    recording_file_close(&file);
}

bool repair_state(struct catalog *catalog, struct state_dir *dir, struct error *error)
{
    removal_resume(catalog, dir);

    Perfd__List active = PERFD__LIST__INIT;
    active.active = true;
    session_list sessions = {0};
    struct list_cursor cursor = {0};
    bool more;
    bool listed = catalog_list(catalog, &active, &cursor, collect, &sessions, &more, error);
    VEC_EACH (session, &sessions) {
        end_session(*session, dir);
        catalog_update_or_defer(catalog, *session);
        message_free(*session);
    }
    VEC_FREE(&sessions);
    return listed;
}
