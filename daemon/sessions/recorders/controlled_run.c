#include "daemon/sessions/recorders/controlled_run.h"

#include <string.h>
#include <strings.h>

#include "common/base/clock.h"
#include "common/base/run_control.h"
#include "common/base/session_reasons.h"
#include "common/base/text.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/app_identity.h"
#include "daemon/platform/android/tools.h"
#include "daemon/platform/linux/proc.h"

#define POLL_NS (50 * NS_PER_MS)
// For the home screen's animation, and the activity's stop.
#define SETTLE_NS NS_PER_SECOND
// ART collects an app's profile for this long after its start, and then writes it in the background.
#define PROFILE_NS (5 * NS_PER_SECOND)
#define PROFILE_WRITE_NS NS_PER_SECOND
#define DROP_CACHES "perf.drop_caches"

enum {
    FIRST_API_WITH_LAUNCH_STATE = 29,
    FIRST_API_THAT_DROPS_CACHES = 31,
    MAX_DROP_POLLS = 100,
};

static bool is(const char *mode, const char *name)
{
    return strcmp(mode, name) == 0;
}

static bool rest(const struct controlled_run *run, uint64_t ns, struct error *error)
{
    for (uint64_t now, end = monotonic_ns() + ns; !*run->cancelled && (now = monotonic_ns()) < end;)
        usleep(MIN(end - now, POLL_NS) / NS_PER_US);
    return !*run->cancelled || FAIL(error, REASON_STOPPED, "the session has ended");
}

// ---- One run ----

static unsigned long find_pid(const struct package *package)
{
    struct error ignored;
    char *output =
        tool_run((char *[]){ANDROID_PIDOF, (char *)package->name, NULL}, "find", package->name, &ignored);
    // Another user's copy has the same name. A sum does not depend on the order.
    unsigned long sum = 0, pid;
    for (char *next = output; next && (pid = strtoul(next, &next, 10));)
        sum += pid;
    free(output);
    return sum;
}

static bool start_activity(const struct controlled_run *run, bool clear_task, struct error *error)
{
    return rest(run, 0, error) &&
           packages_start_activity(run->package, run->spec->activity, clear_task, &run->state->launch, error);
}

// The app may have turned the screen as it started.
static bool begin_drive(const struct controlled_run *run, struct error *error)
{
    if (!run->spec->drive[0])
        return true;
    run->state->pid = find_pid(run->package);
    return screen_measure(&run->state->screen, error);
}

bool controlled_run_launch(const struct controlled_run *run, struct error *error)
{
    const char *asked = run->spec->start, *seen = run->state->launch.state;
    if (!start_activity(run, is(asked, "cold") || is(asked, "warm"), error))
        return false;
    if (*asked && strcasecmp(asked, seen) != 0)
        return FAIL(error, REASON_UNCONTROLLED, "a %s start was asked for, but Android says that it was %s",
                    asked, *seen && !is(seen, "UNKNOWN") ? seen : "never drawn, as on a locked screen");
    return begin_drive(run, error);
}

bool controlled_run_play(const struct controlled_run *run, const struct drive_step *step, struct error *error)
{
    if (!rest(run, step->verb == DRIVE_WAIT ? step->ns : 0, error))
        return false;
    if (step->verb == DRIVE_KEY)
        return screen_press(step->key, run->state->api, error);
    return !step->coordinate_count || screen_touch(&run->state->screen, step, run->state->api, error);
}

static bool has_process(const struct package *package)
{
    const struct app app = {package->name, package->uid, package->shares_uid};
    pid_list pids = {0};
    proc_list_processes(&pids);
    bool found = false;
    VEC_EACH (pid, &pids)
        found = found || identity_is_member(app_identify(&app, *pid, false, false));
    VEC_FREE(&pids);
    return found;
}

// With no pid, it had died already, or its process is not named after its package.
bool controlled_run_check_app(const struct controlled_run *run, struct error *error)
{
    return !run->spec->drive[0] ||
           (run->state->pid ? run->state->pid == find_pid(run->package) : has_process(run->package)) ||
           FAIL(error, REASON_UNCONTROLLED, "%s died while it was being driven", run->package->name);
}

static bool rehearse(const struct controlled_run *run, struct error *error)
{
    drive_script script = {0};
    bool played = drive_script_parse(run->spec->drive, &script, error) &&
                  start_activity(run, !is(run->spec->start, "hot"), error) && begin_drive(run, error);
    VEC_EACH (step, &script)
        played = played && controlled_run_play(run, step, error);
    drive_script_free(&script);
    return played && controlled_run_check_app(run, error);
}

// ---- Compiling ----

static bool ask_and_stop(const struct controlled_run *run, enum installer_request request, bool *done,
                         struct error *error)
{
    return compilation_ask_installer(run->package, request, done, error) &&
           rest(run, request == INSTALLER_SAVE_PROFILE ? PROFILE_WRITE_NS : 0, error) &&
           packages_force_stop(run->package, error);
}

