// perfctl list and watch: the daemon's sessions as a table, as they are or as they change.
#include "client/cli/message_json.h"
#include "client/cli/print.h"
#include "client/commands/commands.h"
#include "client/commands/session_text.h"
#include "client/commands/spec_flags.h"
#include "client/transport/locate.h"
#include "client/transport/requests.h"
#include "common/base/message.h"

static const struct flag list_flags[] = {
    {"active", 0, NULL, "only sessions that have not ended"},
    {"label", 0, "KEY=VALUE", "only sessions with this label; may be repeated"},
    {0},
};

static void print_row(const Perfd__Session *session, void *context)
{
    (void)context;
    session_print_row(stdout, session);
}

static void add_to_array(const Perfd__Session *session, void *array)
{
    json_array_append_new(array, message_json(&session->base));
}

static bool print_list(struct connection *connection, Perfd__List *filter, bool json, struct error *error)
{
    if (!json) {
        session_print_heading(stdout);
        return request_list(connection, filter, print_row, NULL, error);
    }
    json_t *sessions = json_array();
    bool listed = request_list(connection, filter, add_to_array, sessions, error);
    if (listed)
        print_json(json_incref(sessions));
    json_decref(sessions);
    return listed;
}

static bool run_list(struct invocation *invocation, struct error *error)
{
    Perfd__Spec *labelled = spec_new();
    struct connection *connection =
        spec_read_labels(labelled, invocation, error) ? locate_daemon(invocation, error) : NULL;
    Perfd__List filter = PERFD__LIST__INIT;
    filter.active = flag_given(invocation, "active");
    // The two kinds of entry differ only in name.
    filter.labels = (Perfd__List__LabelsEntry **)labelled->labels;
    filter.n_labels = labelled->n_labels;
    bool listed = connection && print_list(connection, &filter, invocation->json, error);
    connection_close(connection);
    message_free(labelled);
    return listed;
}

static void print_changes(const Perfd__Reply *reply, bool json)
{
    bool opening = reply->body_case == PERFD__REPLY__BODY_SESSIONS;
    if (opening && !json)
        session_print_heading(stdout);
    size_t count = opening ? reply->sessions->n_sessions : reply->body_case == PERFD__REPLY__BODY_SESSION;
    for (size_t i = 0; i < count; i++) {
        const Perfd__Session *session = opening ? reply->sessions->sessions[i] : reply->session;
        if (json)
            print_json(message_json(&session->base));
        else
            session_print_row(stdout, session);
    }
    fflush(stdout);
}

static bool run_watch(struct invocation *invocation, struct error *error)
{
    const char *id = invocation->operands.items[0];
    struct connection *connection = locate_daemon(invocation, error);
    Perfd__Request watch;
    bool watching = connection && request_watch(connection, id ? id : "", &watch, error);
    for (bool more = watching; more;) {
        const Perfd__Reply *reply = connection_receive(connection, &watch, error);
        if (reply)
            print_changes(reply, invocation->json);
        watching = reply;
        more = reply && reply->more && !ferror(stdout);
    }
    connection_close(connection);
    return watching;
}

const struct command list_command = {
    .name = "list",
    .summary = "List the daemon's sessions, oldest first",
    .example = "perfctl list --label build=412",
    .flags = {list_flags},
    .run = run_list,
};

const struct command watch_command = {
    .name = "watch",
    .operands = "[ID]",
    .summary = "Print the running sessions, then a line for each change",
    .details = "With an ID it follows that session alone, and ends with it. --json prints JSON Lines.",
    .example = "perfctl watch --json",
    .max_operands = 1,
    .run = run_watch,
};
