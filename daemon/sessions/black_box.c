#include "daemon/sessions/black_box.h"

#include <dirent.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/labels.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "common/base/trigger_kind.h"
#include "daemon/platform/linux/log.h"
#include "daemon/sessions/session.h"
#include "daemon/sessions/store/idle_log.h"
#include "daemon/sessions/store/ring_store.h"
#include "daemon/sessions/store/session_info.h"
#include "daemon/spec/ring_spec.h"

// Clients may ask for so many saves at once, and then for one in each interval.
#define MANUAL_BURST 10
#define MANUAL_INTERVAL_NS (6 * NS_PER_SECOND)
// From a kill to the death that it explains.
#define SLOWEST_DEATH_NS (10 * NS_PER_SECOND)

enum {
    MAX_TRIGGER_TEXT = 512,
    KILLS_KEPT = 32,
};

struct recent_kill {
    uint64_t time_ns;
    uint32_t pid;
    char words[64];
};

struct black_box {
    struct session *ring;
    struct ring_store *store;
    save_list saves;
    size_t notes_at_start;                       // later ones are about times that a save may not hold
    uint64_t rule_allowed_ns[MAX_TRIGGER_RULES]; // when each may save again
    uint64_t burst_refilled_ns;                  // each save for a client puts it off by an interval
    struct recent_kill kills[KILLS_KEPT];
    size_t kills_seen;

    struct ring_view *ending;
    bool was_copied;
};

static const struct sink ring_sink;

static bool append(struct black_box *box, const Perfd__RecorderChunk *chunk,
                   const struct chunk_header *header, struct error *error)
{
    if (!ring_store_append(box->store, chunk, header, error))
        return false;
    // A recorder that is slow to stop must not cost the others their past.
    if (box->ring->phase == RECORDING)
        ring_store_trim(box->store);
    struct ring_contents contents = ring_store_contents(box->store);
    Perfd__Session *info = box->ring->info;
    info->bytes = box->ring->file.opening_size + contents.bytes;
    info->samples = contents.samples;
    info->lost = contents.lost;
    // A save is a running session, and gets its own marks.
    if (header->stream != DAEMON_STREAM)
        saves_feed(&box->saves, chunk->whole, header);
    return true;
}

static bool write_chunk(struct session *ring, const Perfd__RecorderChunk *chunk,
                        const struct chunk_header *header, struct error *error)
{
    return retention_make_room(ring->host->retention, 0, chunk->whole.len, error) &&
           append(ring->sink_state, chunk, header, error);
}

bool black_box_view(const struct session *session, struct ring_view **view, struct error *error)
{
    *view = NULL;
    if (session->sink != &ring_sink || session->phase == CLOSING)
        return true;
    const struct black_box *box = session->sink_state;
    struct ring_view *opened = ring_store_view(box->store, error);
    if (opened && ring_view_prepend(opened, session->file.path, session->file.opening_size, error))
        *view = opened;
    else
        ring_view_close(opened);
    return *view;
}

// ---- Triggers ----

static Perfd__Session *describe_save(const struct black_box *box, Perfd__Trigger *trigger,
                                     struct error *error)
{
    const Perfd__Session *ring = box->ring->info;
    Perfd__Spec *spec = message_copy(&ring->spec->base);
    for (size_t i = 0; i < ring->n_labels; i++)
        spec_set_label(spec, ring->labels[i]->key, ring->labels[i]->value);
    spec_set_label(spec, RING_LABEL, ring->id);
    spec_set_label(spec, TRIGGER_LABEL, trigger_kind_name(trigger->kind));
    Perfd__Session *bare = session_info_new(spec, error);
    message_free(spec);
    if (!bare)
        return NULL;
    Perfd__Session info = *bare;
    info.trigger = trigger;
    info.sources = ring->sources;
    info.n_sources = ring->n_sources;
    info.left_out = ring->left_out;
    info.n_left_out = ring->n_left_out;
    info.notes = ring->notes;
    info.n_notes = box->notes_at_start;
    info.app_version = ring->app_version;
    uint64_t start_ns = ring_store_contents(box->store).start_ns, now = monotonic_ns();
    info.started_unix_ns = start_ns < now ? unix_ns() - (now - start_ns) : ring->started_unix_ns;
    Perfd__Session *copy = message_copy(&info.base);
    message_free(bare);
    return copy;
}

static struct session *save(struct black_box *box, Perfd__Trigger trigger, const struct request_key *key,
                            struct error *error)
{
    struct session *ring = box->ring;
    const struct session_host *host = ring->host;
    trigger.ring = ring->info->id;
    if (!save_admit(ring, error))
        return NULL;
    struct ring_view *past = ring_store_view(box->store, error);
    Perfd__Session *info = past ? describe_save(box, &trigger, error) : NULL;
    if (!info) {
        ring_view_close(past);
        return NULL;
    }
    struct session *saved = save_start(ring, &box->saves, info, key, past, error);
    if (!saved)
        return NULL;
    log_info("session %s is saved from ring %s: %s", info->id, trigger.ring, trigger.text);
    ring->info->saves++;
    struct error ignored; // the ring's end writes its counts again
    catalog_update(host->catalog, ring->info, &ignored);
    host->changed(host->context, ring->info);
    return saved;
}

