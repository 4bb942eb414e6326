// Requests about the daemon itself: hello, status and events.
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "daemon/control/operation.h"
#include "daemon/platform/device.h"
#include "daemon/platform/perf/event_list.h"
#include "daemon/spec/abilities.h"

static enum progress answer_hello(struct operation *operation)
{
    Perfd__Welcome welcome = PERFD__WELCOME__INIT;
    welcome.protocol_version = PERFD_PROTOCOL_VERSION;
    welcome.version = PERFD_VERSION;
    welcome.device = device_describe();
    welcome.abilities = abilities_probe();
    Perfd__Reply reply = PERFD__REPLY__INIT;
    reply.body_case = PERFD__REPLY__BODY_HELLO;
    reply.hello = &welcome;
    operation_reply(operation, &reply, false);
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
    Perfd__Reply reply = PERFD__REPLY__INIT;
    reply.body_case = PERFD__REPLY__BODY_STATUS;
    reply.status = &status;
    operation_reply(operation, &reply, false);
    free(status.state_dir);
    return FINISHED;
}

static enum progress answer_events(struct operation *operation)
{
    Perfd__Reply reply = PERFD__REPLY__INIT;
    reply.body_case = PERFD__REPLY__BODY_EVENTS;
    reply.events = event_list_probe();
    operation_reply(operation, &reply, false);
    message_free(reply.events);
    return FINISHED;
}

const struct handler events_handler = {.advance = answer_events};

static enum progress answer_set_quota(struct operation *operation)
{
    struct error error;
    return sessions_set_quota(operation->service->sessions, operation->request->set_quota, &error)
               ? answer_status(operation)
               : operation_fail(operation, &error);
}

const struct handler set_quota_handler = {.advance = answer_set_quota};
const struct handler hello_handler = {.advance = answer_hello};
const struct handler status_handler = {.advance = answer_status};
