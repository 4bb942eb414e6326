// Requests about the daemon itself: hello, status, events, its quota and its schedules.
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "daemon/control/operation.h"
#include "daemon/platform/device.h"
#include "daemon/platform/perf/event_list.h"
#include "daemon/spec/spec.h"

static enum progress answer_hello(struct operation *operation)
{
    Perfd__Welcome welcome = PERFD__WELCOME__INIT;
    welcome.protocol_version = PERFD_PROTOCOL_VERSION;
    welcome.version = PERFD_VERSION;
    welcome.device = device_describe();
    welcome.abilities = abilities_probe();
    operation_reply(operation, REPLY(HELLO, .hello = &welcome), false);
    message_free(welcome.device);
    message_free(welcome.abilities);
    return FINISHED;
}

static enum progress answer_status(struct operation *operation)
{
    Perfd__Status status = PERFD__STATUS__INIT;
    struct error error;
    if (!sessions_status(operation->service->sessions, &status, &error))
        return operation_fail(operation, &error);
    status.state_dir = text_repair_utf8(xstrdup(status.state_dir));
    status.pid = getpid();
    status.uid = geteuid();
    status.uptime_ns = monotonic_ns() - operation->service->started_ns;
    status.schedules = schedules_active_count(operation->service->schedules);
    status.clients = operation->service->client_count;
    operation_reply(operation, REPLY(STATUS, .status = &status), false);
    free(status.state_dir);
    return FINISHED;
}

static enum progress answer_events(struct operation *operation)
{
    Perfd__EventList *events = event_list_probe();
    operation_reply(operation, REPLY(EVENTS, .events = events), false);
    message_free(events);
    return FINISHED;
}

static enum progress answer_set_quota(struct operation *operation)
{
    struct error error;
    return sessions_set_quota(operation->service->sessions, operation->request->set_quota, &error)
               ? answer_status(operation)
               : operation_fail(operation, &error);
}

// Adds, removes or lists them.
static enum progress answer_schedules(struct operation *operation)
{
    struct schedules *schedules = operation->service->schedules;
    const Perfd__Request *request = operation->request;
    struct error error;
    Perfd__ScheduleList *list;
    if (request->body_case == REQUEST(ADD_SCHEDULE))
        list = !request->add_schedule->schedule ||
                       operation_may_control(operation, request->add_schedule->schedule->spec, &error)
                   ? schedules_add(schedules, request->add_schedule, &error)
                   : NULL;
    else if (request->body_case == REQUEST(REMOVE_SCHEDULE))
        list = schedules_remove(schedules, request->remove_schedule->name, &error);
    else
        list = schedules_list(schedules);
    if (!list)
        return operation_fail(operation, &error);
    operation_reply(operation, REPLY(SCHEDULES, .schedules = list), false);
    message_free(list);
    return FINISHED;
}

const struct handler daemon_handlers[] = {
    {REQUEST(HELLO), .advance = answer_hello},
    {REQUEST(STATUS), .advance = answer_status},
    {REQUEST(EVENTS), .advance = answer_events},
    {REQUEST(SET_QUOTA), .advance = answer_set_quota},
    {REQUEST(ADD_SCHEDULE), .advance = answer_schedules},
    {REQUEST(REMOVE_SCHEDULE), .advance = answer_schedules},
    {REQUEST(LIST_SCHEDULES), .advance = answer_schedules},
    {0},
};
