#include "daemon/control/operation.h"

#include "common/base/error_message.h"
#include "common/base/run_control.h"
#include "daemon/platform/linux/message_buffer.h"
#include "daemon/sessions/store/ring_view.h"

static enum progress refuse_unknown(struct operation *operation)
{
    struct error error;
    error_set(&error, ERROR_UNSUPPORTED, "the request is empty, or of a kind that this perfd does not know");
    return operation_fail(operation, &error);
}

static const struct handler *handler_for(Perfd__Request__BodyCase body)
{
    static const struct handler unknown = {.advance = refuse_unknown};
    static const struct handler *const tables[] = {daemon_handlers, session_handlers, stream_handlers};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct handler *handler = tables[i]; handler->advance; handler++)
            if (handler->body == body)
                return handler;
    return &unknown;
}

struct operation *operation_new(struct service *service, struct evbuffer *output, Perfd__Request *request,
                                size_t memory)
{
    struct operation *operation = NEW(struct operation);
    *operation = (struct operation){.handler = handler_for(request->body_case),
                                    .service = service,
                                    .output = output,
                                    .request = request,
                                    .memory = memory + sizeof *operation,
                                    .progress = CONTINUES};
    return operation;
}

void operation_free(struct operation *operation)
{
    message_free(operation->request);
    string_list_free(&operation->unsent_ids);
    free(operation->session_id);
    ring_view_close(operation->ring);
    for (size_t i = 0; i < MAX_RING_PULLS; i++)
        if (operation->service->ring_pulls[i] == operation)
            operation->service->ring_pulls[i] = NULL;
    free(operation);
}

enum progress operation_reply(struct operation *operation, Perfd__Reply *reply, bool more)
{
    reply->id = operation->request->id;
    reply->more = more;
    message_buffer_put(operation->output, &reply->base);
    return more ? CONTINUES : FINISHED;
}

enum progress operation_reply_session(struct operation *operation, const Perfd__Session *session, bool more)
{
    return operation_reply(operation, REPLY(SESSION, .session = (Perfd__Session *)session), more);
}

enum progress operation_reply_sessions(struct operation *operation, session_list *sessions, bool more)
{
    Perfd__SessionList list = PERFD__SESSION_LIST__INIT;
    SET_REPEATED(&list, sessions, sessions);
    list.has_older = operation->list_cursor.has_older;
    return operation_reply(operation, REPLY(SESSIONS, .sessions = &list), more);
}

void reply_with_error(struct evbuffer *output, uint64_t id, const struct error *error)
{
    Perfd__Error body = error_to_message(error);
    message_buffer_put(output, &REPLY(ERROR, .error = &body, .id = id)->base);
}

enum progress operation_fail(struct operation *operation, const struct error *error)
{
    reply_with_error(operation->output, operation->request->id, error);
    return FINISHED;
}

bool operation_may_control(const struct operation *operation, const Perfd__Spec *spec, struct error *error)
{
    return !operation->guest || !spec || !run_is_controlled(spec) ||
           FAIL(error, ERROR_PERMISSION,
                "--start, --compile, --warm-up and --drive are only for root, shell and perfd's own user");
}
