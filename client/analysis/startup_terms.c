#include "client/analysis/startup_terms.h"

#include <ctype.h>

#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/text.h"

static const struct {
    const char *name, *words;
} starts[] =
    {
        [STARTUP_STARTS_AT_REQUEST] = {"request", "the request"},
        [STARTUP_STARTS_UNSEEN] = {"unseen", "a request that was not recorded"},
        [STARTUP_STARTS_AT_BIRTH] = {"birth", "its process's start"},
        [STARTUP_STARTS_AT_AM] = {"am", "the launch"},
        [STARTUP_STARTS_AT_FIRST_SLICE] = {"first_slice", "its first slice"},
        [STARTUP_STARTS_AT_RESUME] = {"resume", "activityResume"},
},
  ends[] =
      {
          [STARTUP_ENDS_DISPLAYED] = {"displayed", "its display"},
          [STARTUP_ENDS_AT_FRAME] = {"first_frame", "its first frame"},
          [STARTUP_ENDS_AT_AM_TIME] = {"am", "the end that am reported (no frame was recorded)"},
          [STARTUP_UNFINISHED] = {"unfinished", "its last recorded phase (no frame was recorded)"},
},
  outcomes[] = {
      [LAUNCH_SAME_PROCESS] = {"same_process", "within an app that was already showing"},
      [LAUNCH_CANCELED] = {"canceled", "canceled before anything was displayed"},
      [LAUNCH_FAILED] = {"failed", "that started no activity"},
};

static bool is_systems(const struct startup *startup)
{
    return startup->start <= STARTUP_STARTS_UNSEEN;
}

char *startup_describe(const struct startup *startup, const struct timeline *timeline)
{
    const struct launch *launch = &timeline->launch;
    char *text =
        xasprintf("%s started in %s%s", startup->package, startup_is_whole(startup) ? "" : "more than ",
                  format_duration(startup_wall_ns(startup)).text);
    if (startup->type && (is_systems(startup) || startup->start == STARTUP_STARTS_AT_RESUME))
        text_append(&text, " (%s%s)", startup_type_name(startup->type),
                    startup->type_inferred ? ", by its slices" : "");
    text_append(&text, ", from %s to %s", starts[startup->start].words,
                is_systems(startup) && startup->end == STARTUP_UNFINISHED
                    ? "where it was last seen unfinished"
                    : ends[startup->end].words);
    if (*startup->trampoline)
        text_append(&text, ", by way of %s", startup->trampoline);
    if (startup->fully_drawn_ns)
        text_append(&text, "; it reported fully drawn after %s",
                    format_duration(startup->fully_drawn_ns - startup->start_ns).text);
    if (startup->full_display_ns)
        text_append(&text, ", and its time to full display is %s",
                    format_duration(startup->full_display_ns - startup->start_ns).text);
    if (startup->is_asked && launch->total_ms)
        text_append(&text, "; am start -W said %s ms%s%s", format_count(launch->total_ms).text,
                    *launch->state ? ", " : "", launch->state);
    if (startup->task == NOBODY)
        text_append(&text, "; its process was not recorded");
    return text;
}

char *startup_set_describe_not_counted(const struct startup_set *set)
{
    size_t counts[COUNT_OF(outcomes)] = {0};
    VEC_EACH (launch, &set->not_counted)
        counts[launch->outcome]++;
    char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        if (counts[i])
            text_append(&text, "%s%s launch%s %s", text ? ", " : "", format_count(counts[i]).text,
                        counts[i] == 1 ? "" : "es", outcomes[i].words);
    return text;
}

void startup_set_add_notes(const struct startup_set *set, string_list *notes)
{
    size_t inferred = 0;
    VEC_EACH (startup, &set->list)
        inferred += startup_is_inferred(startup);
    if (inferred)
        VEC_PUSH(notes,
                 xasprintf("%s start-up%s inferred from the app, since system_server's 'launching' slices "
                           "(atrace's category am) do not time %s. Android's own figure would differ.",
                           format_count(inferred).text, inferred == 1 ? " is" : "s are",
                           inferred == 1 ? "it" : "them"));
    char *others = startup_set_describe_not_counted(set);
    if (others)
        VEC_PUSH(notes, xasprintf("Not counted as start-ups: %s.", others));
    free(others);
}

void startup_phase_columns(struct cells *out, const void *row)
{
    const struct startup_phase *phase = row;
    COLUMN("name", out->title, UNIT_SUBJECT, phase->name);
    COLUMN("start_ns", "At", UNIT_TIME, phase->start_ns);
    COLUMN("wall_ns", "Wall", UNIT_NS, phase->end_ns - phase->start_ns);
}

