#include "daemon/sessions/sessions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/run_control.h"
#include "common/base/session_reasons.h"
#include "common/base/session_state.h"
#include "daemon/platform/android/android.h"
#include "daemon/sessions/black_box.h"
#include "daemon/sessions/session.h"
#include "daemon/sessions/store/recording_file.h"
#include "daemon/sessions/store/removal.h"
#include "daemon/sessions/store/session_info.h"
#include "daemon/spec/spec.h"

enum {
    MAX_LIVE_SESSIONS = 64,
    MAX_KEY_SIZE = 256,
};

struct sessions {
    struct session_host host;
    struct event *syncs_done, *android_jobs_done, *launches_done;
    VEC(struct session *) live;
    VEC(struct observer {
        session_observer *hear;
        void *context;
    })
    observers;
    bool shutting_down;
};

static void tell(const struct sessions *sessions, const Perfd__Session *session, const struct error *failure)
{
    VEC_EACH (observer, &sessions->observers)
        observer->hear(observer->context, session, failure);
}

static void on_changed(void *sessions, const Perfd__Session *session)
{
    tell(sessions, session, NULL);
}

static struct usage live_usage(void *context)
{
    const struct sessions *sessions = context;
    struct usage usage = {.recordings = sessions->live.count};
    VEC_EACH (session, &sessions->live) {
        usage.bytes += session_room(*session);
        usage.unwritten_bytes += session_room(*session) - (*session)->info->bytes;
    }
    return usage;
}

static bool make_room(void *context, uint64_t bytes, struct error *error)
{
    const struct sessions *sessions = context;
    if (sessions->shutting_down)
        return FAIL(error, ERROR_BUSY, "perfd is shutting down");
    if (sessions->live.count == MAX_LIVE_SESSIONS)
        return FAIL(error, ERROR_LIMIT, "%d sessions are running, which is the limit; stop one first",
                    MAX_LIVE_SESSIONS);
    catalog_retry_deferred(sessions->host.catalog);
    return retention_make_room(sessions->host.retention, 1, bytes, error) &&
           state_dir_take_reserve(sessions->host.dir, error);
}

static void on_added(void *context, struct session *session)
{
    struct sessions *sessions = context;
    VEC_PUSH(&sessions->live, session);
    on_changed(sessions, session->info);
}

static void on_ended(void *context, struct session *session, const struct error *failure)
{
    struct sessions *sessions = context;
    VEC_EACH (slot, &sessions->live)
        if (*slot == session)
            *slot = sessions->live.items[--sessions->live.count];
    tell(sessions, session->info, failure);
    session_free(session);
    retention_review(sessions->host.retention);
    // A burst of clients and sessions leaves holes in the heap, which free alone never gives back.
    malloc_trim(0);
}

static void on_jobs_done(evutil_socket_t fd, short events, void *worker)
{
    (void)fd, (void)events;
    worker_collect(worker);
}

static bool start_worker(struct event_base *loop, const char *name, struct worker **worker,
                         struct event **done, struct error *error)
{
    if (!(*worker = worker_start(name, error)))
        return false;
    *done = event_new(loop, worker_fd(*worker), EV_READ | EV_PERSIST, on_jobs_done, *worker);
    event_add(*done, NULL);
    return true;
}

static void stop_worker(struct worker *worker, struct event *done)
{
    if (done)
        event_free(done);
    worker_stop(worker);
}

struct sessions *sessions_open(struct event_base *loop, struct state_dir *dir, struct error *error)
{
    struct sessions *sessions = NEW(struct sessions);
    struct session_host *host = &sessions->host;
    *host = (struct session_host){.loop = loop,
                                  .children = children_new(loop),
                                  .dir = dir,
                                  .context = sessions,
                                  .make_room = make_room,
                                  .added = on_added,
                                  .changed = on_changed,
                                  .ended = on_ended};
    if (!(host->catalog = catalog_open(dir, error)) || !repair_state(host->catalog, dir, error) ||
        !(host->retention = retention_open(
              &(struct retention_host){loop, host->catalog, dir, sessions, live_usage, on_changed}, error)) ||
        !start_worker(loop, "perfd-syncer", &host->syncer, &sessions->syncs_done, error) ||
        (android_is_present() &&
         (!start_worker(loop, "perfd-android", &host->android_jobs, &sessions->android_jobs_done, error) ||
          !start_worker(loop, "perfd-launches", &host->launches, &sessions->launches_done, error)))) {
        sessions_close(sessions);
        return NULL;
    }
    host->tracer = tracer_link_open(loop, host->children, dir);
    return sessions;
}

