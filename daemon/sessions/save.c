#include "daemon/sessions/session.h"

#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/session_reasons.h"
#include "common/base/text.h"
#include "common/base/trigger_kind.h"
#include "daemon/platform/linux/timer.h"

#define STATE(name) PERFD__STATE__STATE_##name
#define FLUSH_TIMEOUT_NS (20 * NS_PER_SECOND)

struct save {
    struct session *session;
    // Both are NULL once it needs no more of the ring.
    struct session *ring;
    save_list *siblings;
    uint64_t awaited_streams; // a bit for each
    uint64_t ring_room;       // the bytes that it leaves for the ring
    uint64_t until_ns;
    uint64_t reached_ns; // by its latest chunk
    bool has_asked;      // the recorders, for what they have
    struct event *timer;

    struct ring_view *past;           // NULL once it has been copied
    VEC(ProtobufCBinaryData) present; // what has come meanwhile
};

// Between two deletions a ring grows by a segment, which is at most a third of it.
static uint64_t room_to_leave(const struct session *ring)
{
    return session_room(ring) / 2;
}

static bool check_disk(const struct state_dir *dir, uint64_t bytes, struct error *error)
{
    return state_dir_has_room(dir, bytes) ||
           FAIL(error, ERROR_DISK_FULL, "the disk of %s has no room for both the ring and the save",
                state_dir_path(dir));
}

bool save_admit(const struct session *ring, struct error *error)
{
    const struct session_host *host = ring->host;
    uint64_t bytes = session_room(ring) + OPENING_ROOM + room_to_leave(ring);
    return host->make_room(host->context, bytes, error) && check_disk(host->dir, bytes, error);
}

static bool write_chunk(struct session *session, const Perfd__RecorderChunk *chunk,
                        const struct chunk_header *header, struct error *error)
{
    const struct save *save = session->sink_state;
    uint64_t bytes = chunk->whole.len + save->ring_room;
    return retention_make_room(session->host->retention, 0, bytes, error) &&
           check_disk(session->host->dir, bytes, error) &&
           session_append_chunk(session, chunk->whole, header, error);
}

static void take_chunk(const struct save *save, ProtobufCBinaryData chunk, const struct chunk_header *header)
{
    session_take_chunk(save->session, &(Perfd__RecorderChunk){.whole = chunk}, header);
}

static void close_when_whole(const struct save *save)
{
    if (save->ring || save->past)
        return;
    const Perfd__Trigger *trigger = save->session->info->trigger;
    char *message = xasprintf("saved from ring %s: %s", trigger->ring, trigger->text);
    session_stop(save->session, STATE(DONE), REASON_TRIGGERED, message);
    free(message);
    uint64_t now = monotonic_ns();
    save->session->info->ended_unix_ns = unix_ns() - (now - MIN(now, save->reached_ns));
    session_finish(save->session);
}

static void leave_ring(struct save *save)
{
    VEC_EACH (slot, save->siblings)
        if (*slot == save)
            *slot = save->siblings->items[--save->siblings->count];
    save->ring = NULL;
    save->siblings = NULL;
    evtimer_del(save->timer);
    close_when_whole(save);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct save *save = context;
    if (save->has_asked) {
        session_stop(save->session, STATE(INTERRUPTED), REASON_RECORDER_STUCK,
                     "a recorder of the ring did not answer, so its last moments are missing");
        leave_ring(save);
        return;
    }
    save->has_asked = true;
    recorder_set_flush(save->ring->recorders, save->until_ns);
    timer_set(save->timer, FLUSH_TIMEOUT_NS);
}

static void cut_short(struct session *session, uint64_t time_ns)
{
    struct save *save = session->sink_state;
    if (!save->ring || save->has_asked)
        return;
    save->until_ns = MIN(save->until_ns, time_ns);
    timer_set(save->timer, 0);
}

