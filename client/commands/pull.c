// perfctl pull: bring a recording from the daemon.
#include "client/cli/print.h"
#include "client/cli/units.h"
#include "client/commands/commands.h"
#include "client/commands/saving.h"
#include "client/transport/locate.h"
#include "client/transport/requests.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

static const struct flag pull_flags[] = {
    {"output", 'o', "FILE", "where to write it (default ID.perfd; - is standard output)"},
    {0},
};

static bool pull(struct connection *connection, const char *id, const char *path, bool json,
                 struct error *error)
{
    Perfd__Session *session = request_session(connection, PERFD__REQUEST__BODY_SHOW, id, NULL, error);
    uint64_t size;
    bool pulled = session && saving_pull(connection, id, path, &size, error);
    if (pulled && json)
        print_json(json_pack("{s:o,s:s,s:o,s:I}", "id", json_text(id), "state", state_name(session->state),
                             "file", json_text(path), "bytes", (json_int_t)size));
    else if (pulled)
        print_note("wrote %s (%s)%s", path, format_size(size).text,
                   state_is_final(session->state) ? "" : ", which is what the session has recorded so far");
    message_free(session);
    return pulled;
}

static bool run_pull(struct invocation *invocation, struct error *error)
{
    const char *id = invocation->operands.items[0], *output = flag_value(invocation, "output");
    char *path = output ? xstrdup(output) : xasprintf("%s.perfd", id);
    struct connection *connection =
        saving_check_path(path, invocation->json, error) ? locate_daemon(invocation, error) : NULL;
    bool pulled = connection && pull(connection, id, path, invocation->json, error);
    connection_close(connection);
    free(path);
    return pulled;
}

const struct command pull_command = {
    .name = "pull",
    .operands = "ID",
    .summary = "Copy a session's recording into a file",
    .details = "Of a running session, that is what it has recorded so far.",
    .example = "perfctl pull $id -o run.perfd",
    .flags = {pull_flags},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_pull,
};