static struct rows phase_rows(const struct startup *startup)
{
    return (struct rows){startup->phases, startup->phase_count, sizeof *startup->phases,
                         startup_phase_columns, .whole = true};
}

// As `am start -W` said it, or would have.
static struct value launch_state(const struct startup *startup, const struct launch *launch)
{
    if (startup->is_asked && *launch->state)
        return VALUE_OF(launch->state);
    if (!startup->type || !is_systems(startup))
        return (struct value){VALUE_UNKNOWN};
    char *state = xstrdup(startup_type_name(startup->type));
    for (char *letter = state; *letter; letter++)
        *letter = (char)toupper(*letter);
    return TAKEN(state);
}

static struct value time_to(const struct startup *startup, uint64_t time_ns)
{
    return KNOWN_IF(time_ns && startup->start != STARTUP_STARTS_UNSEEN, time_ns - startup->start_ns);
}

void startup_columns(struct cells *out, const void *row)
{
    const struct startup *startup = row;
    const struct timeline *timeline = out->context;
    const struct launch *launch = &timeline->launch;
    const struct task *tasks = timeline->tasks.items;
    FIELD("pid", UNIT_NUMBER, KNOWN_IF(startup->task != NOBODY, tasks[startup->task].pid));
    FIELD("process", UNIT_WORDS,
          KNOWN_IF(startup->task != NOBODY, NONEMPTY(tasks[startup->task].process_name)));
    COLUMN("package", out->title, UNIT_SUBJECT, startup->package);
    FIELD("trampoline", UNIT_WORDS, NONEMPTY(startup->trampoline));
    COLUMN("type", "Type", UNIT_WORDS, NONEMPTY(startup_type_name(startup->type)));
    FIELD("type_inferred", UNIT_FLAG, startup->type_inferred);
    COLUMN("start_ns", "At", UNIT_TIME, startup->start_ns);
    COLUMN("wall_ns", "Wall", UNIT_NS, startup_wall_ns(startup));
    FIELD("initial_display_ns", UNIT_NS, time_to(startup, startup_first_drawn_ns(startup)));
    COLUMN("fully_drawn_ns", "Fully drawn", UNIT_NS, time_to(startup, startup->fully_drawn_ns));
    FIELD("full_display_ns", UNIT_NS, time_to(startup, startup->full_display_ns));
    TEXT_COLUMN("Timed", UNIT_WORDS,
                !startup_is_whole(startup)     ? "in part"
                : startup_is_inferred(startup) ? "inferred"
                                               : "by Android");
    FIELD("inferred", UNIT_FLAG, startup_is_inferred(startup));
    FIELD("from_birth", UNIT_FLAG, startup->from_birth);
    FIELD("starts_at", UNIT_WORDS, starts[startup->start].name);
    FIELD("ends_at", UNIT_WORDS, ends[startup->end].name);
    FIELD("asked_ns", UNIT_TIME, KNOWN_IF(startup->is_asked, launch->asked_ns));
    FIELD("am_total_ns", UNIT_NS, KNOWN_IF(startup->is_asked, NONZERO(launch->total_ms * NS_PER_MS)));
    FIELD("am_wait_ns", UNIT_NS, KNOWN_IF(startup->is_asked, NONZERO(launch->wait_ms * NS_PER_MS)));
    FIELD("launch_state", UNIT_WORDS, launch_state(startup, launch));
    TABLE("phases", NULL, phase_rows(startup));
}

static void not_counted_columns(struct cells *out, const void *row)
{
    const struct system_launch *launch = row;
    FIELD("package", UNIT_WORDS, NONEMPTY(launch->package));
    FIELD("reason", UNIT_WORDS, outcomes[launch->outcome].name);
    FIELD("start_ns", UNIT_TIME, launch->start_ns);
    FIELD("wall_ns", UNIT_NS, launch->end_ns - launch->start_ns);
}

void startup_set_fields(struct cells *out, const void *row)
{
    const struct startup_set *set = row;
    FIELDS_OF(startup_columns, set->main);
    TABLE(NULL, "Phase", phase_rows(set->main));
    FIELD("count", UNIT_COUNT, set->list.count);
    TABLE("items", set->list.count > 1 ? "Start-up" : NULL, ROWS(&set->list, startup_columns));
    TABLE("not_counted", NULL, ROWS(&set->not_counted, not_counted_columns));
}
