// perfctl doctor: tries each kind of recording for real, and says what would fix those that fail.
#include <inttypes.h>
#include <string.h>

#include "client/device/heap_library.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/device/trial.h"
#include "client/text/print.h"
#include "common/base/message.h"
#include "common/base/text.h"

enum {
    TRIAL_FREQUENCY = 4000
};

static const struct flag doctor_flags[] = {
    {"app", 0, "PACKAGE", "try on this Android app, rather than on perfd itself"},
    {0},
};

struct doctor {
    struct connection *connection;
    const Perfd__Status *status;
    bool android;
    bool is_user_build; // which has no 'adb root'
    const char *app;
    json_t *checks;
    bool needs_app; // the last trial was refused for not being of an app
};

// `fix` is NULL if there is nothing to fix, or nothing that would.
static void add_check(struct doctor *doctor, const char *name, bool works, const char *detail,
                      const char *fix)
{
    json_array_append_new(doctor->checks, json_pack("{s:s,s:b,s:o,s:s?}", "name", name, "works", works,
                                                    "detail", json_text(detail), "fix", works ? NULL : fix));
}

// Neither working nor failing: nothing was seen either way.
static void add_untried(struct doctor *doctor, const char *name, const char *detail, const char *fix)
{
    add_check(doctor, name, false, detail, fix);
    json_object_set_new(json_array_get(doctor->checks, json_array_size(doctor->checks) - 1), "works",
                        json_null());
}

static const char *way_to_root(const struct doctor *doctor)
{
    if (doctor->status->uid == 0 || doctor->is_user_build)
        return NULL;
    return doctor->android ? "adb root && perfctl install   # on a userdebug or eng build"
                           : "sudo perfd --allow-uid $(id -u)";
}

// Android's init service has a trace buffer of its own, and may be in a domain that sees no kernel names.
static bool is_service(const struct doctor *doctor)
{
    return doctor->android && text_starts_with(doctor->status->state_dir, "/data/misc/");
}

static const struct {
    const char *remedy, *on_linux, *on_android;
    bool needs_root, not_for_service; // on Android
} fixes[] = {
    {ERROR_REMEDY_MOUNT_TRACEFS, "sudo mount -t tracefs none /sys/kernel/tracing",
     "adb shell mount -t tracefs none /sys/kernel/tracing", .needs_root = true},
    {ERROR_REMEDY_STOP_TRACER, "echo 0 | sudo tee /sys/kernel/tracing/tracing_on   # if nobody is tracing",
     "adb shell 'echo 0 >/sys/kernel/tracing/tracing_on'   # if nobody is tracing", .not_for_service = true},
    {ERROR_REMEDY_LOAD_BINDER, .on_linux = "sudo modprobe binder_linux"},
    {ERROR_REMEDY_ALLOW_PERF_EVENTS, .on_android = "adb shell setprop security.perf_harden 0"},
};

static const char *fix_for(const struct doctor *doctor, const struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(fixes); i++) {
        if (strcmp(error->remedy, fixes[i].remedy) != 0)
            continue;
        if ((fixes[i].needs_root && doctor->is_user_build) ||
            (fixes[i].not_for_service && is_service(doctor)))
            return NULL;
        return doctor->android ? fixes[i].on_android : fixes[i].on_linux;
    }
    if (error_is(error, ERROR_DISK_FULL))
        return "perfctl list, then perfctl rm ID";
    if (error_is(error, ERROR_NOT_FOUND) && doctor->app)
        return "adb install APP.apk";
    return error_is(error, ERROR_PERMISSION) ? way_to_root(doctor) : NULL;
}

static bool run_trial(const struct doctor *doctor, Perfd__Spec spec, const char *source, struct trial *trial,
                      struct error *error)
{
    uint32_t pid = doctor->status->pid;
    spec.sources = (char **)&source;
    spec.n_sources = 1;
    spec.pids = &pid;
    spec.n_pids = !spec.system_wide && !doctor->app;
    if (!spec.system_wide && doctor->app)
        spec.app = (char *)doctor->app;
    // Linux records only a command's heap. perfd stands in for one, which tries all but the loading.
    if (!doctor->android && source_called(source) == SOURCE_BIT(SOURCE_HEAP))
        spec.command = "perfd";
    char *library = NULL;
    bool has_library = heap_library_find(&spec, doctor->connection, &library, error);
    free(library);
    return has_library && trial_run(doctor->connection, &spec, trial, error);
}

