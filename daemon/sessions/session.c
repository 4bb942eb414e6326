#include "daemon/sessions/session.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/run_control.h"
#include "common/base/session_reasons.h"
#include "common/base/session_state.h"
#include "daemon/platform/linux/log.h"
#include "daemon/platform/linux/timer.h"
#include "daemon/sessions/black_box.h"
#include "daemon/sessions/launch.h"
#include "daemon/sessions/store/session_info.h"

#define STATE(name) PERFD__STATE__STATE_##name

enum {
    // How long a recorder may be silent while it is starting or stopping.
    START_TIMEOUT_SECONDS = 60,
    STOP_TIMEOUT_SECONDS = 20,
    // A duration counts from when the app is found. The wait has this long, or the duration if that is
    // longer.
    APP_WAIT_SECONDS = 3600,
    MAX_EVENT_CHUNK_SIZE = MAX_MARK_SIZE + 256,
    MAX_NOTES = 32,
    MAX_NOTE_SIZE = 512,
};

// A ring need have none.
static void set_deadline(struct session *session, uint64_t at_least_ns)
{
    uint64_t duration_ns = session->info->spec->duration_ns;
    if (duration_ns)
        timer_set(session->timer, MAX(duration_ns, at_least_ns));
    else
        evtimer_del(session->timer);
}

static void set_outcome(struct session *session, Perfd__State state, const char *reason, const char *message)
{
    // A target that had exited is a better reason than a request to stop that raced with it, and chunks left
    // out at the size limit matter more than either.
    bool overrides_done =
        state != STATE(DONE) || strcmp(reason, REASON_SIZE_LIMIT) == 0 ||
        (strcmp(reason, REASON_TARGET_EXITED) == 0 && error_is(&session->cause, REASON_STOPPED));
    if (session->outcome == STATE(UNKNOWN) || (session->outcome == STATE(DONE) && overrides_done)) {
        session->outcome = state;
        error_set(&session->cause, reason, "%s", message);
    }
}

static void stop_at(struct session *session, uint64_t time_ns, Perfd__State state, const char *reason,
                    const char *message)
{
    if (session->phase == CLOSING)
        return;
    set_outcome(session, state, reason, message);
    if (session->phase == STARTING) {
        timer_set(session->timer, 0);
    } else if (session->phase == RECORDING) {
        session->phase = STOPPING;
        session->sink->stop(session, time_ns);
    }
}

void session_stop(struct session *session, Perfd__State state, const char *reason, const char *message)
{
    stop_at(session, monotonic_ns(), state, reason, message);
}

static void stop_for_error(struct session *session, const struct error *error)
{
    bool refuses_start = session->phase == STARTING && session->outcome == STATE(UNKNOWN);
    session_stop(session, error_is(error, REASON_RECORDER_DIED) ? STATE(INTERRUPTED) : STATE(FAILED),
                 error->code, error->message);
    if (refuses_start)
        error_set_remedy(&session->cause, error->remedy);
}

// ---- Syncing: one job at a time, on the syncer's thread ----

static void request_sync(struct session *session)
{
    session->needs_sync = session->syncing;
    if (!session->syncing)
        worker_submit(session->host->syncer, &session->sync_job);
    session->syncing = true;
}

static void run_sync(struct job *job)
{
    struct session *session = (struct session *)job;
    if (!recording_file_sync(&session->file, session->host->dir, !session->name_synced, &session->sync_error))
        session->sync_failed = true;
    session->name_synced = true;
}

static void publish_end(struct session *session)
{
    Perfd__Session *info = session->info;
    info->state = session->outcome;
    message_set_string(&info->reason, session->cause.code);
    message_set_string(&info->message, session->cause.message);
    if (session->sink->close)
        session->sink->close(session);
    catalog_update_or_defer(session->host->catalog, info);
    log_info("session %s is %s: %s", info->id, state_name(info->state), info->message);
    session->host->ended(session->host->context, session, NULL);
}

static void finish_sync(struct job *job)
{
    struct session *session = (struct session *)job;
    session->syncing = false;
    if (session->sync_failed) {
        set_outcome(session, STATE(FAILED), session->sync_error.code, session->sync_error.message);
        stop_for_error(session, &session->sync_error);
    }
    if (session->needs_sync)
        request_sync(session);
    else if (session->phase == CLOSING)
        publish_end(session);
}

