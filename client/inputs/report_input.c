#include "client/inputs/report_input.h"

#include <string.h>

#include "client/analysis/explain/absence.h"
#include "client/inputs/input.h"
#include "client/load/marks.h"
#include "client/load/naming/proguard.h"
#include "client/load/naming/symbol_files.h"
#include "client/load/selection.h"
#include "client/model/frames.h"
#include "client/model/time_view.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define MARK_PREFIX "mark:"

const struct flag selection_flags[] = {
    {"event", 'e', "EVENT", "only this one of the recorded events"},
    {"time", 0, "KIND", "stacks by cpu, blocked or wall time; the last two need the source offcpu"},
    {"app", 0, "PACKAGE", "only this app's processes; among many recordings, only those of this app"},
    {"process", 0, "NAME", "only processes with this name; may be repeated"},
    {"pid", 'p', "PID,...", "only these processes"},
    {"tid", 't', "TID,...", "only these threads"},
    {"thread", 0, "NAME", "only threads with this name; may be repeated"},
    {"function", 0, "NAME", "only samples with this function on their stack; may be repeated"},
    {"from", 0, "TIME",
     "only from this long after the recording's start, such as 1.5s, or from " MARK_PREFIX "TEXT"},
    {"to", 0, "TIME", "only until this long after the recording's start, or until " MARK_PREFIX "TEXT"},
    {"symbols", 0, "DIR", "find names, lines and inlined functions here, by build id; may be repeated"},
    {"symfs", 0, "DIR", "the same as --symbols"},
    {"proguard", 0, "FILE", "undo the renaming in this R8 or ProGuard mapping; may be repeated"},
    {"show-art-frames", 0, NULL, "keep ART's own frames, and a method's compiled forms apart"},
    {0},
};

const struct flag frame_flags[] = {
    {"frame-budget", 0, "TIME", "what a frame may take, such as 8.3ms (default: the vsync period)"},
    {"frame-slice", 0, "NAME", "take each slice with this name as a frame"},
    {0},
};

static bool parse_framing(const struct invocation *invocation, struct frame_options *options,
                          struct error *error)
{
    *options = (struct frame_options){.slice = flag_value(invocation, "frame-slice")};
    const char *budget = flag_value(invocation, "frame-budget");
    if (!flag_duration(invocation, "frame-budget", &options->budget_ns, error))
        return false;
    // "16.7" is seconds, as every bare time is, and would quietly find no slow frame.
    bool bare = budget && !budget[strspn(budget, "0123456789. ")];
    if (budget && (!options->budget_ns || (bare && options->budget_ns >= NS_PER_SECOND)))
        return FAIL(error, ERROR_USAGE,
                    "--frame-budget takes a time above 0 with its unit, such as 16.7ms, not '%s'", budget);
    return true;
}

// Fails if the options name a slice that is not there.
static bool apply_framing(struct profile *profile, struct frame_options options, struct error *error)
{
    profile->framing = options;
    if (!options.slice || profile_drawn_frames(profile)->list.count)
        return true;
    char *cause = absence_cause(profile, SPAN_SLICE, options.slice);
    error_set(error, ERROR_NOT_FOUND, "%s has no whole slice named '%s'%s%s; %s", profile->name,
              options.slice, *profile->selection ? " " : "", profile->selection, cause);
    free(cause);
    return false;
}

const char *report_input_mark(const struct invocation *invocation, const char *flag)
{
    const char *value = flag_value(invocation, flag);
    return value && text_starts_with(value, MARK_PREFIX) ? value + strlen(MARK_PREFIX) : NULL;
}

static bool parse_filter(const struct invocation *invocation, struct filter *filter, struct error *error)
{
    // Not split at commas, which names may hold.
    size_t cursor = 0;
    for (const char *name; (name = flag_next(invocation, "thread", &cursor));)
        VEC_PUSH(&filter->threads, name);
    cursor = 0;
    for (const char *name; (name = flag_next(invocation, "process", &cursor));)
        VEC_PUSH(&filter->processes, name);
    if (flag_given(invocation, "app"))
        VEC_PUSH(&filter->apps, flag_value(invocation, "app"));
    cursor = 0;
    for (const char *name; (name = flag_next(invocation, "function", &cursor));)
        VEC_PUSH(&filter->functions, name);

    filter->from_mark = report_input_mark(invocation, "from");
    filter->to_mark = report_input_mark(invocation, "to");
    return flag_ids(invocation, "pid", &filter->pids, error) &&
           flag_ids(invocation, "tid", &filter->tids, error) &&
           (filter->from_mark || flag_duration(invocation, "from", &filter->time.from_ns, error)) &&
           (filter->to_mark || flag_duration(invocation, "to", &filter->time.to_ns, error)) &&
           (!flag_given(invocation, "to") || filter->to_mark || filter->time.to_ns > filter->time.from_ns ||
            FAIL(error, ERROR_USAGE, "--to must be later than %s", filter->time.from_ns ? "--from" : "0"));
}

