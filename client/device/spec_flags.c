#include "client/device/spec_flags.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "client/device/apk.h"
#include "client/text/units.h"
#include "common/base/message.h"
#include "common/base/run_control.h"
#include "common/base/text.h"
#include "common/base/trigger_kind.h"
#include "common/recording/sources.h"

#define RULE_FORMS                                                                                          \
    "frame:TIME, slice:NAME:TIME, looper:TIME[:THREAD], binder:TIME[:THREAD], marker:NAME, memory:SIZE or " \
    "death"

// The text only describes the command, so a long one is cut.
enum {
    MAX_COMMAND_TEXT = 1000
};

const struct flag target_flags[] = {
    {"pid", 'p', "PID,...", "record these processes, and what they go on to create"},
    {"tid", 't', "TID,...", "record these threads alone"},
    {"process", 0, "NAME", "record every running process with this name"},
    {"all-cpus", 'a', NULL, "record the whole system"},
    {"app", 0, "PACKAGE", "record all of an Android app's processes, waiting for it if need be"},
    {"apk", 0, "FILE", "the same, for the package that this APK holds"},
    {"launch", 0, NULL, "cold-start the app once sampling has begun"},
    {"activity", 0, "NAME", "launch this activity, not the launcher's"},
    {"stop-app", 0, NULL, "stop the app at the end"},
    {"user", 0, "N", "the Android user whose app is meant (default 0)"},
    {0},
};

const struct flag control_flags[] = {
    {"start", 0, "cold|warm|hot", "with --launch, make this type of start, and fail on any other"},
    {"compile", 0, "none|profile|full", "with --launch, compile the app so first"},
    {"warm-up", 0, "N", "with --launch, make N unrecorded runs first"},
    {"drive", 0, "'STEP; ...'",
     "after --launch, play tap X Y, swipe X Y X Y [TIME], key NAME, wait TIME and mark TEXT"},
    {0},
};

const struct flag recording_flags[] = {
    {"sources", 0, "SOURCE,...", SOURCE_NAMES_AND(" or all (default: stacks,cpufreq; all for an app)")},
    {"trace-offcpu", 0, NULL, "add offcpu to the sources"},
    {"atrace", 0, "CATEGORY,...", "add markers to the sources, with these of Android's categories"},
    {"event", 'e', "EVENT,...",
     "what to sample (default cpu-cycles, else cpu-clock); add :u for user code only"},
    {"frequency", 'F', "HZ", "samples a second (default 997; for tracepoints, every hit)"},
    {"freq", 'f', "HZ", "the same, as simpleperf spells it"},
    {"period", 'c', "PERIOD", "one sample in this many events, instead of a frequency"},
    {"call-graph", 0, "dwarf|fp|none", "how to find stacks (default dwarf)"},
    {"stacks", 'g', NULL, "record stacks, which is the default"},
    {"stack-size", 0, "SIZE", "stack bytes to copy for each sample (default and limit 64K)"},
    {"buffer-size", 0, "SIZE", "each CPU's ring (default: sized from the rate)"},
    {"duration", 0, "TIME", "stop after this long, such as 5, 1.5s or 10m (default 1h)"},
    {"max-size", 0, "SIZE", "stop before the recording grows past this (default 1G)"},
    {"segment", 0, "TIME", "how often to begin a part that can be read alone (default 1m)"},
    {"ring", 0, "TIME", "keep only the last TIME, or up to twice that, with no deadline; 'trigger' saves it"},
    {"trigger-on", 0, "RULE", "save the ring on " RULE_FORMS "; may be repeated"},
    {"trigger-after", 0, "TIME", "how long such a save goes on after its trigger (default 0)"},
    {"trigger-gap", 0, "TIME", "the least time between the saves of one rule (default 1m)"},
    {"label", 0, "KEY=VALUE", "keep this with the session; may be repeated"},
    {"request-key", 0, "TEXT", "repeating the command with the same key starts no second session"},
    {0},
};

Perfd__Spec *spec_new(void)
{
    Perfd__Spec *spec = NEW(Perfd__Spec);
    perfd__spec__init(spec);
    return spec;
}

void spec_add_pid(Perfd__Spec *spec, uint32_t pid)
{
    spec->pids = xreallocarray(spec->pids, spec->n_pids + 1, sizeof *spec->pids);
    spec->pids[spec->n_pids++] = pid;
}

bool spec_read_labels(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    size_t cursor = 0;
    for (const char *label; (label = flag_next(invocation, "label", &cursor));) {
        size_t length = strcspn(label, "=");
        if (length == 0 || !label[length])
            return FAIL(error, ERROR_USAGE, "--label takes KEY=VALUE, not '%s'", label);
        char *key = xstrndup(label, length);
        spec_set_label(spec, key, label + length + 1);
        free(key);
    }
    return true;
}

