#include "daemon/sessions/recorders/access.h"

#include "common/base/message.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/perf/perf_event.h"
#include "daemon/recorder/targets/target.h"

#define USER_BUILD "on this device (ro.debuggable=0) only debuggable and profileable apps can be sampled"

static bool check_opted_in(const struct package *package, bool build_is_debuggable, struct error *error)
{
    return build_is_debuggable || package->debuggable || package->profileable ||
           FAIL_WITH_REMEDY(error, ERROR_REMEDY_CHOOSE_APP, ERROR_PERMISSION,
                            "%s is not debuggable or profileable, and " USER_BUILD, package->name);
}

static bool check_simpleperf(const struct package *package, struct error *error)
{
    if (!packages_may_be_profileable(package))
        return FAIL(error, ERROR_PERMISSION,
                    "%s is not debuggable or profileable, and without root perfd can sample only "
                    "such apps; put <profileable android:shell=\"true\"/> in its manifest, or use 'adb root'",
                    package->name);
    unsigned current, user = package->uid / ANDROID_USER_OFFSET;
    return packages_current_user(&current, error) &&
           (user == current ||
            FAIL(error, ERROR_PERMISSION,
                 "%s is not debuggable, so only the phone's simpleperf may "
                 "sample it, and that takes only the apps of the current user, who is %u and not %u",
                 package->name, current, user));
}

static bool choose_route(struct access *access, bool build_is_debuggable, struct error *error)
{
    if (capabilities_permit(CAP_SYS_PTRACE) || capabilities_permit(CAP_SETUID)) {
        access->route =
            capabilities_permit(CAP_SYS_PTRACE) || access->package.uid == 0 ? ACCESS_DIRECT : ACCESS_TAKE_UID;
        return check_opted_in(&access->package, build_is_debuggable, error);
    }
    if (!packages_try_run_as(&access->package, error))
        return false;
    access->route = access->package.debuggable ? ACCESS_RUN_AS : ACCESS_SIMPLEPERF;
    return access->package.debuggable || check_simpleperf(&access->package, error);
}

// For the first process, `*uid` is -1.
static bool check_same_owner(pid_t pid, uid_t *uid, struct error *error)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status))
        return FAIL(error, ERROR_NOT_FOUND, "process %d has exited", pid);
    if (*uid != (uid_t)-1 && *uid != status.uid)
        return FAIL(error, ERROR_PERMISSION,
                    "process %d has uid %u and another target has %u; with its rights here, perfd can record "
                    "only one "
                    "uid in a session",
                    pid, status.uid, *uid);
    *uid = status.uid;
    return true;
}

static bool find_owner(Perfd__Spec *spec, pid_t *first, uid_t *uid, struct error *error)
{
    struct target target = {0};
    note_list notes = {0};
    bool found = target_resolve(&target, spec, &notes, error);
    *uid = -1;
    VEC_EACH (pid, &target.processes)
        found = found && check_same_owner(*first = *pid, uid, error);
    VEC_EACH (thread, &target.threads)
        found = found && check_same_owner(*first = thread->pid, uid, error);

    // The name could mean other processes by the time that the recorder looks.
    if (found && spec->process[0]) {
        message_set_string(&spec->process, "");
        spec->n_pids = target.processes.count;
        spec->pids = xmemdup(target.processes.items, spec->n_pids * sizeof *spec->pids);
    }
    notes_free(&notes);
    target_free(&target);
    return found;
}

static bool plan_for_processes(Perfd__Spec *spec, bool build_is_debuggable, struct access *access,
                               struct error *error)
{
    // Whatever took the name later would be sampled unchecked.
    if (target_follows_name(spec))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "without root on a debuggable build, a ring cannot follow a process by its name; "
                    "use --app PACKAGE, or -p PID");
    pid_t pid = 0;
    uid_t uid;
    if (!find_owner(spec, &pid, &uid, error))
        return false;
    // An unprivileged daemon lends no rights over its own user's processes.
    if (uid == geteuid() && (uid != 0 || build_is_debuggable))
        return true;

    bool is_app = uid % ANDROID_USER_OFFSET >= ANDROID_FIRST_APP_ID;
    if (is_app && packages_find_by_uid(uid, &access->package, error))
        return choose_route(access, build_is_debuggable, error);
    if (is_app && !error_is(error, ERROR_NOT_FOUND))
        return false;
    if (!build_is_debuggable)
        return FAIL_WITH_REMEDY(error, ERROR_REMEDY_CHOOSE_APP, ERROR_PERMISSION,
                                "process %d (uid %u) is not an app's, and " USER_BUILD, pid, uid);
    if (!capabilities_permit(CAP_SETUID))
        return FAIL(error, ERROR_PERMISSION,
                    "permission to sample process %d (uid %u) was refused: without root perfd can sample "
                    "only debuggable "
                    "apps; use 'adb root'",
                    pid, uid);
    access->package.uid = uid;
    return choose_route(access, build_is_debuggable, error);
}

bool access_plan(Perfd__Spec *spec, struct access *access, struct error *error)
{
    // Phones whose kernel lacks the SELinux hooks forbid perf events until they are asked not to.
    if (perf_event_paranoia() > 2 && !capabilities_permit(CAP_SYS_ADMIN))
        return FAIL_WITH_REMEDY(
            error, ERROR_REMEDY_ALLOW_PERF_EVENTS, ERROR_PERMISSION,
            "this device has perf events switched off; run 'adb shell setprop security.perf_harden 0'");
    bool build_is_debuggable;
    if (!packages_build_is_debuggable(&build_is_debuggable, error))
        return false;
    if (spec->app[0])
        return packages_find(spec->app, spec->user, &access->package, error) &&
               choose_route(access, build_is_debuggable, error);
    if (spec->system_wide)
        return build_is_debuggable || FAIL_WITH_REMEDY(error, ERROR_REMEDY_CHOOSE_APP, ERROR_PERMISSION,
                                                       "the whole system cannot be recorded: " USER_BUILD);
    return (build_is_debuggable && capabilities_permit(CAP_SYS_PTRACE)) ||
           plan_for_processes(spec, build_is_debuggable, access, error);
}
