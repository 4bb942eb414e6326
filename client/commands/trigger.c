// perfctl trigger: save what a ring holds as a session of its own.
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/text/message_json.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

static const struct flag trigger_flags[] = {
    {"after", 0, "TIME", "go on saving for this long, and return at once; 'wait' waits for the end"},
    {"request-key", 0, "TEXT", "repeating the command with the same key saves no second session"},
    {0},
};

static Perfd__Session *save(struct connection *connection, const struct invocation *invocation,
                            uint64_t after_ns, struct error *error)
{
    Perfd__Session *begun = request_trigger(connection, invocation->operands.items[0], after_ns,
                                            flag_value(invocation, "request-key"), error);
    if (!begun || after_ns || state_is_final(begun->state))
        return begun;
    Perfd__Session *ended = request_session(connection, PERFD__REQUEST__BODY_WAIT, begun->id, NULL, error);
    if (!ended)
        error_set(error, error->code, "%s; the save is session %s", error->message, begun->id);
    message_free(begun);
    return ended;
}

static bool run_trigger(struct invocation *invocation, struct error *error)
{
    uint64_t after_ns = 0;
    struct connection *connection =
        flag_duration(invocation, "after", &after_ns, error) ? locate_daemon(invocation, error) : NULL;
    Perfd__Session *session = connection ? save(connection, invocation, after_ns, error) : NULL;
    connection_close(connection);
    if (!session)
        return false;
    if (invocation->json)
        print_json(message_json(&session->base));
    else
        print_line(stdout, "%s", session->id);
    if (state_is_final(session->state) && session->state != PERFD__STATE__STATE_DONE) {
        print_note("the save is %s: %s", state_name(session->state), session->message);
        invocation->exit_status = EXIT_FAILURE;
    }
    message_free(session);
    return true;
}

const struct command trigger_command = {
    .name = "trigger",
    .operands = "ID",
    .summary = "Save what a ring holds as a session of its own, and print its id",
    .details = "The ring, begun with 'start --ring', goes on recording. Without --after, it returns once the "
               "save is on disk.",
    .example = "perfctl explain $(perfctl trigger $ring)",
    .flags = {trigger_flags},
    .min_operands = 1,
    .max_operands = 1,
    .fleet = FLEET_WAITS,
    .names_session = true,
    .run = run_trigger,
};
