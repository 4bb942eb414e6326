#include "daemon/sessions/launch.h"

#include "common/base/clock.h"
#include "common/base/message.h"
#include "common/base/run_control.h"
#include "common/base/session_reasons.h"
#include "daemon/platform/linux/timer.h"

// For the frames that the last step caused.
#define AFTER_DRIVE_NS (500 * NS_PER_MS)

void launch_take_preparation(struct session *session)
{
    const struct plan *plan = &session->plan;
    message_set_string(&session->info->compilation, plan->run.compilation.name);
    if (plan->chose_activity) {
        char *note = xasprintf("of the app's launcher activities, %s was taken; --activity names another",
                               plan->spec->activity);
        session_note(session, note);
        free(note);
    }
    if (plan->run.kept_shaders)
        session_note(session, "the app's shader cache was kept, since dropping it needs "
                              "androidx.profileinstaller 1.3 in the app");
    if (plan->run.kept_pages)
        session_note(session, "the kernel's page cache was kept, since perfd cannot drop it on this device");
}

bool launch_is_unfinished(const struct session *session)
{
    return session->plan.spec && run_is_controlled(session->plan.spec) && !session->launch_finished;
}

bool launch_ends_session(const struct session *session)
{
    return session->launch_finished && session->plan.spec->ends_with_drive;
}

static void fail(struct session *session, const struct error *error)
{
    session_stop(session, PERFD__STATE__STATE_FAILED, error->code, error->message);
}

static android_job_handler on_step_played;

// After the last step comes a job that checks the app.
static void play_step(struct session *session, const struct plan *plan)
{
    drive_script script = {0};
    struct error error;
    if (drive_script_parse(plan->spec->drive, &script, &error) &&
        session_mark(session, monotonic_ns(),
                     plan->step < script.count ? script.items[plan->step].mark : DRIVE_ENDED_MARK, &error))
        session_submit_android_job(session,
                                   plan->step < script.count ? ANDROID_JOB_STEP : ANDROID_JOB_CHECK_APP, plan,
                                   on_step_played);
    else
        fail(session, &error);
    drive_script_free(&script);
}

static void go_on(struct session *session, const struct plan *plan, bool is_last)
{
    session->launch_finished = is_last;
    if (session->phase != RECORDING)
        return;
    if (!is_last)
        play_step(session, plan);
    else if (launch_ends_session(session))
        timer_set(session->timer, AFTER_DRIVE_NS);
}

static void on_step_played(void *context, const struct plan *plan, const struct error *failure)
{
    struct session *session = context;
    session->android_job = NULL;
    if (failure)
        fail(session, failure);
    else
        go_on(session, plan, plan->has_driven);
}

static void on_launched(void *context, const struct plan *plan, const struct error *failure)
{
    struct session *session = context;
    session->android_job = NULL;
    const struct launch_result *launch = &plan->run.launch;
    const struct trace_event event = {launch->asked_ns, TRACE_KIND(LAUNCH), TRACE_NO_CPU,
                                      .launch = {.total_ms = launch->total_ms, .wait_ms = launch->wait_ms},
                                      .launch_state = launch->state};
    struct error error;
    // An app that starts and never draws is worth recording, but is no run to compare.
    if (failure && session->info->state == PERFD__STATE__STATE_RUNNING && !run_is_controlled(plan->spec))
        session_note(session, failure->message);
    else if (failure)
        fail(session, failure);
    else if (session->phase != CLOSING && !session_take_event(session, &event, &error))
        session_note(session, error.message);
    if (!failure)
        go_on(session, plan, !plan->spec->drive[0]);
}

void launch_begin(struct session *session)
{
    session_submit_android_job(session, ANDROID_JOB_LAUNCH, &session->plan, on_launched);
}