// ---- The sink that is the recording itself ----

bool session_append_chunk(struct session *session, ProtobufCBinaryData chunk,
                          const struct chunk_header *header, struct error *error)
{
    if (!recording_file_append(&session->file, chunk, header, error))
        return false;
    request_sync(session);
    return true;
}

static bool write_chunk(struct session *session, const Perfd__RecorderChunk *chunk,
                        const struct chunk_header *header, struct error *error)
{
    return retention_make_room(session->host->retention, 0, chunk->whole.len, error) &&
           session_append_chunk(session, chunk->whole, header, error);
}

bool session_append_event(struct session *session, const struct trace_event *event, struct error *error)
{
    if (!recording_file_append_event(&session->file, event, error))
        return false;
    request_sync(session);
    return true;
}

void session_stop_recorders(struct session *session, uint64_t time_ns)
{
    timer_set(session->timer, STOP_TIMEOUT_SECONDS * NS_PER_SECOND);
    session->file.stopped_ns = MAX(time_ns, session->file.started_ns);
    recorder_set_stop(session->recorders, session->file.stopped_ns);
}

static const struct sink file_sink = {
    .write_chunk = write_chunk, .write_event = session_append_event, .stop = session_stop_recorders};

// ---- The recorders ----

static void write_closing(struct session *session)
{
    session->phase = CLOSING;
    struct error error;
    if (!recording_file_append_closing(&session->file, session->host->dir, session->outcome,
                                       session->cause.code, session->cause.message, &error))
        set_outcome(session, STATE(FAILED), error.code, error.message);
    request_sync(session);
}

void session_note(struct session *session, const char *text)
{
    Perfd__Session *info = session->info;
    for (size_t i = 0; i < info->n_notes; i++)
        if (strcmp(info->notes[i], text) == 0)
            return;
    if (info->n_notes == MAX_NOTES || strlen(text) > MAX_NOTE_SIZE)
        return;
    info->notes = xreallocarray(info->notes, info->n_notes + 1, sizeof *info->notes);
    info->notes[info->n_notes++] = xstrdup(text);
}

static void on_note(void *session, const char *text)
{
    session_note(session, text);
}

void session_submit_android_job(struct session *session, enum android_job_kind kind, const struct plan *plan,
                                android_job_handler *done)
{
    bool is_quick =
        kind == ANDROID_JOB_STOP_APP || (kind == ANDROID_JOB_PREPARE && !run_is_controlled(plan->spec));
    android_job_abandon(session->android_job);
    session->android_job = android_job_submit(
        is_quick ? session->host->android_jobs : session->host->launches, kind, plan, done, session);
}

static void on_app_stopped(void *context, const struct plan *plan, const struct error *failure)
{
    (void)plan;
    struct session *session = context;
    session->android_job = NULL;
    if (failure)
        session_note(session, failure->message);
    write_closing(session);
}

void session_finish(struct session *session)
{
    // A save has no plan, and leaves its ring's app running.
    if (session->plan.spec && session->plan.spec->stop_app)
        session_submit_android_job(session, ANDROID_JOB_STOP_APP, &session->plan, on_app_stopped);
    else
        write_closing(session);
}

static void close_recording(struct session *session)
{
    session->info->ended_unix_ns = unix_ns() - (monotonic_ns() - session->file.stopped_ns);
    evtimer_del(session->timer);
    if (session->sink->flush)
        session->sink->flush(session);
    else
        session_finish(session);
}

bool session_take_event(struct session *session, const struct trace_event *event, struct error *error)
{
    if (session->file_is_full ||
        session->info->bytes + MAX_EVENT_CHUNK_SIZE + CLOSING_ROOM > session->info->spec->max_bytes)
        return FAIL(error, ERROR_LIMIT, "the recording of session %s has reached its size limit",
                    session->info->id);
    return retention_make_room(session->host->retention, 0, MAX_EVENT_CHUNK_SIZE, error) &&
           session->sink->write_event(session, event, error);
}

bool session_mark(struct session *session, uint64_t time_ns, const char *text, struct error *error)
{
    const struct trace_event mark = {time_ns, TRACE_KIND(MARK), TRACE_NO_CPU, .name = text};
    return session_take_event(session, &mark, error);
}

