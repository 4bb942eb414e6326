#include "client/device/transport/requests.h"

#include "client/os/system.h"
#include "common/base/message.h"

bool request_resume(struct connection *connection, const char *id, struct error *error)
{
    const struct cable *cable = connection_cable(connection);
    if (connection_resume(connection, error))
        return true;
    if (cable && error_is(error, ERROR_UNREACHABLE) && id)
        error_set(error, error->code,
                  "%s; the device keeps the session, so 'perfctl -s %s pull %s' can fetch it later",
                  error->message, cable->serial, id);
    else if (cable && error_is(error, ERROR_UNREACHABLE))
        error_set(error, error->code, "%s; 'perfctl -s %s list' will show whether the session started",
                  error->message, cable->serial);
    return false;
}

static Perfd__Session *call_for_session(struct connection *connection, Perfd__Request *request,
                                        const char *key, struct error *error)
{
    bool starts = request->body_case == PERFD__REQUEST__BODY_START ||
                  request->body_case == PERFD__REQUEST__BODY_TRIGGER;
    struct token own_key = system_token();
    if (key && *key)
        request->key = (char *)key;
    else if (connection_cable(connection) && (starts || request->body_case == PERFD__REQUEST__BODY_REMOVE))
        request->key = own_key.text; // the reply may be lost, and the request repeated
    const Perfd__Reply *reply;
    do
        reply = connection_call(connection, request, PERFD__REPLY__BODY_SESSION, error);
    while (!reply && request_resume(connection, starts ? NULL : request->show->id, error));
    request->key = NULL;
    return reply ? message_copy(&reply->session->base) : NULL;
}

Perfd__Status *request_status(struct connection *connection, struct error *error)
{
    Perfd__Empty empty = PERFD__EMPTY__INIT;
    Perfd__Request request = REQUEST(STATUS, .status = &empty);
    const Perfd__Reply *reply = connection_call(connection, &request, PERFD__REPLY__BODY_STATUS, error);
    return reply ? message_copy(&reply->status->base) : NULL;
}

Perfd__Session *request_start(struct connection *connection, Perfd__Spec *spec, const char *key,
                              struct error *error)
{
    return call_for_session(connection, &REQUEST(START, .start = spec), key, error);
}

Perfd__Session *request_trigger(struct connection *connection, const char *ring, uint64_t after_ns,
                                const char *key, struct error *error)
{
    Perfd__TriggerRequest trigger = PERFD__TRIGGER_REQUEST__INIT;
    trigger.id = (char *)ring;
    trigger.after_ns = after_ns;
    return call_for_session(connection, &REQUEST(TRIGGER, .trigger = &trigger), key, error);
}

Perfd__Session *request_session(struct connection *connection, Perfd__Request__BodyCase verb, const char *id,
                                const char *key, struct error *error)
{
    Perfd__SessionRef session = PERFD__SESSION_REF__INIT;
    session.id = (char *)id;
    Perfd__Request request = REQUEST(SHOW, .show = &session);
    request.body_case = verb; // the verbs share one place in a union
    return call_for_session(connection, &request, key, error);
}

void request_discard(struct connection *connection, const char *id)
{
    struct error ignored;
    message_free(request_session(connection, PERFD__REQUEST__BODY_STOP, id, NULL, &ignored));
    message_free(request_session(connection, PERFD__REQUEST__BODY_REMOVE, id, NULL, &ignored));
}

bool request_watch(struct connection *connection, const char *id, Perfd__Request *watch, struct error *error)
{
    Perfd__SessionRef session = PERFD__SESSION_REF__INIT;
    session.id = (char *)id;
    *watch = REQUEST(WATCH, .watch = &session);
    bool sent = connection_send(connection, watch, error);
    watch->watch = NULL;
    return sent;
}

bool request_list(struct connection *connection, Perfd__List *filter, session_visitor *visit, void *context,
                  struct error *error)
{
    bool has_older;
    return request_page(connection, filter, visit, context, &has_older, error);
}

bool request_page(struct connection *connection, Perfd__List *filter, session_visitor *visit, void *context,
                  bool *has_older, struct error *error)
{
    Perfd__Request request = REQUEST(LIST, .list = filter);
    if (!connection_send(connection, &request, error))
        return false;

    const Perfd__Reply *reply;
    do {
        if (!(reply = connection_expect(connection, &request, PERFD__REPLY__BODY_SESSIONS, error)))
            return false;
        for (size_t i = 0; i < reply->sessions->n_sessions; i++)
            visit(reply->sessions->sessions[i], context);
    } while (reply->more);
    *has_older = reply->sessions->has_older;
    return true;
}

// Goes on from the `size` bytes that have been written.
static bool pull_rest(struct connection *connection, const char *id, FILE *out, const char *out_name,
                      uint64_t *size, struct error *error)
{
    Perfd__Pull pull = PERFD__PULL__INIT;
    pull.id = (char *)id;
    pull.offset = *size;
    Perfd__Request request = REQUEST(PULL, .pull = &pull);
    if (!connection_send(connection, &request, error))
        return false;

    const Perfd__Reply *reply;
    do {
        if (!(reply = connection_expect(connection, &request, PERFD__REPLY__BODY_DATA, error)))
            return false;
        const Perfd__Data *data = reply->data;
        if (data->offset != *size || (!reply->more && data->offset + data->bytes.len != data->total))
            return FAIL(error, ERROR_BAD_MESSAGE, "%s left out a piece of session %s",
                        connection_name(connection), id);
        if (data->bytes.len && fwrite(data->bytes.data, data->bytes.len, 1, out) != 1)
            return FAIL_ERRNO(error, "cannot write %s", out_name);
        *size += data->bytes.len;
    } while (reply->more);
    return fflush(out) == 0 || FAIL_ERRNO(error, "cannot write %s", out_name);
}

bool request_pull_rest(struct connection *connection, const char *id, FILE *out, const char *out_name,
                       uint64_t *size, struct error *error)
{
    while (!pull_rest(connection, id, out, out_name, size, error))
        if (!request_resume(connection, id, error))
            return false;
    return true;
}

bool request_pull(struct connection *connection, const char *id, FILE *out, const char *out_name,
                  uint64_t *size, struct error *error)
{
    *size = 0;
    return request_pull_rest(connection, id, out, out_name, size, error);
}

Perfd__Session *request_unpulled_session(struct connection *connection, const char *id, struct error *error)
{
    if (!error_is(error, ERROR_NOT_FOUND))
        return NULL;
    struct error asking;
    Perfd__Session *session = request_session(connection, PERFD__REQUEST__BODY_SHOW, id, NULL, &asking);
    if (!session)
        *error = asking;
    return session;
}
