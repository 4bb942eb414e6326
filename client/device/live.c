#include "client/device/live.h"

#include <string.h>

#include "client/device/following.h"
#include "client/device/spec_flags.h"
#include "client/device/starting.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/os/interrupts.h"
#include "client/text/print.h"
#include "client/text/spec_text.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

enum {
    TICK_MS = 100
};

struct live {
    const struct watcher *watcher;
    struct connection *connection;
    struct following following;
    uint64_t fetched; // bytes, which always end with a chunk
    size_t notes_said;
};

static bool take_chunks(const struct live *live, const uint8_t *bytes, size_t size, struct error *error)
{
    for (size_t length; size > 0; bytes += length, size -= length) {
        struct chunk_header header;
        if (size < CHUNK_HEADER_SIZE || !chunk_header_read(bytes, &header) ||
            (length = CHUNK_HEADER_SIZE + header.payload_size) > size ||
            !chunk_verify(bytes, length, &header))
            return FAIL(error, ERROR_BAD_RECORDING, "%s sent a damaged recording",
                        connection_name(live->connection));
        if (header.stream != DAEMON_STREAM &&
            !live->watcher->take_chunk(live->watcher->context, bytes, length, &header, error))
            return false;
    }
    return true;
}

static bool fetch(struct live *live, struct error *error)
{
    const Perfd__Session *session = live->following.session;
    for (; !live->watcher->shows_notes && live->notes_said < session->n_notes; live->notes_said++)
        print_note("%s", session->notes[live->notes_said]);
    if (session->bytes <= live->fetched)
        return true;
    char *bytes;
    size_t size;
    FILE *out = must_allocate(open_memstream(&bytes, &size));
    bool pulled = request_pull_rest(live->connection, session->id, out, "memory", &live->fetched, error);
    fclose(out);
    pulled = pulled && take_chunks(live, (const uint8_t *)bytes, size, error);
    free(bytes);
    return pulled;
}

static bool update(struct live *live, Perfd__Request__BodyCase verb, struct error *error)
{
    Perfd__Session **session = &live->following.session;
    Perfd__Session *now = request_session(live->connection, verb, (*session)->id, NULL, error);
    if (!now)
        return false;
    message_free(*session);
    *session = now;
    return fetch(live, error);
}

static bool watch(struct live *live, struct error *error)
{
    struct following *following = &live->following;
    const struct watcher *watcher = live->watcher;
    while (!state_is_final(following->session->state)) {
        bool goes_on = !watcher->tick || watcher->tick(watcher->context, following->session);
        interrupts_wait(held_command_fd(&following->command), -1, goes_on ? TICK_MS : 0);
        goes_on = goes_on && !interrupts_take() && !held_command_has_exited(&following->command);
        if (!update(live, goes_on ? PERFD__REQUEST__BODY_SHOW : PERFD__REQUEST__BODY_STOP, error))
            return false;
    }
    return fetch(live, error);
}

static bool begin(struct live *live, const struct invocation *invocation, Perfd__Spec *spec,
                  struct error *error)
{
    struct following *following = &live->following;
    interrupts_catch();
    // So that one that a killed perfctl leaves behind can be told in a list.
    spec_set_label(spec, "perfctl", invocation->command->name);
    following->session = starting_begin(live->connection, invocation, spec, starting_argv(invocation),
                                        invocation->json ? STREAMS_OUTPUT_TO_ERROR : STREAMS_INHERITED,
                                        &following->command, error);
    if (!following->session)
        return false;
    live->notes_said = following->session->n_notes;
    char *target = spec_describe_target(following->session->spec);
    bool waits = following->session->state == PERFD__STATE__STATE_WAITING && !spec->launch;
    print_note("%s %s", waits ? "waiting for" : live->watcher->verb, target);
    free(target);
    return true;
}

// As with `record`, only an end that the user asked for is the command's end too.
static int end_command(struct following *following, const struct invocation *invocation)
{
    const char *reason = following->session->reason;
    if (strcmp(reason, "stopped") != 0 &&
        !(strcmp(reason, "duration") == 0 && flag_given(invocation, "duration")))
        following_await_command(following);
    const struct held_command *command = &following->command;
    if (held_command_end(&following->command))
        print_note("%s was still running, and has been terminated", command->name);
    return held_command_shell_status(command);
}

bool live_run(struct invocation *invocation, Perfd__Spec *spec, const struct watcher *watcher,
              Perfd__Session **session, int *command_status, struct error *error)
{
    struct private_daemon *private_daemon = NULL;
    struct live live = {watcher, locate_or_provide_daemon(invocation, &private_daemon, error),
                        .fetched = RECORDING_HEADER_SIZE};
    bool begun = live.connection && begin(&live, invocation, spec, error),
         watched = begun && watch(&live, error);
    if (begun && watcher->end)
        watcher->end(watcher->context);
    if (begun)
        request_discard(live.connection, live.following.session->id);
    *command_status = begun ? end_command(&live.following, invocation) : -1;
    connection_close(live.connection);
    private_daemon_free(private_daemon, false);

    *session = live.following.session;
    return watched &&
           ((*session)->state == PERFD__STATE__STATE_DONE ||
            FAIL(error, (*session)->reason, "the session did not end well: %s", (*session)->message));
}
