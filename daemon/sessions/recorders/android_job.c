#include "daemon/sessions/recorders/android_job.h"

#include "common/base/memory.h"
#include "common/base/message.h"
#include "daemon/spec/spec_sources.h"

struct android_job {
    struct job base;
    enum android_job_kind kind;
    struct plan plan;
    _Atomic bool abandoned;
    bool succeeded;
    struct error error;
    android_job_handler *done;
    void *context;
};

// A target that may not be sampled can still be traced.
static bool plan_access(struct plan *plan, struct error *error)
{
    if (access_plan(plan->spec, &plan->access, error))
        return true;
    if (!error_is(error, ERROR_PERMISSION) || (spec_sources(plan->spec).required & SAMPLED_SOURCES))
        return false;
    plan->refusal = *error;
    return !plan->spec->app[0] ||
           packages_find(plan->spec->app, plan->spec->user, &plan->access.package, error);
}

static bool prepare(struct plan *plan, const struct controlled_run *run, struct error *error)
{
    if (!plan_access(plan, error) || !access_check_heaps(plan->spec, &plan->access.package, error))
        return false;
    if (!plan->spec->launch)
        return true;
    char *component =
        packages_resolve_activity(&plan->access.package, plan->spec->activity, &plan->chose_activity, error);
    if (!component)
        return false;
    message_set_string(&plan->spec->activity, component);
    free(component);
    return controlled_run_prepare(run, error);
}

static bool play_next_step(struct plan *plan, const struct controlled_run *run, struct error *error)
{
    drive_script script = {0};
    bool played = drive_script_parse(plan->spec->drive, &script, error) &&
                  controlled_run_play(run, &script.items[plan->step++], error);
    drive_script_free(&script);
    return played;
}

static void run(struct job *base)
{
    struct android_job *job = (struct android_job *)base;
    struct plan *plan = &job->plan;
    const struct controlled_run launch = {plan->spec, &plan->access.package, &plan->run, &job->abandoned};
    plan->has_driven = job->kind == ANDROID_JOB_CHECK_APP;
    if (job->kind == ANDROID_JOB_PREPARE)
        job->succeeded = prepare(plan, &launch, &job->error);
    else if (job->kind == ANDROID_JOB_LAUNCH)
        job->succeeded = controlled_run_launch(&launch, &job->error);
    else if (job->kind == ANDROID_JOB_STEP)
        job->succeeded = play_next_step(plan, &launch, &job->error);
    else if (job->kind == ANDROID_JOB_CHECK_APP)
        job->succeeded = controlled_run_check_app(&launch, &job->error);
    else
        job->succeeded = packages_force_stop(&plan->access.package, &job->error);
}

static void finish(struct job *base)
{
    struct android_job *job = (struct android_job *)base;
    if (!job->abandoned)
        job->done(job->context, &job->plan, job->succeeded ? NULL : &job->error);
    message_free(job->plan.spec);
    free(job);
}

struct android_job *android_job_submit(struct worker *worker, enum android_job_kind kind,
                                       const struct plan *plan, android_job_handler *done, void *context)
{
    struct android_job *job = NEW_WITH(struct android_job, .base = {.run = run, .finish = finish},
                                       .kind = kind, .plan = *plan, .done = done, .context = context);
    job->plan.spec = message_copy(&plan->spec->base);
    worker_submit(worker, &job->base);
    return job;
}

void android_job_abandon(struct android_job *job)
{
    if (job)
        job->abandoned = true;
}
