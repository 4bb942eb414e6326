// Requests that add, list and remove schedules.
#include "common/base/message.h"
#include "daemon/control/operation.h"

// Takes over `list`, which is NULL after a failure.
static enum progress answer(struct operation *operation, Perfd__ScheduleList *list, const struct error *error)
{
    if (!list)
        return operation_fail(operation, error);
    Perfd__Reply reply = PERFD__REPLY__INIT;
    reply.body_case = PERFD__REPLY__BODY_SCHEDULES;
    reply.schedules = list;
    operation_reply(operation, &reply, false);
    message_free(list);
    return FINISHED;
}

static enum progress answer_add(struct operation *operation)
{
    struct error error;
    return answer(operation,
                  schedules_add(operation->service->schedules, operation->request->add_schedule, &error),
                  &error);
}

static enum progress answer_list(struct operation *operation)
{
    return answer(operation, schedules_list(operation->service->schedules), NULL);
}

static enum progress answer_remove(struct operation *operation)
{
    struct error error;
    return answer(
        operation,
        schedules_remove(operation->service->schedules, operation->request->remove_schedule->name, &error),
        &error);
}

const struct handler add_schedule_handler = {.advance = answer_add};
const struct handler list_schedules_handler = {.advance = answer_list};
const struct handler remove_schedule_handler = {.advance = answer_remove};
