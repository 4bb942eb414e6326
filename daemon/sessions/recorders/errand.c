#include "daemon/sessions/recorders/errand.h"

#include "common/base/memory.h"
#include "common/base/message.h"
#include "daemon/spec/spec_sources.h"

struct errand {
    struct job job;
    enum errand_kind kind;
    struct plan plan;
    _Atomic bool abandoned;
    bool succeeded;
    struct error error;
    errand_handler *done;
    void *context;
};

// simpleperf hands over its samples only when it ends.
static bool check_route(const struct plan *plan, struct error *error)
{
    return !plan->spec->ring_ns || plan->access.route != ACCESS_SIMPLEPERF ||
           FAIL(error, ERROR_PERMISSION,
                "%s is not debuggable, so only the phone's simpleperf may sample it, and that cannot feed a "
                "ring; use a debuggable build, or 'adb root'",
                plan->access.package.name);
}

// A target that may not be sampled can still be traced.
static bool plan_access(struct plan *plan, struct error *error)
{
    if (access_plan(plan->spec, &plan->access, error) && check_route(plan, error))
        return true;
    if (!error_is(error, ERROR_PERMISSION) || (spec_sources(plan->spec).required & SAMPLED_SOURCES))
        return false;
    plan->refusal = *error;
    return !plan->spec->app[0] ||
           packages_find(plan->spec->app, plan->spec->user, &plan->access.package, error);
}

static bool prepare(struct plan *plan, struct error *error)
{
    if (!plan_access(plan, error))
        return false;
    if (!plan->spec->launch)
        return true;
    char *component = packages_resolve_activity(&plan->access.package, plan->spec->activity, error);
    if (!component)
        return false;
    message_set_string(&plan->spec->activity, component);
    free(component);
    return packages_force_stop(&plan->access.package, error);
}

static void run(struct job *job)
{
    struct errand *errand = (struct errand *)job;
    struct plan *plan = &errand->plan;
    if (errand->kind == ERRAND_PREPARE)
        errand->succeeded = prepare(plan, &errand->error);
    else if (errand->kind == ERRAND_LAUNCH)
        errand->succeeded =
            !errand->abandoned && packages_start_activity(&plan->access.package, plan->spec->activity,
                                                          &plan->launch, &errand->error);
    else
        errand->succeeded = packages_force_stop(&plan->access.package, &errand->error);
}

static void finish(struct job *job)
{
    struct errand *errand = (struct errand *)job;
    if (!errand->abandoned)
        errand->done(errand->context, &errand->plan, errand->succeeded ? NULL : &errand->error);
    message_free(errand->plan.spec);
    free(errand);
}

struct errand *errand_send(struct worker *worker, enum errand_kind kind, const struct plan *plan,
                           errand_handler *done, void *context)
{
    struct errand *errand = NEW(struct errand);
    *errand =
        (struct errand){.job = {.run = run, .finish = finish},
                        .kind = kind,
                        .plan = {message_copy(&plan->spec->base), plan->access, .refusal = plan->refusal},
                        .done = done,
                        .context = context};
    worker_submit(worker, &errand->job);
    return errand;
}

void errand_abandon(struct errand *errand)
{
    if (errand)
        errand->abandoned = true;
}
