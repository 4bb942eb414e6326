#include "daemon/sessions/recorder_plan.h"

#include <linux/perf_event.h>
#include <stdio.h>

#include "common/base/message.h"
#include "daemon/platform/android.h"
#include "daemon/platform/event_names.h"
#include "daemon/recorder/recorder.h"

// This very binary, even after an upgrade has replaced the file.
#define OWN_BINARY "/proc/self/exe"

// An app may execute only files in its own folder, which is where run-as starts. The recorder deletes the
// copy. Nothing from a request is part of this script.
static char copy_and_record[] = "copy=./perfd-recorder-$$; cat <&3 >$copy && chmod 700 $copy && "
                                "exec $copy " RECORDER_FLAG " 3<&-; rm -f $copy; exit 1";

typedef VEC(uint32_t) position_list;

static struct recorder_link *start_one(const struct plan *plan, Perfd__RecorderConfig config,
                                       struct event_base *loop, struct children *children,
                                       const struct recorder_handlers *handlers, void *context,
                                       struct error *error)
{
    const struct package *package = &plan->access.package;
    config.spec = plan->spec;
    config.app_uid = package->uid;
    config.app_shares_uid = package->shares_uid;
    config.take_app_uid = plan->access.route == ACCESS_TAKE_UID;
    config.delete_own_binary = plan->access.route == ACCESS_RUN_AS;

    char user[16];
    snprintf(user, sizeof user, "%u", package->uid / ANDROID_USER_OFFSET);
    const struct program direct = {.path = OWN_BINARY, .argv = (char *[]){"perfd", RECORDER_FLAG, NULL}};
    const struct program run_as = {.path = ANDROID_RUN_AS,
                                   .argv = (char *[]){"run-as", (char *)package->name, "--user", user,
                                                      ANDROID_SHELL, "-c", copy_and_record, NULL},
                                   .third_input = OWN_BINARY};
    return recorder_link_start(loop, children, plan->access.route == ACCESS_RUN_AS ? &run_as : &direct,
                               &config, handlers, context, error);
}

// Tracepoints can fire far faster than any timer. With a recorder of their own, a flood of them loses only
// their samples.
bool recorder_plan_start(const struct plan *plan, struct event_base *loop, struct children *children,
                         const struct recorder_handlers *handlers, void *context, recorder_list *recorders,
                         struct error *error)
{
    const Perfd__Spec *spec = plan->spec;
    position_list shares[2] = {{0}}; // counters, then tracepoints
    for (size_t i = 0; i < spec->n_events; i++) {
        struct event_type event;
        bool is_tracepoint =
            event_parse(spec->events[i], &event, error) && event.type == PERF_TYPE_TRACEPOINT;
        VEC_PUSH(&shares[is_tracepoint], i);
    }

    bool started = true;
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        Perfd__RecorderConfig config = PERFD__RECORDER_CONFIG__INIT;
        config.stream = DAEMON_STREAM + 1 + recorders->count;
        SET_REPEATED(&config, event_positions, &shares[i]);
        // With no event named, the first recorder samples the default one.
        if (started && (shares[i].count > 0 || (i == 0 && spec->n_events == 0))) {
            struct recorder_link *link = start_one(plan, config, loop, children, handlers, context, error);
            if ((started = link))
                VEC_PUSH(recorders, link);
        }
        VEC_FREE(&shares[i]);
    }
    return started;
}
