#include "client/commands/following.h"

#include <poll.h>
#include <unistd.h>

#include "client/cli/interrupts.h"
#include "client/cli/print.h"
#include "client/cli/units.h"
#include "client/transport/requests.h"
#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

#define CLEAR_LINE "\r\033[K"

enum {
    PROGRESS_INTERVAL_MS = 200
};

static void show_progress(const struct following *following)
{
    const Perfd__Session *session = following->session;
    fprintf(stderr, CLEAR_LINE "%s: %.1f s, %s samples",
            session->state == PERFD__STATE__STATE_WAITING ? "waiting" : "recording",
            (double)(monotonic_ns() - following->started_ns) / NS_PER_SECOND,
            format_count(session->samples).text);
    if (session->lost)
        fprintf(stderr, ", %s lost", format_count(session->lost).text);
    // The cursor goes back, so that the command's own output replaces the line rather than follows it.
    fprintf(stderr, ", %s (Ctrl-C stops)\r", format_size(session->bytes).text);
}

static void remember(struct following *following, Perfd__Session *session)
{
    message_free(following->session);
    following->session = session;
}

static bool receive_change(struct following *following, struct connection *connection,
                           const Perfd__Request *watch, struct error *error)
{
    const Perfd__Reply *reply = connection_receive(connection, watch, error);
    if (reply && reply->body_case == PERFD__REPLY__BODY_SESSION)
        remember(following, message_copy(&reply->session->base));
    else if (reply && reply->body_case == PERFD__REPLY__BODY_SESSIONS && reply->sessions->n_sessions)
        remember(following, message_copy(&reply->sessions->sessions[0]->base));
    return reply;
}

// Returns true when the session has ended, or it is time to stop it.
static bool watch_until_end(struct following *following, struct connection *connection, bool on_terminal,
                            struct error *error)
{
    Perfd__Request watch;
    if (!request_watch(connection, following->session->id, &watch, error))
        return false;

    while (!state_is_final(following->session->state)) {
        if (interrupts_take() || held_command_has_exited(&following->command))
            return true;
        struct pollfd waits[] = {{.fd = connection_fd(connection), .events = POLLIN},
                                 {.fd = following->interrupts_fd, .events = POLLIN},
                                 {.fd = held_command_fd(&following->command), .events = POLLIN}};
        poll(waits, COUNT_OF(waits), on_terminal ? PROGRESS_INTERVAL_MS : -1);
        if (waits[0].revents && !receive_change(following, connection, &watch, error))
            return false;
        if (on_terminal)
            show_progress(following);
    }
    return true;
}

bool following_run(struct following *following, struct connection *connection, struct error *error)
{
    bool on_terminal = isatty(STDERR_FILENO);
    for (;;) {
        bool watched = watch_until_end(following, connection, on_terminal, error);
        if (on_terminal)
            fputs(CLEAR_LINE, stderr);
        if (watched)
            break;
        if (!request_resume(connection, following->session->id, error))
            return false;
    }
    if (state_is_final(following->session->state))
        return true;
    Perfd__Session *stopped =
        request_session(connection, PERFD__REQUEST__BODY_STOP, following->session->id, NULL, error);
    if (stopped)
        remember(following, stopped);
    return stopped;
}
