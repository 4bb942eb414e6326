#include "client/device/following.h"

#include "client/device/transport/requests.h"
#include "client/os/interrupts.h"
#include "client/os/terminal.h"
#include "client/text/layout.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

enum {
    PROGRESS_INTERVAL_MS = 200,
    PROGRESS_WIDTH = 52,
    // A command is a moment behind the kernel's word that it has exited.
    EXIT_GRACE_MS = 300,
};

// A command shares the terminal, so then the line goes at the right edge, and leaves its cursor and prompts
// alone.
static void draw(const struct following *following, const char *line)
{
    size_t width = layout_width(stderr);
    if (following->command.pid && width > PROGRESS_WIDTH)
        fprintf(stderr, "\0337\033[%zuG\033[K%*s\0338", width - PROGRESS_WIDTH, *line ? PROGRESS_WIDTH : 0,
                line);
    else
        fprintf(stderr, "\r\033[K%s%s", line, *line ? " (Ctrl-C stops)\r" : "");
}

static void show_progress(const struct following *following)
{
    const Perfd__Session *session = following->session;
    char lost[48] = "", line[PROGRESS_WIDTH + 1];
    if (session->lost)
        snprintf(lost, sizeof lost, "%s lost", format_count(session->lost).text);
    char *whole = xasprintf(
        "%s: %.1f s, %s samples, %s", session->state == PERFD__STATE__STATE_WAITING ? "waiting" : "recording",
        (double)(monotonic_ns() - following->started_ns) / NS_PER_SECOND, format_count(session->samples).text,
        session->lost ? lost : format_size(session->bytes).text);
    snprintf(line, sizeof line, "%s", whole);
    free(whole);
    draw(following, line);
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
        enum wait_end end = interrupts_wait(connection_fd(connection), held_command_fd(&following->command),
                                            on_terminal ? PROGRESS_INTERVAL_MS : -1);
        if (end == WAIT_FIRST_IS_READABLE && !receive_change(following, connection, &watch, error))
            return false;
        if (on_terminal)
            show_progress(following);
    }
    return true;
}

bool following_run(struct following *following, struct connection *connection, struct error *error)
{
    bool on_terminal = terminal_is_behind(stderr);
    for (;;) {
        bool watched = watch_until_end(following, connection, on_terminal, error);
        if (on_terminal)
            draw(following, "");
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

void following_await_command(struct following *following)
{
    struct held_command *command = &following->command;
    for (int timeout_ms = EXIT_GRACE_MS;
         command->pid && !interrupts_take() && !held_command_has_exited(command);) {
        int fd = held_command_fd(command);
        // Without its cable a command has nothing to wait on, so it is tried again and again.
        bool unplugged = command->remote && fd < 0;
        if (interrupts_wait(fd, -1, unplugged ? EXIT_GRACE_MS : timeout_ms) == WAIT_TIMED_OUT &&
            timeout_ms >= 0) {
            print_note("the recording has ended, and %s has not; waiting for it (Ctrl-C ends it)",
                       command->name);
            timeout_ms = -1;
        }
    }
}