// Reports a failure itself, under `name`.
static bool try_source(struct doctor *doctor, const char *name, Perfd__Spec spec, const char *source,
                       struct trial *trial)
{
    struct error error;
    bool worked = run_trial(doctor, spec, source, trial, &error);
    doctor->needs_app =
        !worked && !spec.system_wide && !doctor->app && strcmp(error.remedy, ERROR_REMEDY_CHOOSE_APP) == 0;
    if (doctor->needs_app)
        add_untried(doctor, name, "on this build, only an app can be the target",
                    "perfctl doctor --app PACKAGE");
    else if (!worked)
        add_check(doctor, name, false, error.message, fix_for(doctor, &error));
    return worked;
}

// With no `event`, it is what `record` takes by itself.
static bool try_event(struct doctor *doctor, const char *name, const char *event, bool system_wide,
                      struct trial *trial)
{
    Perfd__Spec spec = PERFD__SPEC__INIT;
    spec.events = (char **)&event;
    spec.n_events = event != NULL;
    spec.frequency = event ? TRIAL_FREQUENCY : 0;
    spec.system_wide = system_wide;
    return try_source(doctor, name, spec, source_name(SOURCE_STACKS), trial);
}

static void check_event(struct doctor *doctor, const char *name, const char *event, bool system_wide)
{
    struct trial trial;
    if (!try_event(doctor, name, event, system_wide, &trial))
        return;
    // The daemon was kept busy, but an app may have been idle.
    char *detail = xasprintf("%s gave %" PRIu64 " samples", event, trial.samples);
    if (trial.samples == 0 && doctor->app && !system_wide)
        add_untried(doctor, name, detail, "use the app while doctor runs");
    else
        add_check(doctor, name, trial.samples > 0, detail, NULL);
    free(detail);
}

static const char *way_to_kernel_names(const struct doctor *doctor)
{
    if (doctor->status->uid != 0)
        return way_to_root(doctor);
    if (!doctor->android)
        return "sudo sysctl kernel.kptr_restrict=1";
    return doctor->is_user_build ? NULL
           : is_service(doctor)  ? "build the image with PERFD_SETUP := su, then as root: setprop "
                                   "security.lower_kptr_restrict 1"
                                 : "adb shell setprop security.lower_kptr_restrict 1";
}

static void check_kernel(struct doctor *doctor, const struct trial *trial)
{
    add_check(doctor, "kernel frames", trial->kernel_sampled,
              trial->kernel_sampled ? "time in the kernel is sampled"
                                    : "permission to sample the kernel was refused",
              way_to_root(doctor));
    if (!trial->kernel_sampled || trial->samples == 0)
        return;
    if (trial->kernel_problem[0])
        add_check(doctor, "kernel names", false, trial->kernel_problem, way_to_kernel_names(doctor));
    else if (trial->kernel_named)
        add_check(doctor, "kernel names", true, "kernel frames are named", NULL);
    else
        add_untried(doctor, "kernel names", "no stack of the trial had a named kernel frame", NULL);
}

// Returns whether stacks can be recorded at all.
static bool check_stacks(struct doctor *doctor)
{
    struct trial trial;
    if (!try_event(doctor, "stacks", doctor->app ? NULL : "cpu-clock", false, &trial))
        return false;
    const char *target = doctor->app ? doctor->app : "perfd itself";
    char *detail = trial.waited
                       ? xasprintf("%s may be sampled, but is not running; start it for a full trial", target)
                       : xasprintf("%" PRIu64 " of %" PRIu64 " stacks of %s were whole", trial.whole_stacks,
                                   trial.samples, target);
    bool works = trial.samples ? trial.whole_stacks > 0 : doctor->app != NULL;
    if (trial.samples == 0 && doctor->app)
        add_untried(doctor, "stacks", detail, "use the app while doctor runs");
    else
        add_check(doctor, "stacks", works, detail, NULL);
    free(detail);
    check_kernel(doctor, &trial);
    return works;
}