void saves_feed(save_list *saves, ProtobufCBinaryData chunk, const struct chunk_header *header)
{
    uint64_t stream = UINT64_C(1) << header->stream;
    for (size_t i = saves->count; i-- > 0;) {
        struct save *save = saves->items[i];
        if (!(save->awaited_streams & stream))
            continue;
        save->ring_room = room_to_leave(save->ring);
        if (save->past)
            VEC_PUSH(&save->present, (ProtobufCBinaryData){chunk.len, xmemdup(chunk.data, chunk.len)});
        else
            take_chunk(save, chunk, header);
        save->reached_ns = MAX(save->reached_ns, header->last_ns);
        if (header->last_ns >= save->until_ns && !(save->awaited_streams &= ~stream))
            leave_ring(save);
    }
}

void saves_explain_death(save_list *saves, uint32_t pid, uint64_t killed_ns, const char *words)
{
    VEC_EACH (save, saves) {
        Perfd__Trigger *trigger = (*save)->session->info->trigger;
        if (trigger->kind != TRIGGER_KIND(DEATH) || trigger->tid != pid || trigger->time_ns < killed_ns ||
            text_ends_with(trigger->text, words))
            continue;
        char *text = xasprintf("%s, %s", trigger->text, words);
        message_set_string(&trigger->text, text);
        free(text);
    }
}

void saves_end(save_list *saves)
{
    for (size_t i = saves->count; i-- > 0;) {
        struct save *save = saves->items[i];
        const struct session *ring = save->ring;
        if (ring->outcome != STATE(DONE))
            session_stop(save->session, ring->outcome, ring->cause.code, ring->cause.message);
        leave_ring(save);
    }
}

static bool take_past_chunk(void *save, ProtobufCBinaryData chunk, const struct chunk_header *header,
                            struct error *error)
{
    (void)error; // the session ends itself if it has no room
    take_chunk(save, chunk, header);
    return true;
}

static void on_past_copied(void *context, const struct error *failure)
{
    struct save *save = context;
    if (failure) {
        save->session->file_is_full = true;
        session_stop(save->session, STATE(FAILED), failure->code, failure->message);
    }
    ring_view_close(save->past);
    save->past = NULL;
    VEC_EACH (chunk, &save->present) {
        struct chunk_header header;
        chunk_header_read(chunk->data, &header);
        take_chunk(save, *chunk, &header);
        free(chunk->data);
    }
    VEC_FREE(&save->present);
    close_when_whole(save);
}

static void close_save(struct session *session)
{
    struct save *save = session->sink_state;
    event_free(save->timer);
    free(save);
}

static const struct sink save_sink = {
    .write_chunk = write_chunk, .write_event = session_append_event, .stop = cut_short, .close = close_save};

struct session *save_start(struct session *ring, save_list *saves, Perfd__Session *info,
                           const struct request_key *key, struct ring_view *past, struct error *error)
{
    const struct session_host *host = ring->host;
    struct session *session = session_new(host, info, key);
    struct save *save = session->sink_state = NEW(struct save);
    session->sink = &save_sink;
    *save = (struct save){.session = session,
                          .ring = ring,
                          .siblings = saves,
                          .awaited_streams = recorder_set_streams(ring->recorders),
                          .ring_room = room_to_leave(ring),
                          .until_ns = monotonic_ns() + info->trigger->after_ns,
                          .reached_ns = info->trigger->time_ns,
                          .timer = evtimer_new(host->loop, on_timer, save),
                          .past = past};
    if (!session_register(session, STATE(RUNNING), error)) {
        ring_view_close(past);
        close_save(session);
        session_free(session);
        return NULL;
    }
    VEC_PUSH(saves, save);
    timer_set(save->timer, save->until_ns - MIN(save->until_ns, monotonic_ns()));
    ring_view_give_later(past, host->loop, take_past_chunk, on_past_copied, save);
    host->added(host->context, session);

    char *text = xasprintf("trigger: %s", info->trigger->text);
    struct error failure;
    if (!session_mark(session, info->trigger->time_ns, text, &failure))
        session_note(session, failure.message);
    free(text);
    return session;
}
