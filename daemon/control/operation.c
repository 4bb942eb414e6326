#include "daemon/control/operation.h"

#include "common/base/error_message.h"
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
    static const struct handler unknown_handler = {.advance = refuse_unknown};
    static const struct handler *const handlers[] = {
        [PERFD__REQUEST__BODY_HELLO] = &hello_handler,
        [PERFD__REQUEST__BODY_START] = &start_handler,
        [PERFD__REQUEST__BODY_STOP] = &stop_handler,
        [PERFD__REQUEST__BODY_WAIT] = &wait_handler,
        [PERFD__REQUEST__BODY_SHOW] = &show_handler,
        [PERFD__REQUEST__BODY_LIST] = &list_handler,
        [PERFD__REQUEST__BODY_PULL] = &pull_handler,
        [PERFD__REQUEST__BODY_REMOVE] = &remove_handler,
        [PERFD__REQUEST__BODY_WATCH] = &watch_handler,
        [PERFD__REQUEST__BODY_STATUS] = &status_handler,
        [PERFD__REQUEST__BODY_MARK] = &mark_handler,
        [PERFD__REQUEST__BODY_ADD_SCHEDULE] = &add_schedule_handler,
        [PERFD__REQUEST__BODY_LIST_SCHEDULES] = &list_schedules_handler,
        [PERFD__REQUEST__BODY_REMOVE_SCHEDULE] = &remove_schedule_handler,
        [PERFD__REQUEST__BODY_SET_QUOTA] = &set_quota_handler,
        [PERFD__REQUEST__BODY_PIN] = &pin_handler,
        [PERFD__REQUEST__BODY_UNPIN] = &unpin_handler,
        [PERFD__REQUEST__BODY_COLLECTED] = &collected_handler,
        [PERFD__REQUEST__BODY_TRIGGER] = &trigger_handler,
        [PERFD__REQUEST__BODY_EVENTS] = &events_handler,
    };
    return body < COUNT_OF(handlers) && handlers[body] ? handlers[body] : &unknown_handler;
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
    Perfd__Reply reply = PERFD__REPLY__INIT;
    reply.body_case = PERFD__REPLY__BODY_SESSION;
    reply.session = (Perfd__Session *)session;
    return operation_reply(operation, &reply, more);
}

void reply_with_error(struct evbuffer *output, uint64_t id, const struct error *error)
{
    Perfd__Error body = error_to_message(error);
    Perfd__Reply reply = PERFD__REPLY__INIT;
    reply.id = id;
    reply.body_case = PERFD__REPLY__BODY_ERROR;
    reply.error = &body;
    message_buffer_put(output, &reply.base);
}

enum progress operation_fail(struct operation *operation, const struct error *error)
{
    reply_with_error(operation->output, operation->request->id, error);
    return FINISHED;
}