void sessions_close(struct sessions *sessions)
{
    if (!sessions)
        return;
    stop_worker(sessions->host.android_jobs, sessions->android_jobs_done);
    stop_worker(sessions->host.launches, sessions->launches_done);
    stop_worker(sessions->host.syncer, sessions->syncs_done);
    retention_close(sessions->host.retention);
    catalog_close(sessions->host.catalog);
    tracer_link_close(sessions->host.tracer);
    children_free(sessions->host.children);
    VEC_FREE(&sessions->live);
    VEC_FREE(&sessions->observers);
    free(sessions);
}

void sessions_observe(struct sessions *sessions, session_observer *observer, void *context)
{
    VEC_PUSH(&sessions->observers, (struct observer){observer, context});
}

struct catalog *sessions_catalog(const struct sessions *sessions)
{
    return sessions->host.catalog;
}

static struct session *find_live(const struct sessions *sessions, const char *id)
{
    VEC_EACH (session, &sessions->live)
        if (strcmp((*session)->info->id, id) == 0)
            return *session;
    return NULL;
}

// The catalogue hears of a session only at its start and its end. Takes over `stored`, which may be NULL.
static Perfd__Session *bring_up_to_date(const struct sessions *sessions, Perfd__Session *stored)
{
    if (!stored || state_is_final(stored->state))
        return stored;
    const struct session *live = find_live(sessions, stored->id);
    const Perfd__Session *newer =
        live ? live->info : catalog_find_deferred(sessions->host.catalog, stored->id);
    if (!newer)
        return stored;
    message_free(stored);
    return message_copy(&newer->base);
}

// A session that is still starting is not in the catalogue yet, and neither is its key.
static bool find_key(struct sessions *sessions, const struct request_key *key, Perfd__Session **result,
                     struct error *error)
{
    if (!spec_check_text(key->text, MAX_KEY_SIZE, "the request key", error))
        return false;
    VEC_EACH (session, &sessions->live) {
        const struct request_key *known = &(*session)->key;
        if (!key->text[0] || strcmp(known->text, key->text) != 0)
            continue;
        if (known->fingerprint.len != key->fingerprint.len ||
            memcmp(known->fingerprint.data, key->fingerprint.data, key->fingerprint.len) != 0) {
            catalog_explain_key_conflict(key, (*session)->info->id, error);
            return false;
        }
        *result = message_copy(&(*session)->info->base);
        return true;
    }
    bool searched = catalog_find_key(sessions->host.catalog, key, result, error);
    *result = bring_up_to_date(sessions, *result);
    return searched;
}

// Another launch would take the screen, and the touches with it.
static bool check_screen_is_free(const struct sessions *sessions, const Perfd__Spec *spec,
                                 struct error *error)
{
    VEC_EACH (session, &sessions->live)
        if (spec->launch && run_is_controlled((*session)->info->spec))
            return FAIL(error, ERROR_BUSY, "session %s is a controlled run, and has the screen until it ends",
                        (*session)->info->id);
    return true;
}

static Perfd__Session *start_new(struct sessions *sessions, Perfd__Spec *spec, const struct request_key *key,
                                 struct error *error)
{
    spec_fill_defaults(spec);
    struct session *session =
        check_screen_is_free(sessions, spec, error) &&
                make_room(sessions, perfd__spec__get_packed_size(spec) + OPENING_ROOM + 2 * CLOSING_ROOM,
                          error)
            ? session_start(&sessions->host, spec, key, error)
            : NULL;
    if (!session)
        return NULL;
    VEC_PUSH(&sessions->live, session);
    return message_copy(&session->info->base);
}

Perfd__Session *sessions_start(struct sessions *sessions, Perfd__Spec *spec, const char *key_text,
                               struct error *error)
{
    if (!spec_check(spec, error))
        return NULL;
    struct request_key key = {key_text, spec_fingerprint(spec)};
    Perfd__Session *session = NULL;
    if (find_key(sessions, &key, &session, error) && !session)
        session = start_new(sessions, spec, &key, error);
    free(key.fingerprint.data);
    return session;
}