static char *describe_command(char *const *command)
{
    char *text = xcalloc(MAX_COMMAND_TEXT + 1, 1);
    for (size_t length = 0; *command && length < MAX_COMMAND_TEXT; command++)
        length += snprintf(text + length, MAX_COMMAND_TEXT + 1 - length, length ? " %s" : "%s",
                           **command ? *command : "''");
    return text_repair_utf8(text);
}

static bool read_app(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    const char *app = flag_value(invocation, "app"), *apk = flag_value(invocation, "apk");
    const char *activity = flag_value(invocation, "activity");
    uint64_t user = 0;
    if (!flag_number(invocation, "user", 0, UINT16_MAX, &user, error))
        return false;
    spec->user = user;
    spec->launch = activity || flag_given(invocation, "launch");
    spec->stop_app = flag_given(invocation, "stop-app");
    if (activity)
        message_set_string(&spec->activity, activity);
    if (app && apk)
        return FAIL(error, ERROR_USAGE, "give --app or --apk, not both");
    if (!app && !apk)
        return !(spec->launch || spec->stop_app || flag_given(invocation, "user")) ||
               FAIL(error, ERROR_USAGE, "--launch, --activity, --stop-app and --user need --app or --apk");
    char *package = app ? xstrdup(app) : apk_package_name(apk, error);
    if (package)
        spec->app = package;
    return package;
}

static bool read_target(Perfd__Spec *spec, const struct invocation *invocation, char *const *command,
                        struct error *error)
{
    id_list pids = {0}, tids = {0};
    bool valid = flag_ids(invocation, "pid", &pids, error) && flag_ids(invocation, "tid", &tids, error);
    SET_REPEATED(spec, pids, &pids);
    SET_REPEATED(spec, tids, &tids);
    const char *process = flag_value(invocation, "process");
    if (process)
        message_set_string(&spec->process, process);
    spec->system_wide = flag_given(invocation, "all-cpus");
    if (!valid || !read_app(spec, invocation, error))
        return false;

    int kinds =
        (pids.count || tids.count) + (spec->process[0] != '\0') + (spec->app[0] != '\0') + spec->system_wide;
    if (kinds == 0 && command)
        spec->command = describe_command(command);
    else if (kinds != 1)
        return FAIL(error, ERROR_USAGE,
                    "name %s target: -p PID, -t TID, --process NAME, --app PACKAGE, -a, or -- COMMAND",
                    kinds ? "only one kind of" : "a");
    return true;
}

// As in perf, "dwarf,8192" gives the stack size too.
static bool read_call_graph(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    static const char *const names[] = {"dwarf", "fp", "none"}; // in the order of the enum
    const char *text = flag_value(invocation, "call-graph");
    if (!text)
        return true;
    size_t length = strcspn(text, ",");
    uint64_t stack_bytes = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (length == strlen(names[i]) && strncasecmp(text, names[i], length) == 0 &&
            (!text[length] || (i == 0 && text_to_number(text + length + 1, UINT32_MAX, &stack_bytes)))) {
            spec->call_graph = i;
            spec->stack_bytes = stack_bytes;
            return true;
        }
    }
    return FAIL(error, ERROR_USAGE, "--call-graph takes dwarf, fp or none, not '%s'", text);
}

// The protocol would take a zero for the default.
static bool check_not_zero(const struct invocation *invocation, const char *name, uint64_t value,
                           struct error *error)
{
    return value || !flag_given(invocation, name) ||
           FAIL(error, ERROR_USAGE, "--%s must be more than 0", name);
}

static bool read_time(const struct invocation *invocation, const char *name, uint64_t *ns,
                      struct error *error)
{
    return flag_duration(invocation, name, ns, error) && check_not_zero(invocation, name, *ns, error);
}

static bool read_size(const struct invocation *invocation, const char *name, uint64_t *bytes,
                      struct error *error)
{
    return flag_size(invocation, name, bytes, error) && check_not_zero(invocation, name, *bytes, error);
}

static bool read_settings(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    string_list sources = {0}, events = {0}, categories = {0};
    flag_list(invocation, "sources", &sources);
    if (flag_given(invocation, "trace-offcpu")) {
        if (sources.count == 0)
            VEC_PUSH(&sources, xstrdup("default"));
        VEC_PUSH(&sources, xstrdup("offcpu"));
    }
    flag_list(invocation, "atrace", &categories);
    SET_REPEATED(spec, atrace, &categories);
    flag_list(invocation, "event", &events);
    SET_REPEATED(spec, sources, &sources);
    SET_REPEATED(spec, events, &events);
    if (!read_call_graph(spec, invocation, error))
        return false;

    uint64_t frequency = 0, stack_bytes = spec->stack_bytes;
    if (!flag_number(invocation, "freq", 1, UINT32_MAX, &frequency, error) ||
        !flag_number(invocation, "frequency", 1, UINT32_MAX, &frequency, error) ||
        !flag_number(invocation, "period", 1, INT64_MAX, &spec->period, error) ||
        !read_size(invocation, "stack-size", &stack_bytes, error) ||
        !read_size(invocation, "buffer-size", &spec->buffer_bytes, error) ||
        !read_size(invocation, "max-size", &spec->max_bytes, error) ||
        !read_time(invocation, "duration", &spec->duration_ns, error) ||
        !read_time(invocation, "segment", &spec->segment_ns, error))
        return false;
    spec->frequency = frequency;
    spec->stack_bytes = MIN(stack_bytes, UINT32_MAX);
    return !(frequency && spec->period) || FAIL(error, ERROR_USAGE, "give -F or -c, not both");
}