static void take_app_found(struct session *session)
{
    if (session->info->state != STATE(WAITING))
        return;
    session->info->state = STATE(RUNNING);
    if (session->phase == RECORDING && !launch_ends_session(session))
        set_deadline(session, 0);
    session->host->changed(session->host->context, session->info);
}

// A row that cannot be deleted must not go on saying that the session runs: `stop` would wait for ever.
static void retract(struct session *session, const struct error *cause)
{
    Perfd__Session failed = *session->info;
    struct error ignored;
    if (catalog_retract(session->host->catalog, failed.id, &ignored))
        return;
    failed.state = STATE(FAILED);
    failed.reason = (char *)cause->code;
    failed.message = (char *)cause->message;
    failed.ended_unix_ns = unix_ns();
    failed.bytes = 0;
    catalog_update_or_defer(session->host->catalog, &failed);
}

// The row comes before the file, so that a crash leaves no file that the catalogue does not know.
bool session_register(struct session *session, Perfd__State state, struct error *error)
{
    session->info->state = state;
    if (catalog_add(session->host->catalog, session->info, &session->key, error)) {
        if (recording_file_create(&session->file, session->host->dir, session->info, error)) {
            session->phase = RECORDING;
            request_sync(session);
            return true;
        }
        retract(session, error);
    }
    session->info->state = STATE(UNKNOWN);
    return false;
}

static void on_ready(void *context, bool waits_for_app)
{
    struct session *session = context;
    if (session->outcome != STATE(UNKNOWN))
        return;
    recorder_set_list_sources(session->recorders, session->info);
    // Before the catalogue's sync, which the events do not wait for.
    set_deadline(session, waits_for_app ? APP_WAIT_SECONDS * NS_PER_SECOND : 0);
    session->info->started_unix_ns = unix_ns();
    session->file.started_ns = monotonic_ns();
    recorder_set_tell_start(session->recorders, session->file.started_ns);
    struct error error;
    if (!session_register(session, waits_for_app ? STATE(WAITING) : STATE(RUNNING), &error)) {
        stop_for_error(session, &error);
        return;
    }
    if (session->info->spec->ring_ns)
        black_box_open(session);
    recorder_set_resume(session->recorders);
    if (session->plan.spec->launch)
        launch_begin(session);
    log_info("session %s is %s", session->info->id, state_name(session->info->state));
    session->host->changed(session->host->context, session->info);
}

void session_take_chunk(struct session *session, const Perfd__RecorderChunk *chunk,
                        const struct chunk_header *header)
{
    if (session->file_is_full)
        return;
    struct error error;
    if (session->info->bytes + chunk->whole.len + CLOSING_ROOM > session->info->spec->max_bytes) {
        session->file_is_full = true;
        session_stop(session, STATE(DONE), REASON_SIZE_LIMIT,
                     "the recording reached its size limit, and ends there");
    } else if (!session->sink->write_chunk(session, chunk, header, &error)) {
        session->file_is_full = true;
        stop_for_error(session, &error);
    } else {
        session->host->changed(session->host->context, session->info);
    }
}

static void on_report(void *context, const Perfd__RecorderReport *report, const struct chunk_header *header)
{
    struct session *session = context;
    if (report->body_case == REPORT_BODY(CHUNK)) {
        if (session->phase == STOPPING && !session->file_is_full)
            timer_set(session->timer, STOP_TIMEOUT_SECONDS * NS_PER_SECOND);
        session_take_chunk(session, report->chunk, header);
    } else if (report->body_case == REPORT_BODY(FOUND)) {
        take_app_found(session);
    } else if (report->body_case == REPORT_BODY(TRIGGER) && session->sink->take_trigger) {
        session->sink->take_trigger(session, report->trigger);
    }
}

static void on_recorder_ended(void *context, const Perfd__RecorderEnd *end, const struct error *failure)
{
    struct session *session = context;
    if (failure)
        stop_for_error(session, failure);
    else if (end->target_exited)
        stop_at(session, MIN(end->stopped_ns, monotonic_ns()), STATE(DONE), REASON_TARGET_EXITED,
                "the target exited");
    else
        session_stop(session, STATE(DONE), REASON_STOPPED, "the recorder stopped");
    if (session->phase == STOPPING && recorder_set_has_ended(session->recorders))
        close_recording(session);
}