Perfd__Session *sessions_trigger(struct sessions *sessions, const Perfd__TriggerRequest *request,
                                 const char *key_text, struct error *error)
{
    // No Spec packs to bytes that begin with a 1, nor does a removal's fingerprint.
    char *fingerprint = xasprintf("\1%s %" PRIu64, request->id, request->after_ns);
    struct request_key key = {key_text, {strlen(fingerprint), (uint8_t *)fingerprint}};
    Perfd__Session *saved = NULL;
    if (find_key(sessions, &key, &saved, error) && !saved) {
        struct session *ring = find_live(sessions, request->id);
        const struct session *save = ring ? black_box_trigger(ring, request->after_ns, &key, error) : NULL;
        Perfd__Session *ended = ring ? NULL : sessions_find(sessions, request->id, error);
        if (ended)
            black_box_explain_no_ring(ended, error);
        message_free(ended);
        saved = save ? message_copy(&save->info->base) : NULL;
    }
    free(fingerprint);
    return saved;
}

bool sessions_add_unrun(struct sessions *sessions, const Perfd__Spec *spec, const char *key_text,
                        const struct error *cause, uint64_t due_unix_ns, struct error *error)
{
    Perfd__Session *session = session_info_new(spec, error);
    if (!session)
        return false;
    session->state = PERFD__STATE__STATE_FAILED;
    message_set_string(&session->reason, cause->code);
    message_set_string(&session->message, cause->message);
    session->started_unix_ns = session->ended_unix_ns = due_unix_ns;
    struct request_key key = {key_text, spec_fingerprint(spec)};
    bool added = catalog_add(sessions->host.catalog, session, &key, error);
    if (added)
        tell(sessions, session, NULL);
    free(key.fingerprint.data);
    message_free(session);
    return added;
}

Perfd__Session *sessions_find(struct sessions *sessions, const char *id, struct error *error)
{
    return bring_up_to_date(sessions, catalog_find(sessions->host.catalog, id, error));
}

void sessions_stop(struct sessions *sessions, const char *id)
{
    struct session *session = find_live(sessions, id);
    if (session)
        session_stop(session, PERFD__STATE__STATE_DONE, REASON_STOPPED, "a client stopped it");
}

// A save that is still running gets what its ring does.
static bool is_addressed(const Perfd__Mark *mark, const Perfd__Session *session)
{
    return !mark->id[0] || strcmp(mark->id, session->id) == 0 ||
           (session->trigger && strcmp(mark->id, session->trigger->ring) == 0);
}

bool sessions_mark(struct sessions *sessions, const Perfd__Mark *mark, session_list *marked,
                   struct error *error)
{
    uint64_t now = monotonic_ns();
    if (!spec_check_text(mark->text, MAX_MARK_SIZE, "the marker", error))
        return false;
    if (!mark->text[0])
        return FAIL(error, ERROR_INVALID, "the marker is empty");
    bool all_marked = true;
    // A save that the mark triggers joins the list, and has the mark from its ring.
    for (size_t i = 0, count = sessions->live.count; i < count; i++) {
        struct session *session = sessions->live.items[i];
        const Perfd__Session *info = session->info;
        if (session->phase != RECORDING || !is_addressed(mark, info))
            continue;
        all_marked = session_mark(session, now, mark->text, error) && all_marked;
        VEC_PUSH(marked, message_copy(&info->base));
    }
    if (marked->count == 0)
        return FAIL(error, ERROR_NOT_FOUND, "no session %s%s%sis running, so nothing was marked",
                    mark->id[0] ? "called " : "", mark->id, mark->id[0] ? " " : "");
    return all_marked;
}

static Perfd__Session *remove_stored(struct sessions *sessions, const char *id, const struct request_key *key,
                                     struct error *error)
{
    if (find_live(sessions, id)) {
        error_set(error, ERROR_BUSY, "session %s is still running; stop it first", id);
        return NULL;
    }
    Perfd__Session *session = sessions_find(sessions, id, error);
    if (!session || !removal_remove(sessions->host.catalog, sessions->host.dir, session, key, error)) {
        message_free(session);
        return NULL;
    }
    catalog_retry_deferred(sessions->host.catalog);
    tell(sessions, session, NULL);
    return session;
}

Perfd__Session *sessions_remove(struct sessions *sessions, const char *id, const char *key_text,
                                struct error *error)
{
    // No Spec packs to bytes that begin with a zero.
    size_t size = strlen(id) + 1;
    struct request_key key = {key_text, {size, xcalloc(size + 1, 1)}};
    memcpy(key.fingerprint.data + 1, id, size);
    Perfd__Session *session = NULL;
    if (find_key(sessions, &key, &session, error) && !session)
        session = remove_stored(sessions, id, &key, error);
    free(key.fingerprint.data);
    return session;
}