static bool add_symbol_folders(const struct invocation *invocation, const char *flag, struct naming *naming,
                               struct error *error)
{
    size_t cursor = 0;
    for (const char *path; (path = flag_next(invocation, flag, &cursor));) {
        naming->files = naming->files ? naming->files : symbol_files_new();
        if (!symbol_files_add(naming->files, path, error))
            return false;
    }
    return true;
}

// A damaged mapping costs its names and nothing else.
static bool add_mappings(const struct invocation *invocation, struct naming *naming, struct error *error)
{
    size_t cursor = 0;
    for (const char *path; (path = flag_next(invocation, "proguard", &cursor));) {
        naming->proguard = naming->proguard ? naming->proguard : proguard_new();
        if (proguard_add(naming->proguard, path, error))
            continue;
        if (!error_is(error, ERROR_INVALID))
            return false;
        print_note("%s; it was not used", error->message);
    }
    return true;
}

bool report_input_read_naming(const struct invocation *invocation, struct naming *naming, struct error *error)
{
    naming->show_art_frames = flag_given(invocation, "show-art-frames");
    return add_symbol_folders(invocation, "symbols", naming, error) &&
           add_symbol_folders(invocation, "symfs", naming, error) && add_mappings(invocation, naming, error);
}

void report_input_free_naming(struct naming *naming)
{
    symbol_files_free(naming->files);
    proguard_free(naming->proguard);
}

bool report_input_names_event(const struct invocation *invocation)
{
    return flag_given(invocation, "event") || flag_given(invocation, "time");
}

static bool choose_event(const struct invocation *invocation, struct profile *profile, uint32_t *event,
                         struct error *error)
{
    const char *name = flag_value(invocation, "event"), *view = flag_value(invocation, "time");
    if (name && view)
        return FAIL(error, ERROR_USAGE, "give -e or --time, not both");
    return view ? time_view_choose(profile, view, event, error)
                : profile_find_event(profile, name, event, error);
}

static struct profile *load_one(const struct invocation *invocation, struct load_options options,
                                struct discovery *discovery, const char *name, uint32_t *event,
                                struct error *error)
{
    struct frame_options framing;
    struct filter filter = {0};
    struct input_file file = {.fd = -1};
    bool opened = parse_framing(invocation, &framing, error) && parse_filter(invocation, &filter, error) &&
                  input_open(invocation, name, &file, error);
    options.event = flag_value(invocation, "event");
    options.time = filter.time;
    options.sample_time = event ? filter.time : (struct time_range){0};
    struct profile *profile = opened ? discovery_load(discovery, &file, options, error) : NULL;
    input_close(&file);
    // All of an app's own recording is of that app, whatever its processes are called.
    if (profile && filter.apps.count && strcmp(filter.apps.items[0], profile->origin.app) == 0)
        filter.apps.count = 0;
    bool selected = profile && marks_find_range(profile, &filter, error) &&
                    (event ? selection_apply : selection_apply_to_timeline)(profile, &filter, error);
    if (profile && !(selected && invocation->command->prints_notes))
        VEC_EACH (note, &profile->notes)
            if (note->is_caveat)
                print_note("%s", note->text);
    symbol_files_end_recording(options.naming.files);
    filter_free(&filter);

    if (!selected || (event && !choose_event(invocation, profile, event, error)) ||
        !apply_framing(profile, framing, error)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

struct profile *report_input_load_one(const struct invocation *invocation, struct naming naming,
                                      struct discovery *discovery, const char *name, uint32_t *event,
                                      struct error *error)
{
    return load_one(invocation, (struct load_options){.naming = naming}, discovery, name, event, error);
}

static struct profile *load_operand(const struct invocation *invocation, struct load_options options,
                                    const char *function, uint32_t *event, struct error *error)
{
    struct discovery *discovery = discovery_new(function);
    struct profile *profile =
        report_input_read_naming(invocation, &options.naming, error)
            ? load_one(invocation, options, discovery, invocation->operands.items[0], event, error)
            : NULL;
    discovery_free(discovery);
    report_input_free_naming(&options.naming);
    return profile;
}

struct profile *report_input_load_with(const struct invocation *invocation, struct load_options options,
                                       uint32_t *event, struct error *error)
{
    return load_operand(invocation, options, NULL, event, error);
}

struct profile *report_input_load(const struct invocation *invocation, uint32_t *event, struct error *error)
{
    return report_input_load_with(invocation, (struct load_options){0}, event, error);
}

struct profile *report_input_load_with_lines(const struct invocation *invocation, const char *function,
                                             uint32_t *event, struct error *error)
{
    struct symbol_files *files = symbol_files_new();
    symbol_files_add_this_machine(files);
    return load_operand(invocation, (struct load_options){.naming.files = files}, function, event, error);
}
