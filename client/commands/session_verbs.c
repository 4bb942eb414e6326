// perfctl stop, wait, show, rm, pin and unpin: one request about one session.
#include "client/device/session_text.h"
#include "client/device/spec_flags.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/text/message_json.h"
#include "client/text/print.h"
#include "common/base/message.h"

static const struct flag stop_flags[] = {
    {"all", 0, NULL, "stop every running session"},
    {"label", 0, "KEY=VALUE", "with --all, only sessions with this label; may be repeated"},
    {0},
};

static const struct flag rm_flags[] = {
    {"request-key", 0, "TEXT", "repeating the command with the same key is no error"},
    {0},
};

static bool ask(struct invocation *invocation, Perfd__Request__BodyCase verb, struct error *error)
{
    struct connection *connection = locate_daemon(invocation, error);
    Perfd__Session *session = connection ? request_session(connection, verb, invocation->operands.items[0],
                                                           flag_value(invocation, "request-key"), error)
                                         : NULL;
    connection_close(connection);
    if (!session)
        return false;
    if (invocation->json || verb == PERFD__REQUEST__BODY_STOP || verb == PERFD__REQUEST__BODY_WAIT)
        session_print_outcome(session, invocation->json);
    else if (verb == PERFD__REQUEST__BODY_SHOW)
        session_print_details(stdout, session);
    if (verb == PERFD__REQUEST__BODY_WAIT && session->state != PERFD__STATE__STATE_DONE)
        invocation->exit_status = EXIT_FAILURE;
    message_free(session);
    return true;
}

static void collect_id(const Perfd__Session *session, void *ids)
{
    VEC_PUSH((string_list *)ids, xstrdup(session->id));
}

// A session has one value for a key, so two would select nothing, or silently the last.
static bool read_distinct_labels(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    size_t given = 0;
    for (size_t cursor = 0; flag_next(invocation, "label", &cursor);)
        given++;
    return spec_read_labels(spec, invocation, error) &&
           (spec->n_labels == given ||
            FAIL(error, ERROR_USAGE, "--label names a key twice; stop each value's sessions in turn"));
}

static bool stop_all(const struct invocation *invocation, struct error *error)
{
    Perfd__List active = PERFD__LIST__INIT;
    active.active = true;
    string_list ids = {0};
    json_t *stopped = json_array();
    Perfd__Spec *labelled = spec_new();
    struct connection *connection =
        read_distinct_labels(labelled, invocation, error) ? locate_daemon(invocation, error) : NULL;
    active.labels = (Perfd__List__LabelsEntry **)labelled->labels;
    active.n_labels = labelled->n_labels;
    bool succeeded = connection && request_list(connection, &active, collect_id, &ids, error);
    for (size_t i = 0; succeeded && i < ids.count; i++) {
        Perfd__Session *session =
            request_session(connection, PERFD__REQUEST__BODY_STOP, ids.items[i], NULL, error);
        // Someone else may have stopped and removed it meanwhile.
        succeeded = session || error_is(error, ERROR_NOT_FOUND);
        if (session && invocation->json)
            json_array_append_new(stopped, message_json(&session->base));
        else if (session)
            session_print_outcome(session, false);
        message_free(session);
    }
    if (succeeded && invocation->json)
        print_json(json_incref(stopped));
    json_decref(stopped);
    string_list_free(&ids);
    message_free(labelled);
    connection_close(connection);
    return succeeded;
}

static bool run_stop(struct invocation *invocation, struct error *error)
{
    bool all = flag_given(invocation, "all");
    if (all == (invocation->operands.count > 0))
        return FAIL(error, ERROR_USAGE, "stop needs either an ID or --all; see 'perfctl stop --help'");
    if (all)
        return stop_all(invocation, error);
    if (flag_given(invocation, "label"))
        return FAIL(error, ERROR_USAGE, "--label goes with --all, not with an ID");
    return ask(invocation, PERFD__REQUEST__BODY_STOP, error);
}

static bool run_wait(struct invocation *invocation, struct error *error)
{
    return ask(invocation, PERFD__REQUEST__BODY_WAIT, error);
}

static bool run_show(struct invocation *invocation, struct error *error)
{
    return ask(invocation, PERFD__REQUEST__BODY_SHOW, error);
}

static bool run_rm(struct invocation *invocation, struct error *error)
{
    return ask(invocation, PERFD__REQUEST__BODY_REMOVE, error);
}

static bool run_pin(struct invocation *invocation, struct error *error)
{
    return ask(invocation, PERFD__REQUEST__BODY_PIN, error);
}

static bool run_unpin(struct invocation *invocation, struct error *error)
{
    return ask(invocation, PERFD__REQUEST__BODY_UNPIN, error);
}

const struct command stop_command = {
    .name = "stop",
    .operands = "ID",
    .summary = "Stop a session",
    .details = "It returns once the recording is final and on disk. Stopping a session that has ended "
               "changes nothing.",
    .example = "perfctl stop $id",
    .flags = {stop_flags},
    .max_operands = 1,
    .fleet = FLEET_QUICK,
    .names_session = true,
    .run = run_stop,
};

const struct command wait_command = {
    .name = "wait",
    .operands = "ID",
    .summary = "Wait for a session to end",
    .details = "The exit status is 0 only if it is done, not failed or interrupted.",
    .example = "perfctl wait $id && perfctl report $id",
    .min_operands = 1,
    .max_operands = 1,
    .fleet = FLEET_WAITS,
    .names_session = true,
    .run = run_wait,
};

const struct command show_command = {
    .name = "show",
    .operands = "ID",
    .summary = "Show a session",
    .example = "perfctl show $id --json",
    .min_operands = 1,
    .max_operands = 1,
    .fleet = FLEET_QUICK,
    .names_session = true,
    .run = run_show,
};

const struct command rm_command = {
    .name = "rm",
    .operands = "ID",
    .summary = "Delete an ended session and its recording from the daemon",
    .example = "perfctl pull $id -o run.perfd && perfctl rm $id",
    .flags = {rm_flags},
    .min_operands = 1,
    .max_operands = 1,
    .fleet = FLEET_QUICK,
    .names_session = true,
    .run = run_rm,
};

const struct command pin_command = {
    .name = "pin",
    .operands = "ID",
    .summary = "Keep a session's recording from being evicted",
    .example = "perfctl pin $id",
    .min_operands = 1,
    .max_operands = 1,
    .fleet = FLEET_QUICK,
    .names_session = true,
    .run = run_pin,
};

const struct command unpin_command = {
    .name = "unpin",
    .operands = "ID",
    .summary = "Let the quota evict a session's recording again",
    .example = "perfctl unpin $id",
    .min_operands = 1,
    .max_operands = 1,
    .fleet = FLEET_QUICK,
    .names_session = true,
    .run = run_unpin,
};