static void stop_at_deadline(struct session *session)
{
    if (launch_is_unfinished(session))
        session_stop(session, STATE(FAILED), REASON_UNCONTROLLED,
                     "its duration ended before its launch and its steps did");
    else if (launch_ends_session(session))
        session_stop(session, STATE(DONE), REASON_DRIVE_ENDED, "it drove all its steps");
    else
        session_stop(session, STATE(DONE), REASON_DURATION,
                     session->info->state == STATE(WAITING) ? "its app never started"
                                                            : "it ran for its whole duration");
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct session *session = context;
    if (session->phase == RECORDING) {
        stop_at_deadline(session);
        return;
    }
    set_outcome(session, STATE(INTERRUPTED), REASON_RECORDER_STUCK,
                "a recorder stopped answering, and was killed");
    recorder_set_free(session->recorders);
    session->recorders = NULL;
    if (session->phase == STARTING)
        session->host->ended(session->host->context, session, &session->cause);
    else
        close_recording(session);
}

static bool start_recorders(struct session *session, struct error *error)
{
    static const struct recorder_set_handlers handlers = {on_note, on_ready, on_report, on_recorder_ended};
    session->recorders = recorder_set_start(&session->plan, session->host->loop, session->host->children,
                                            session->host->tracer, &handlers, session, error);
    return session->recorders;
}

static void on_prepared(void *context, const struct plan *plan, const struct error *failure)
{
    struct session *session = context;
    session->android_job = NULL;
    message_free(session->plan.spec);
    session->plan = *plan;
    session->plan.spec = message_copy(&plan->spec->base);
    message_set_string(&session->info->app_version, plan->access.package.version);
    launch_take_preparation(session);
    if (!evtimer_pending(session->timer, NULL))
        timer_set(session->timer, START_TIMEOUT_SECONDS * NS_PER_SECOND);
    struct error error;
    if (failure || !start_recorders(session, &error))
        stop_for_error(session, failure ? failure : &error);
}

// ---- Making and freeing ----

struct session *session_new(const struct session_host *host, Perfd__Session *info,
                            const struct request_key *key)
{
    struct session *session = NEW(struct session);
    session->sync_job = (struct job){.run = run_sync, .finish = finish_sync};
    session->host = host;
    session->info = info;
    session->sink = &file_sink;
    session->key = (struct request_key){
        xstrdup(key->text), {key->fingerprint.len, xmemdup(key->fingerprint.data, key->fingerprint.len)}};
    session->timer = evtimer_new(host->loop, on_timer, session);
    return session;
}

struct session *session_start(const struct session_host *host, const Perfd__Spec *spec,
                              const struct request_key *key, struct error *error)
{
    Perfd__Session *info = session_info_new(spec, error);
    if (!info)
        return NULL;
    struct session *session = session_new(host, info, key);
    // Compiling and warming up take minutes, and each of their steps has a limit of its own.
    if (!run_is_controlled(spec))
        timer_set(session->timer, START_TIMEOUT_SECONDS * NS_PER_SECOND);
    session->plan.spec = message_copy(&session->info->spec->base);
    if (host->android_jobs) {
        session_submit_android_job(session, ANDROID_JOB_PREPARE, &session->plan, on_prepared);
    } else if (!start_recorders(session, error)) {
        session_free(session);
        return NULL;
    }
    return session;
}

uint64_t session_room(const struct session *session)
{
    const Perfd__Session *info = session->info;
    return (info->bytes ? info->bytes : perfd__session__get_packed_size(info) + OPENING_ROOM) + CLOSING_ROOM;
}

bool session_set_pinned(struct session *session, bool pinned, struct error *error)
{
    Perfd__Session changed = *session->info;
    changed.pinned = pinned;
    if (!catalog_update(session->host->catalog, &changed, error))
        return false;
    session->info->pinned = pinned;
    return true;
}

void session_free(struct session *session)
{
    android_job_abandon(session->android_job);
    message_free(session->plan.spec);
    recorder_set_free(session->recorders);
    recording_file_close(&session->file);
    event_free(session->timer);
    message_free(session->info);
    free((char *)session->key.text);
    free(session->key.fingerprint.data);
    free(session);
}
