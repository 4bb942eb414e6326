// perfctl start: begin a session that goes on without perfctl.
#include "client/device/spec_flags.h"
#include "client/device/starting.h"
#include "client/device/transport/locate.h"
#include "client/text/message_json.h"
#include "client/text/print.h"
#include "common/base/message.h"

static bool run_start(struct invocation *invocation, struct error *error)
{
    char *const *argv = starting_argv(invocation);
    Perfd__Spec *spec = spec_from_flags(invocation, argv, true, error);
    if (spec && argv && !spec->command[0]) {
        message_free(spec);
        return FAIL(error, ERROR_USAGE,
                    "start takes a target or a command, not both; '%s' was read as a command", argv[0]);
    }
    struct held_command command = {0};
    struct connection *connection = spec ? locate_daemon(invocation, error) : NULL;
    Perfd__Session *session =
        connection ? starting_begin(connection, invocation, spec, argv, STREAMS_DETACHED, &command, error)
                   : NULL;
    bool started = session;
    if (started && invocation->json)
        print_json(message_json(&session->base));
    else if (started)
        print_line(stdout, "%s", session->id);
    message_free(session);
    connection_close(connection);
    message_free(spec);
    return started;
}

const struct command start_command = {
    .name = "start",
    .operands = "[-- COMMAND]",
    .summary = "Start a session on the daemon, and print its id",
    .details =
        "It returns once the events are live. A COMMAND runs in the background, with its output discarded.",
    .example = "id=$(perfctl start --process nginx --duration 10m --label build=412)",
    .flags = {target_flags, control_flags, recording_flags},
    .takes_program = true,
    .fleet = FLEET_QUICK,
    .run = run_start,
};