static void suppress(const struct black_box *box, uint64_t count)
{
    box->ring->info->suppressed_triggers += count;
    box->ring->host->changed(box->ring->host->context, box->ring->info);
}

void black_box_explain_no_ring(const Perfd__Session *info, struct error *error)
{
    if (info->trigger)
        error_set(error, ERROR_INVALID, "session %s is not a ring, but was saved from the ring %s", info->id,
                  info->trigger->ring);
    else if (!info->spec->ring_ns)
        error_set(error, ERROR_INVALID, "session %s is not a ring; start one with --ring", info->id);
    else
        error_set(error, ERROR_INVALID, "the ring %s has ended; what it held is now its own recording",
                  info->id);
}

struct session *black_box_trigger(struct session *session, uint64_t after_ns, const struct request_key *key,
                                  struct error *error)
{
    if (session->sink != &ring_sink || session->phase != RECORDING) {
        black_box_explain_no_ring(session->info, error);
        return NULL;
    }
    struct black_box *box = session->sink_state;
    if (!ring_spec_check_after(after_ns, error))
        return NULL;
    Perfd__Trigger trigger = PERFD__TRIGGER__INIT;
    trigger.text = "a client asked for it";
    trigger.time_ns = monotonic_ns();
    trigger.after_ns = after_ns;
    uint64_t refilled_ns = MAX(box->burst_refilled_ns, trigger.time_ns) + MANUAL_INTERVAL_NS;
    struct session *saved = NULL;
    if (refilled_ns - trigger.time_ns > MANUAL_BURST * MANUAL_INTERVAL_NS)
        error_set(error, ERROR_LIMIT,
                  "ring %s is being triggered too often: after %d saves at once, it makes one every %d s",
                  box->ring->info->id, MANUAL_BURST, (int)(MANUAL_INTERVAL_NS / NS_PER_SECOND));
    else
        saved = save(box, trigger, key, error);
    if (saved)
        box->burst_refilled_ns = refilled_ns;
    else
        suppress(box, 1);
    return saved;
}

// A kill's report may come before that of the death, or while the death's save waits for the recorders.
static void take_kill(struct black_box *box, const Perfd__RecorderTrigger *report)
{
    struct recent_kill *kill = &box->kills[box->kills_seen++ % KILLS_KEPT];
    *kill = (struct recent_kill){report->time_ns, report->tid, ""};
    snprintf(kill->words, sizeof kill->words, "%s", report->text);
    saves_explain_death(&box->saves, kill->pid, kill->time_ns, text_repair_utf8(kill->words));
}

static void explain_death(const struct black_box *box, Perfd__Trigger *trigger)
{
    for (size_t i = 0; i < MIN(box->kills_seen, KILLS_KEPT); i++) {
        if (box->kills[i].pid == trigger->tid &&
            trigger->time_ns < box->kills[i].time_ns + SLOWEST_DEATH_NS) {
            text_append(&trigger->text, ", %s", box->kills[i].words);
            return;
        }
    }
}

// Each rule has its own limit, so that a stall does not hide the death that follows it.
static void take_trigger(struct session *ring, const Perfd__RecorderTrigger *report)
{
    struct black_box *box = ring->sink_state;
    const Perfd__Spec *spec = ring->info->spec;
    if (report->tells_of_kill) {
        take_kill(box, report);
        return;
    }
    if (report->rule >= spec->n_trigger_on || !report->count)
        return;
    uint64_t now = monotonic_ns(), *allowed_ns = &box->rule_allowed_ns[report->rule];
    if (now < *allowed_ns) {
        suppress(box, report->count);
        return;
    }
    *allowed_ns = now + spec->trigger_gap_ns;
    Perfd__Trigger trigger = PERFD__TRIGGER__INIT;
    trigger.kind = spec->trigger_on[report->rule]->kind;
    trigger.text = text_repair_utf8(xstrndup(report->text, MAX_TRIGGER_TEXT));
    trigger.time_ns = MIN(report->time_ns, now);
    trigger.tid = report->tid;
    trigger.after_ns = spec->trigger_after_ns;
    if (trigger.kind == TRIGGER_KIND(DEATH))
        explain_death(box, &trigger);
    struct error error;
    bool saved = save(box, trigger, &(struct request_key){.text = ""}, &error);
    free(trigger.text);
    if (!saved) {
        error_set(&error, error.code, "a trigger saved nothing: %.400s", error.message);
        log_error("ring %s: %s", box->ring->info->id, error.message);
        session_note(box->ring, error.message);
    }
    suppress(box, report->count - saved);
}

