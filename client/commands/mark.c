// perfctl mark: lets a script say, on the recording's clock, what it is doing.
#include "client/device/transport/locate.h"
#include "client/text/message_json.h"
#include "client/text/print.h"

static const struct flag mark_flags[] = {
    {"session", 0, "ID", "mark only this session"},
    {0},
};

static void print_marked(const struct invocation *invocation, const Perfd__SessionList *marked)
{
    json_t *sessions = json_array();
    for (size_t i = 0; i < marked->n_sessions; i++)
        if (invocation->json)
            json_array_append_new(sessions, message_json(&marked->sessions[i]->base));
        else
            print_line(stdout, "%s", marked->sessions[i]->id);
    if (invocation->json)
        print_json(sessions);
    else
        json_decref(sessions);
}

static bool run_mark(struct invocation *invocation, struct error *error)
{
    const char *id = flag_value(invocation, "session");
    Perfd__Mark mark = PERFD__MARK__INIT;
    mark.text = invocation->operands.items[0];
    mark.id = (char *)(id ? id : "");
    Perfd__Request request = REQUEST(MARK, .mark = &mark);
    struct connection *connection = locate_daemon(invocation, error);
    const Perfd__Reply *reply =
        connection ? connection_call(connection, &request, PERFD__REPLY__BODY_SESSIONS, error) : NULL;
    bool marked = reply;
    if (marked)
        print_marked(invocation, reply->sessions);
    connection_close(connection);
    return marked;
}

const struct command mark_command = {
    .name = "mark",
    .operands = "TEXT",
    .summary = "Put a marker in the running sessions, and print their ids",
    .details = "It needs no source: perfd writes it into each recording. With no session running, it fails.",
    .example = "perfctl mark 'scroll the feed'",
    .flags = {mark_flags},
    .min_operands = 1,
    .max_operands = 1,
    .fleet = FLEET_QUICK,
    .run = run_mark,
};
