#include "daemon/sessions/recorders/access.h"

#include "common/base/message.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/capabilities.h"
#include "daemon/platform/perf/perf_event.h"
#include "daemon/recorder/targets/target.h"
#include "daemon/spec/spec_sources.h"

#define USER_BUILD "on this device (ro.debuggable=0) only debuggable and profileable apps can be sampled"

enum {
    // Before, simpleperf enters a debuggable app through run-as too, and so has no more rights than perfd.
    FIRST_API_THAT_PREFERS_THE_RUNNER = 36,
    // Before, heapprofd gives no sign of having started.
    FIRST_API_WITH_HEAP = 30,
    FIRST_API_WITH_JAVA_HEAP = 31,
};

static bool check_opted_in(const struct package *package, bool build_is_debuggable, struct error *error)
{
    return build_is_debuggable || package->debuggable || package->profileable ||
           FAIL_WITH_REMEDY(error, ERROR_REMEDY_CHOOSE_APP, ERROR_PERMISSION,
                            "%s is not debuggable or profileable, and " USER_BUILD, package->name);
}

static bool check_simpleperf(const struct package *package, bool build_is_debuggable, struct error *error)
{
    if (!packages_may_be_profileable(package))
        return FAIL(error, ERROR_PERMISSION,
                    "%s is not debuggable or profileable, and without root perfd can sample only "
                    "such apps; put <profileable android:shell=\"true\"/> in its manifest%s",
                    package->name, build_is_debuggable ? ", or use 'adb root'" : "");
    unsigned current, user = package->uid / ANDROID_USER_OFFSET;
    return packages_current_user(&current, error) &&
           (user == current ||
            FAIL(error, ERROR_PERMISSION,
                 "%s is not debuggable, so only the phone's simpleperf may "
                 "sample it, and that takes only the apps of the current user, who is %u and not %u",
                 package->name, current, user));
}

// Android 16 refuses the kernel's samples to shell and under run-as. Short waits and messages need them.
static bool waits_need_simpleperf(const struct package *package)
{
    struct perf_event_attr in_kernel =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    in_kernel.exclude_kernel = 0;
    unsigned user;
    struct error ignored;
    return packages_api_level() >= FIRST_API_THAT_PREFERS_THE_RUNNER && !perf_event_allowed(in_kernel, 0) &&
           access(ANDROID_SIMPLEPERF, X_OK) == 0 && packages_current_user(&user, &ignored) &&
           user == package->uid / ANDROID_USER_OFFSET;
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
    if (!access->package.debuggable)
        access->by_simpleperf = SAMPLED_SOURCES;
    else if (waits_need_simpleperf(&access->package))
        access->by_simpleperf = SOURCE_BIT(SOURCE_OFFCPU) | SOURCE_BIT(SOURCE_LOOPER);
    return access->package.debuggable || check_simpleperf(&access->package, build_is_debuggable, error);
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

static bool plan_route(Perfd__Spec *spec, struct access *access, struct error *error)
{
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

bool access_plan(Perfd__Spec *spec, struct access *access, struct error *error)
{
    // Phones whose kernel lacks the SELinux hooks forbid perf events until they are asked not to. simpleperf
    // asks by itself.
    return plan_route(spec, access, error) &&
           (access->route == ACCESS_SIMPLEPERF || perf_event_paranoia() <= 2 ||
            capabilities_permit(CAP_SYS_ADMIN) ||
            FAIL_WITH_REMEDY(
                error, ERROR_REMEDY_ALLOW_PERF_EVENTS, ERROR_PERMISSION,
                "this device has perf events switched off; run 'adb shell setprop security.perf_harden 0'"));
}

bool access_check_heaps(const Perfd__Spec *spec, const struct package *package, struct error *error)
{
    source_set heaps = spec_sources(spec).wanted & sources_of_driver("heapprofd");
    if (!heaps)
        return true;
    bool has_java = heaps & SOURCE_BIT(SOURCE_JAVA_HEAP), build_is_debuggable;
    const char *name = source_name(has_java ? SOURCE_JAVA_HEAP : SOURCE_HEAP);
    if (packages_api_level() < (has_java ? FIRST_API_WITH_JAVA_HEAP : FIRST_API_WITH_HEAP))
        return FAIL(error, ERROR_UNSUPPORTED, "%s needs Android %d", name, has_java ? 12 : 11);
    if (!spec->app[0])
        return FAIL_WITH_REMEDY(error, ERROR_REMEDY_CHOOSE_APP, ERROR_UNSUPPORTED,
                                "on a device, %s is recorded of an app; name one with --app", name);
    if (!packages_build_is_debuggable(&build_is_debuggable, error))
        return false;
    return (!package->flags_known && packages_may_be_profileable(package)) ||
           check_opted_in(package, build_is_debuggable, error);
}