static void trigger_on_mark(struct session *ring, uint64_t time_ns, const char *text)
{
    const Perfd__Spec *spec = ring->info->spec;
    for (size_t rule = 0; rule < spec->n_trigger_on; rule++) {
        if (!ring_spec_matches_marker(spec->trigger_on[rule], text))
            continue;
        Perfd__RecorderTrigger report = PERFD__RECORDER_TRIGGER__INIT;
        report.rule = rule;
        report.count = 1;
        report.text = xasprintf("a client marked '%s'", text);
        report.time_ns = time_ns;
        take_trigger(ring, &report);
        free(report.text);
    }
}

static bool write_event(struct session *ring, const struct trace_event *event, struct error *error)
{
    // Once it has ended, its own files are being copied, and get no more.
    if (ring->info->ended_unix_ns)
        return session_append_event(ring, event, error);
    // Its place in the daemon's stream is settled when it is copied. Until then it only must not be the
    // first.
    ProtobufCBinaryData chunk = recording_file_encode_event(event, 1);
    struct chunk_header header;
    chunk_header_read(chunk.data, &header);
    bool appended = append(ring->sink_state, &(Perfd__RecorderChunk){.whole = chunk}, &header, error);
    free(chunk.data);
    if (appended && event->kind == TRACE_KIND(MARK))
        trigger_on_mark(ring, event->time_ns, event->name);
    return appended;
}

// ---- Its own recording ----

static bool append_to_file(void *file, ProtobufCBinaryData chunk, const struct chunk_header *header,
                           struct error *error)
{
    return recording_file_append(file, chunk, header, error);
}

// Takes over `view`, which is NULL after a failure.
static struct ring_view *begin_copying(struct recording_file *file, const struct state_dir *dir,
                                       struct ring_view *view, struct error *error)
{
    struct chunk_header next = {.stream = UINT32_MAX};
    if (!view || !ring_view_first_header(view, &next, error) || !recording_file_rewind(file, &next, error)) {
        ring_view_close(view);
        return NULL;
    }
    if (!state_dir_has_room(dir, ring_view_size(view)))
        ring_view_consume(view);
    return view;
}

static bool take_ending_chunk(void *box, ProtobufCBinaryData chunk, const struct chunk_header *header,
                              struct error *error)
{
    return append_to_file(&((struct black_box *)box)->ring->file, chunk, header, error);
}

static void on_copied(void *context, const struct error *failure)
{
    struct black_box *box = context;
    box->was_copied = !failure;
    if (failure)
        session_stop(box->ring, PERFD__STATE__STATE_FAILED, failure->code, failure->message);
    session_finish(box->ring);
}

static void copy_to_recording(struct session *ring)
{
    struct black_box *box = ring->sink_state;
    saves_end(&box->saves);
    struct error error;
    ring_store_file_all(box->store, &error); // so that a crash now has less to undo
    if ((box->ending =
             begin_copying(&ring->file, ring->host->dir, ring_store_view(box->store, &error), &error)))
        ring_view_give_later(box->ending, ring->host->loop, take_ending_chunk, on_copied, box);
    else
        on_copied(box, &error);
}

static void close_ring(struct session *ring)
{
    struct black_box *box = ring->sink_state;
    if (box->was_copied && !ring->sync_failed)
        ring_store_delete(ring_store_folder(box->store));
    ring_view_close(box->ending);
    ring_store_free(box->store);
    VEC_FREE(&box->saves);
    free(box);
}

static const struct sink ring_sink = {write_chunk,  write_event,       session_stop_recorders,
                                      take_trigger, copy_to_recording, close_ring};

void black_box_open(struct session *ring)
{
    if (!(spec_sources(ring->info->spec).wanted & SOURCE_BIT(SOURCE_OFFCPU)))
        session_note(ring, "offcpu is not among the ring's sources, so it has no stacks of blocked threads");
    struct black_box *box = NEW(struct black_box);
    box->ring = ring;
    box->store = ring_store_new(state_dir_ring_path(ring->host->dir, ring->info->id), ring->info->spec,
                                ring->host->syncer);
    box->notes_at_start = ring->info->n_notes;
    ring->sink = &ring_sink;
    ring->sink_state = box;
}

// The wall clock's time at the ring's last chunk, or 0.
static uint64_t last_written_unix_ns(const char *folder)
{
    uint64_t last_ns = 0;
    DIR *files = opendir(folder);
    struct stat status;
    for (const struct dirent *entry; files && (entry = readdir(files));)
        if (fstatat(dirfd(files), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            last_ns = MAX(last_ns, timespec_ns(status.st_mtim));
    if (files)
        closedir(files);
    return last_ns;
}

bool black_box_recover(struct recording_file *file, const struct state_dir *dir, struct error *error)
{
    Perfd__Session *session = file->session;
    char *folder = state_dir_ring_path(dir, session->id);
    session->ended_unix_ns = MAX(session->ended_unix_ns, last_written_unix_ns(folder));
    idle_log_replay(folder, session->spec->ring_ns + 2 * session->spec->segment_ns);
    struct ring_view *view = begin_copying(file, dir, ring_view_open(folder, error), error);
    free(folder);
    bool more, copied = view && ring_view_give(view, UINT64_MAX, append_to_file, file, &more, error);
    ring_view_close(view);
    return copied;
}