// Returns what follows the next colon, and cuts `text` there. Without one, that is empty.
static char *cut_at_colon(char *text)
{
    char *end = text + strcspn(text, ":");
    bool has_more = *end;
    *end = '\0';
    return end + has_more;
}

// Cuts up `text`.
static bool parse_rule(char *text, Perfd__TriggerRule *rule)
{
    char *rest = cut_at_colon(text);
    for (int kind = TRIGGER_KIND(LOOPER); kind < TRIGGER_KIND_COUNT; kind++)
        rule->kind = strcasecmp(text, trigger_kind_name(kind)) == 0 ? (Perfd__TriggerKind)kind : rule->kind;
    if (rule->kind == TRIGGER_KIND(MEMORY))
        return parse_size(rest, &rule->threshold_bytes);
    const char *name = rest, *time = rest;
    // A slice's name may have colons in it.
    if (rule->kind == TRIGGER_KIND(SLICE))
        time = strchr(rest, ':') ? cut_at_colon(strrchr(rest, ':')) : "";
    else if (trigger_kind_is_timed(rule->kind))
        name = cut_at_colon(rest);
    message_set_string(&rule->name, name);
    bool takes_thread = rule->kind == TRIGGER_KIND(LOOPER) || rule->kind == TRIGGER_KIND(BINDER);
    return rule->kind != TRIGGER_KIND(MANUAL) &&
           (takes_thread || trigger_kind_names_marker(rule->kind) == (name[0] != '\0')) &&
           (!trigger_kind_is_timed(rule->kind) || parse_duration(time, &rule->threshold_ns));
}

static bool add_rule(Perfd__Spec *spec, const char *text, struct error *error)
{
    Perfd__TriggerRule *rule = NEW(Perfd__TriggerRule);
    perfd__trigger_rule__init(rule);
    spec->trigger_on = xreallocarray(spec->trigger_on, spec->n_trigger_on + 1, sizeof *spec->trigger_on);
    spec->trigger_on[spec->n_trigger_on++] = rule;
    char *copy = xstrdup(text);
    bool parsed = parse_rule(copy, rule);
    free(copy);
    return parsed || FAIL(error, ERROR_USAGE, "--trigger-on takes " RULE_FORMS ", not '%s'", text);
}

static bool read_ring(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    size_t cursor = 0;
    for (const char *text; (text = flag_next(invocation, "trigger-on", &cursor));)
        if (!add_rule(spec, text, error))
            return false;
    if (!read_time(invocation, "ring", &spec->ring_ns, error) ||
        !flag_duration(invocation, "trigger-after", &spec->trigger_after_ns, error) ||
        !read_time(invocation, "trigger-gap", &spec->trigger_gap_ns, error))
        return false;
    if (spec->n_trigger_on && !spec->ring_ns)
        return FAIL(error, ERROR_USAGE, "--trigger-on needs --ring, which says how much of the past to save");
    return spec->n_trigger_on || !(flag_given(invocation, "trigger-after") || spec->trigger_gap_ns) ||
           FAIL(error, ERROR_USAGE, "--trigger-after and --trigger-gap need --trigger-on");
}

static bool read_text(const struct invocation *invocation, const char *name, char **field,
                      struct error *error)
{
    const char *text = flag_value(invocation, name);
    if (text && *text)
        message_set_string(field, text);
    return !text || *text || FAIL(error, ERROR_USAGE, "--%s is empty", name);
}

static bool read_control(Perfd__Spec *spec, const struct invocation *invocation, struct error *error)
{
    uint64_t warm_up = 0;
    if (!read_text(invocation, "start", &spec->start, error) ||
        !read_text(invocation, "compile", &spec->compile, error) ||
        !read_text(invocation, "drive", &spec->drive, error) ||
        !flag_number(invocation, "warm-up", 0, MAX_WARM_UP, &warm_up, error))
        return false;
    spec->warm_up = warm_up;
    return run_control_check(spec, error) || FAIL(error, ERROR_USAGE, "%s", error->message);
}

Perfd__Spec *spec_from_flags(const struct invocation *invocation, char *const *command, bool needs_target,
                             struct error *error)
{
    Perfd__Spec *spec = spec_new();
    if ((needs_target && !read_target(spec, invocation, command, error)) ||
        !read_settings(spec, invocation, error) || !read_ring(spec, invocation, error) ||
        !read_control(spec, invocation, error) || !spec_read_labels(spec, invocation, error)) {
        message_free(spec);
        return NULL;
    }
    return spec;
}