static bool check_flag(const Perfd__Session *session, enum session_flag flag, struct error *error)
{
    if (flag == SESSION_PINNED && session->evicted[0])
        return FAIL(error, ERROR_NOT_FOUND, "the recording of session %s has been evicted already",
                    session->id);
    return flag != SESSION_COLLECTED || state_is_final(session->state) ||
           FAIL(error, ERROR_BUSY, "session %s is still running, so it cannot have been collected",
                session->id);
}

Perfd__Session *sessions_flag(struct sessions *sessions, const char *id, enum session_flag flag,
                              struct error *error)
{
    catalog_retry_deferred(sessions->host.catalog);
    Perfd__Session *session = sessions_find(sessions, id, error);
    struct session *live = find_live(sessions, id);
    bool flagged = session && check_flag(session, flag, error);
    if (flagged) {
        session->collected |= flag == SESSION_COLLECTED;
        session->pinned = flag == SESSION_COLLECTED ? session->pinned : flag == SESSION_PINNED;
        flagged = live ? session_set_pinned(live, session->pinned, error)
                       : catalog_update(sessions->host.catalog, session, error);
    }
    if (!flagged) {
        message_free(session);
        return NULL;
    }
    retention_review(sessions->host.retention);
    return session;
}

bool sessions_set_quota(struct sessions *sessions, const Perfd__Quota *quota, struct error *error)
{
    return retention_set_quota(sessions->host.retention, quota, error);
}

struct page_maker {
    const struct sessions *sessions;
    const Perfd__List *filter;
    session_list *page;
    size_t room;
};

// The catalogue may be behind a session's state.
static bool is_in_chosen_state(const Perfd__List *filter, Perfd__State state)
{
    bool chosen = filter->n_states == 0;
    for (size_t i = 0; i < filter->n_states; i++)
        chosen |= filter->states[i] == state;
    return chosen && !(filter->active && state_is_final(state));
}

static bool add_to_page(Perfd__Session *session, void *context)
{
    struct page_maker *maker = context;
    session = bring_up_to_date(maker->sessions, session);
    maker->room -= MIN(maker->room, perfd__session__get_packed_size(session));
    if (!is_in_chosen_state(maker->filter, session->state))
        message_free(session);
    else
        VEC_PUSH(maker->page, session);
    return maker->room > 0;
}

bool sessions_list(struct sessions *sessions, const Perfd__List *filter, struct list_cursor *cursor,
                   size_t max_bytes, session_list *page, bool *more, struct error *error)
{
    if (filter->n_labels > MAX_LABELS)
        return FAIL(error, ERROR_LIMIT, "%zu labels are more than the limit of %d", filter->n_labels,
                    MAX_LABELS);
    struct page_maker maker = {sessions, filter, page, max_bytes};
    return catalog_list(sessions->host.catalog, filter, cursor, add_to_page, &maker, more, error);
}

bool sessions_view_ring(struct sessions *sessions, const char *id, struct ring_view **view,
                        struct error *error)
{
    const struct session *session = find_live(sessions, id);
    *view = NULL;
    return !session || black_box_view(session, view, error);
}

int sessions_open_recording(struct sessions *sessions, const char *id, struct error *error)
{
    char *path = state_dir_recording_path(sessions->host.dir, id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot open the recording of session %s", id);
    free(path);
    return fd;
}

bool sessions_status(struct sessions *sessions, Perfd__Status *status, struct error *error)
{
    status->state_dir = (char *)state_dir_path(sessions->host.dir);
    status->active_sessions = sessions->live.count;
    status->free_bytes = state_dir_free_bytes(sessions->host.dir);
    status->quota = (Perfd__Quota *)retention_quota(sessions->host.retention);
    return catalog_totals(sessions->host.catalog, status, error);
}

void sessions_shut_down(struct sessions *sessions)
{
    sessions->shutting_down = true;
    VEC_EACH (session, &sessions->live)
        if ((*session)->outcome == PERFD__STATE__STATE_UNKNOWN)
            session_stop(*session, PERFD__STATE__STATE_INTERRUPTED, REASON_DAEMON_STOPPED,
                         "perfd was told to exit");
}

size_t sessions_live_count(const struct sessions *sessions)
{
    return sessions->live.count;
}
