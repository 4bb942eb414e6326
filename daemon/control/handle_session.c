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
    if (!operation_may_control(operation, request->start, &error))
        return operation_fail(operation, &error);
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

static Perfd__Session *act_on_session(struct sessions *sessions, const Perfd__Request *request,
                                      struct error *error)
{
    switch (request->body_case) {
    case REQUEST(TRIGGER):
        return sessions_trigger(sessions, request->trigger, request->key, error);
    case REQUEST(REMOVE):
        return sessions_remove(sessions, request->remove->id, request->key, error);
    case REQUEST(PIN):
        return sessions_flag(sessions, request->pin->id, SESSION_PINNED, error);
    case REQUEST(UNPIN):
        return sessions_flag(sessions, request->unpin->id, SESSION_UNPINNED, error);
    case REQUEST(COLLECTED):
        return sessions_flag(sessions, request->collected->id, SESSION_COLLECTED, error);
    default:
        return sessions_find(sessions, request->show->id, error);
    }
}

static enum progress answer_at_once(struct operation *operation)
{
    struct error error;
    Perfd__Session *session = act_on_session(operation->service->sessions, operation->request, &error);
    return answer_or_wait(operation, session, true, &error);
}

static enum progress answer_mark(struct operation *operation)
{
    struct error error;
    session_list marked = {0};
    if (sessions_mark(operation->service->sessions, operation->request->mark, &marked, &error))
        operation_reply_sessions(operation, &marked, false);
    else
        operation_fail(operation, &error);
    FREE_MESSAGES(&marked);
    return FINISHED;
}

const struct handler session_handlers[] = {
    {REQUEST(START), begin_start, notice_start},
    {REQUEST(STOP), begin_stop, notice_end},
    {REQUEST(WAIT), begin_wait, notice_end},
    {REQUEST(MARK), .advance = answer_mark},
    {REQUEST(SHOW), .advance = answer_at_once},
    {REQUEST(TRIGGER), .advance = answer_at_once},
    {REQUEST(REMOVE), .advance = answer_at_once},
    {REQUEST(PIN), .advance = answer_at_once},
    {REQUEST(UNPIN), .advance = answer_at_once},
    {REQUEST(COLLECTED), .advance = answer_at_once},
    {0},
};