// One session tries all that it can. Each other source is then asked for by name, if it can be.
static void check_other_sources(struct doctor *doctor)
{
    const Perfd__Spec spec = PERFD__SPEC__INIT;
    struct trial all, one;
    struct error ignored;
    if (!run_trial(doctor, spec, "all", &all, &ignored))
        all = (struct trial){0};
    source_set askable = sources_askable();
    source_set others = (askable | SOURCE_BIT(SOURCE_SCHEDULER)) & ~SOURCE_BIT(SOURCE_STACKS);
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        const char *name = source_name(source);
        const struct error *why = &all.left_out[source];
        source_set bit = others & SOURCE_BIT(source);
        if (bit & all.sources || (bit & askable && try_source(doctor, name, spec, name, &one))) {
            char *detail = xasprintf("%s can be recorded", source_subject(source));
            add_check(doctor, name, true, detail, NULL);
            free(detail);
        } else if (bit & ~askable) {
            add_check(doctor, name, false,
                      why->code[0] ? why->message : "no session that needs it could start",
                      fix_for(doctor, why));
        }
    }
}

static void print_checks(const struct doctor *doctor)
{
    const Perfd__Welcome *welcome = connection_welcome(doctor->connection);
    print_line(stdout, "perfd %s runs as uid %u on %s (%s, Linux %s)", welcome->version, doctor->status->uid,
               doctor->android ? "Android" : welcome->device->name, welcome->device->architecture,
               welcome->device->kernel);
    size_t index;
    json_t *check;
    json_array_foreach (doctor->checks, index, check) {
        const json_t *works = json_object_get(check, "works");
        print_line(stdout, "%-5s %-16s %s",
                   json_is_true(works)   ? "ok"
                   : json_is_null(works) ? "?"
                                         : "FAILS",
                   json_string_value(json_object_get(check, "name")),
                   json_string_value(json_object_get(check, "detail")));
        const char *fix = json_string_value(json_object_get(check, "fix"));
        if (fix)
            print_line(stdout, "%22s fix: %s", "", fix);
    }
    if (doctor->android && !doctor->app)
        print_line(stdout, "What an app allows depends on the app: try 'perfctl doctor --app PACKAGE'.");
}

static void examine(struct doctor *doctor, struct invocation *invocation)
{
    bool usable = check_stacks(doctor);
    if (usable) {
        check_event(doctor, "hardware events", "cpu-cycles", false);
        check_event(doctor, "tracepoints", "sched:sched_switch", false);
    }
    usable |= doctor->needs_app;
    check_event(doctor, "whole system", "cpu-clock", true);
    check_other_sources(doctor);
    if (invocation->json)
        print_json(json_pack("{s:b,s:O}", "usable", usable, "checks", doctor->checks));
    else
        print_checks(doctor);
    invocation->exit_status = usable ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool run_doctor(struct invocation *invocation, struct error *error)
{
    struct private_daemon *private_daemon = NULL;
    struct connection *connection = locate_or_provide_daemon(invocation, &private_daemon, error);
    Perfd__Status *status = connection ? request_status(connection, error) : NULL;
    bool reached = status;
    if (reached) {
        const Perfd__Device *device = connection_welcome(connection)->device;
        struct doctor doctor = {.connection = connection,
                                .status = status,
                                .android = device->android,
                                .is_user_build = strstr(device->build_fingerprint, ":user/"),
                                .app = flag_value(invocation, "app"),
                                .checks = json_array()};
        examine(&doctor, invocation);
        json_decref(doctor.checks);
    }
    message_free(status);
    connection_close(connection);
    private_daemon_free(private_daemon, false);
    return reached;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Try each kind of recording, and say how to fix those that fail",
    .details = "It runs short real sessions, and removes them. The exit status is 1 if not even stacks can "
               "be recorded.",
    .example = "perfctl doctor --app com.example",
    .flags = {doctor_flags},
    .fleet = FLEET_SLOW,
    .run = run_doctor,
};
