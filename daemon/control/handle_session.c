// Requests that act on a session: start, trigger, stop, wait, show, remove, mark, and its flags.
#include <string.h>

#include "common/base/message.h"
#include "common/base/session_state.h"
#include "daemon/control/operation.h"

// Takes over `session`, which is NULL after a failure.
static enum progress answer_or_wait(struct operation *operation, Perfd__Session *session, bool ready,
                                    const struct error *error)
{
    if (!session)
        return operation_fail(operation, error);
    operation->session_id = xstrdup(session->id);
    enum progress progress = ready ? operation_reply_session(operation, session, false) : WAITS;
    message_free(session);
    return progress;
}

static enum progress begin_start(struct operation *operation)
{
    struct error error;
    const Perfd__Request *request = operation->request;
    if (operation->foreign_pids && (request->start->n_pids || request->start->n_tids)) {
        error_set(&error, ERROR_INVALID,
                  "perfd is in another pid namespace, where process %u is not the one that you mean; use "
                  "--process NAME, or run perfd in your container",
                  request->start->n_pids ? request->start->pids[0] : request->start->tids[0]);
        return operation_fail(operation, &error);
    }
    Perfd__Session *session =
        sessions_start(operation->service->sessions, request->start, request->key, &error);
    return answer_or_wait(operation, session, session && session->state != PERFD__STATE__STATE_UNKNOWN,
                          &error);
}

static enum progress notice_start(struct operation *operation, const Perfd__Session *session,
                                  const struct error *failure, bool congested)
{
    (void)congested;
    if (strcmp(session->id, operation->session_id) != 0)
        return WAITS;
    return failure ? operation_fail(operation, failure) : operation_reply_session(operation, session, false);
}

static enum progress answer_trigger(struct operation *operation)
{
    struct error error;
    const Perfd__Request *request = operation->request;
    return answer_or_wait(
        operation, sessions_trigger(operation->service->sessions, request->trigger, request->key, &error),
        true, &error);
}

static enum progress await_end(struct operation *operation, const char *id)
{
    struct error error;
    Perfd__Session *session = sessions_find(operation->service->sessions, id, &error);
    return answer_or_wait(operation, session, session && state_is_final(session->state), &error);
}

static enum progress begin_wait(struct operation *operation)
{
    return await_end(operation, operation->request->wait->id);
}

static enum progress begin_stop(struct operation *operation)
{
    sessions_stop(operation->service->sessions, operation->request->stop->id);
    return await_end(operation, operation->request->stop->id);
}

static enum progress notice_end(struct operation *operation, const Perfd__Session *session,
                                const struct error *failure, bool congested)
{
    return state_is_final(session->state) ? notice_start(operation, session, failure, congested) : WAITS;
}

static enum progress answer_show(struct operation *operation)
{
    struct error error;
    return answer_or_wait(operation,
                          sessions_find(operation->service->sessions, operation->request->show->id, &error),
                          true, &error);
}

static enum progress answer_remove(struct operation *operation)
{
    struct error error;
    const Perfd__Request *request = operation->request;
    return answer_or_wait(
        operation, sessions_remove(operation->service->sessions, request->remove->id, request->key, &error),
        true, &error);
}

static enum progress answer_mark(struct operation *operation)
{
    struct error error;
    session_list marked = {0};
    if (sessions_mark(operation->service->sessions, operation->request->mark, &marked, &error)) {
        Perfd__SessionList list = PERFD__SESSION_LIST__INIT;
        SET_REPEATED(&list, sessions, &marked);
        Perfd__Reply reply = PERFD__REPLY__INIT;
        reply.body_case = PERFD__REPLY__BODY_SESSIONS;
        reply.sessions = &list;
        operation_reply(operation, &reply, false);
    } else {
        operation_fail(operation, &error);
    }
    VEC_EACH (session, &marked)
        message_free(*session);
    VEC_FREE(&marked);
    return FINISHED;
}

static enum progress answer_flag(struct operation *operation, const Perfd__SessionRef *reference,
                                 enum session_flag flag)
{
    struct error error;
    return answer_or_wait(operation, sessions_flag(operation->service->sessions, reference->id, flag, &error),
                          true, &error);
}

static enum progress answer_pin(struct operation *operation)
{
    return answer_flag(operation, operation->request->pin, SESSION_PINNED);
}

static enum progress answer_unpin(struct operation *operation)
{
    return answer_flag(operation, operation->request->unpin, SESSION_UNPINNED);
}

static enum progress answer_collected(struct operation *operation)
{
    return answer_flag(operation, operation->request->collected, SESSION_COLLECTED);
}

const struct handler pin_handler = {.advance = answer_pin};
const struct handler unpin_handler = {.advance = answer_unpin};
const struct handler collected_handler = {.advance = answer_collected};
const struct handler mark_handler = {.advance = answer_mark};
const struct handler start_handler = {begin_start, notice_start};
const struct handler trigger_handler = {.advance = answer_trigger};
const struct handler stop_handler = {begin_stop, notice_end};
const struct handler wait_handler = {begin_wait, notice_end};
const struct handler show_handler = {.advance = answer_show};
const struct handler remove_handler = {.advance = answer_remove};