static bool gather_profile(const struct controlled_run *run, struct error *error)
{
    bool has_baseline, saved = true;
    if (!ask_and_stop(run, INSTALLER_INSTALL_BASELINE, &has_baseline, error))
        return false;
    if (!run->spec->warm_up)
        return has_baseline ||
               FAIL(error, ERROR_NOT_FOUND,
                    "%s has no baseline profile, or no androidx.profileinstaller to install it; add them, or "
                    "make a profile with --warm-up N",
                    run->package->name);
    if (has_baseline && !compilation_compile(run->package, "speed-profile", run->cancelled, error))
        return false;
    for (uint32_t i = 0; saved && i < run->spec->warm_up; i++)
        if (!rehearse(run, error) || !rest(run, PROFILE_NS, error) ||
            !ask_and_stop(run, INSTALLER_SAVE_PROFILE, &saved, error))
            return false;
    return saved || FAIL(error, ERROR_UNSUPPORTED,
                         "%s needs androidx.profileinstaller 1.3 or later to save the profile of its warm-up",
                         run->package->name);
}

static const char *filter_for(const char *mode)
{
    return is(mode, "full") ? "speed" : is(mode, "profile") ? "speed-profile" : NULL;
}

static bool compile(const struct controlled_run *run, struct error *error)
{
    const char *mode = run->spec->compile, *filter = filter_for(mode);
    // An uncompiled app gets faster by the image that ART saves as it runs, so it is reset for every run.
    if (!*mode || (filter && run->spec->keep_compilation))
        return true;
    // What is compiled in full does not depend on any profile.
    bool resets = compilation_can_reset(run->state->api), paused;
    if (!resets && !is(mode, "full"))
        return FAIL(
            error, ERROR_UNSUPPORTED,
            "before Android 14 and without root, only a reinstall resets an app's compilation, and that "
            "would delete its data; use --compile full, or reinstall it yourself and leave out --compile");
    return (!resets || compilation_reset(run->package, run->state->api, run->cancelled, error)) &&
           ask_and_stop(run, INSTALLER_STAY_IDLE, &paused, error) &&
           (!is(mode, "profile") || gather_profile(run, error)) &&
           (!filter || compilation_compile(run->package, filter, run->cancelled, error));
}

// Android answers "Success" even where it has chosen a lesser filter.
static bool check_compilation(const struct controlled_run *run, struct error *error)
{
    static text_patterns uncompiled = {"verify",          "quicken",       "extract",
                                       "assume-verified", "run-from-apk*", NULL};
    struct run_state *state = run->state;
    if (run_is_controlled(run->spec) || state->api >= FIRST_API_WITH_ART_SERVICE)
        state->compilation = compilation_read(run->package, state->api);
    const char *mode = run->spec->compile, *filter = filter_for(mode), *seen = state->compilation.name;
    if (!*mode || (filter ? is(seen, filter) : text_matches_any(uncompiled, seen)))
        return true;
    return FAIL(error, REASON_UNCONTROLLED, "after --compile %s, Android reports the code of %s as %s%s",
                mode, run->package->name, *seen ? seen : "unknown",
                filter && run->package->debuggable
                    ? ": it never compiles a debuggable app, so measure a release build"
                    : "");
}

// ---- The type of start ----

// init drops the cache, and then sets the property back.
static bool drop_page_cache(const struct controlled_run *run)
{
    struct error ignored;
    bool dropped = false;
    if (run->state->api < FIRST_API_THAT_DROPS_CACHES ||
        !tool_run_quietly((char *[]){ANDROID_SETPROP, DROP_CACHES, "3", NULL}, "set", DROP_CACHES, &ignored))
        return false;
    for (int i = 0; !dropped && i < MAX_DROP_POLLS && rest(run, POLL_NS, &ignored); i++) {
        char *value = tool_run((char *[]){ANDROID_GETPROP, DROP_CACHES, NULL}, "read", DROP_CACHES, &ignored);
        dropped = value && is(value, "0");
        free(value);
    }
    return dropped;
}

static bool make_cold(const struct controlled_run *run, struct error *error)
{
    bool dropped;
    if (!ask_and_stop(run, INSTALLER_DROP_SHADERS, &dropped, error))
        return false;
    run->state->kept_shaders = !dropped;
    run->state->kept_pages = !drop_page_cache(run);
    return true;
}

// A warm or hot start needs a process that has run before.
static bool warm_up(const struct controlled_run *run, struct error *error)
{
    const Perfd__Spec *spec = run->spec;
    bool keeps_process = is(spec->start, "warm") || is(spec->start, "hot");
    uint32_t count = is(spec->compile, "profile") ? 0 : spec->warm_up;
    for (uint32_t i = 0; i < MAX(count, (uint32_t)keeps_process); i++) {
        if (!rehearse(run, error) || !(keeps_process ? screen_press("KEYCODE_HOME", run->state->api, error) &&
                                                           rest(run, SETTLE_NS, error)
                                                     : packages_force_stop(run->package, error)))
            return false;
    }
    return true;
}

bool controlled_run_prepare(const struct controlled_run *run, struct error *error)
{
    unsigned api = run->state->api = packages_api_level();
    if (run->spec->start[0] && api < FIRST_API_WITH_LAUNCH_STATE)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "--start needs Android 10, since earlier releases do not say of which type a start was");
    if (run_is_controlled(run->spec)) {
        if (!screen_press("KEYCODE_WAKEUP", api, error))
            return false;
        compilation_cancel_background(api);
    }
    return packages_force_stop(run->package, error) && compile(run, error) && check_compilation(run, error) &&
           warm_up(run, error) && (!is(run->spec->start, "cold") || make_cold(run, error));
}
