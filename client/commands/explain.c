// perfctl explain: why frames, a start-up or messages were slow.
#include <string.h>

#include "client/analysis/explain/absence.h"
#include "client/analysis/explain/command_line.h"
#include "client/analysis/explain/common_causes.h"
#include "client/inputs/input.h"
#include "client/inputs/many_inputs.h"
#include "client/inputs/report_input.h"
#include "client/text/print.h"
#include "client/text/units.h"

enum {
    SPANS_IN_FULL = 100
};

static const struct flag explain_flags[] = {
    {"frames", 0, NULL, "the slowest frames, and nothing else"},
    {"startup", 0, NULL, "the start-up"},
    {"messages", 0, NULL, "the slowest looper messages, on any thread"},
    {"binder", 0, NULL, "the slowest binder calls"},
    {"slice", 0, "NAME", "the slowest slices with this name"},
    {"span", 0, NULL, "all of each chosen thread's time, from --from to --to"},
    {"finding", 0, "N", "one finding's spans, and the whole split of the worst"},
    {"slow", 0, "TIME", "what a message, call or slice may take (default: the frame budget)"},
    {"limit", 0, "N", "findings and spans in the text, or whole splits in JSON (0 for all)"},
    {"app", 0, "PACKAGE", "only spans of this app (default: the app that the recording is about)"},
    {"process", 0, "NAME", "only spans of processes with this name; may be repeated"},
    {"pid", 'p', "PID,...", "only spans of these processes"},
    {"tid", 't', "TID,...", "only spans of these threads"},
    {"thread", 0, "NAME", "only spans of threads with this name; may be repeated"},
    {"from", 0, "TIME", "only spans that start this long after the recording does, or later"},
    {"to", 0, "TIME", "only spans that start before this"},
    {"symbols", 0, "DIR", "a folder of better names, as for report; may be repeated"},
    {"symfs", 0, "DIR", "the same as --symbols"},
    {"proguard", 0, "FILE", "an R8 or ProGuard mapping, as for report; may be repeated"},
    {0},
};

static const struct {
    const char *flag;
    enum span_kind kind;
    const char *what;
} choices[] = {
    {"frames", SPAN_FRAME, "frames"},
    {"startup", SPAN_STARTUP, "start-up"},
    {"messages", SPAN_MESSAGE, "looper messages"},
    {"binder", SPAN_CALL, "two-way binder calls"},
    {"slice", SPAN_SLICE, "slice with that name"},
    {"span", SPAN_RANGE, "thread's time"},
};

struct options {
    struct explain_options explain;
    uint64_t limit; // 0 for the default
    uint64_t finding;
};

static bool parse_options(const struct invocation *invocation, struct options *options, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        options->explain.kinds |= flag_given(invocation, choices[i].flag) ? SPAN_BIT(choices[i].kind) : 0;
    options->explain.slice = flag_value(invocation, "slice");
    if (!flag_duration(invocation, "slow", &options->explain.slow_ns, error) ||
        !flag_number(invocation, "limit", 0, UINT32_MAX, &options->limit, error) ||
        !flag_number(invocation, "finding", 1, UINT32_MAX, &options->finding, error))
        return false;
    if (flag_given(invocation, "limit") && !options->limit)
        options->limit = UINT32_MAX;
    if (flag_given(invocation, "slow") && !options->explain.slow_ns)
        options->explain.slow_ns = 1;
    return true;
}

// The others only choose what is printed, or which recordings are read.
static bool is_worth_repeating(const struct flag *flag)
{
    for (const struct flag *choosing = choosing_flags; choosing->name; choosing++)
        if (flag == choosing)
            return false;
    return strcmp(flag->name, "json") != 0 && strcmp(flag->name, "limit") != 0 &&
           strcmp(flag->name, "finding") != 0;
}

static bool check_found(const struct explanation *explanation, const struct options *options,
                        struct error *error)
{
    const struct profile *profile = explanation->profile;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (options->explain.kinds != SPAN_BIT(choices[i].kind) || explanation->counts[choices[i].kind].all)
            continue;
        char *cause = absence_cause(profile, choices[i].kind, options->explain.slice);
        error_set(error, ERROR_NOT_FOUND, "%s has no %s%s%s; %s", profile->name, choices[i].what,
                  *profile->selection ? " " : "", profile->selection, cause);
        free(cause);
        return false;
    }
    return options->finding <= explanation->findings.count ||
           FAIL(error, ERROR_NOT_FOUND, "there is no finding %u: there are %zu", (unsigned)options->finding,
                explanation->findings.count);
}

static void print_splits(const struct explanation *explanation, size_t limit)
{
    limit = MIN(limit, explanation->spans.count);
    for (size_t i = 0; i < limit; i++) {
        fputs(i ? "\n" : "", stdout);
        explanation_print_split(stdout, explanation, &explanation->spans.items[i]);
    }
    if (explanation->counts[SPAN_RANGE].all > limit)
        printf("(%s more threads; -t chooses one)\n",
               format_count(explanation->counts[SPAN_RANGE].all - limit).text);
}

static void print_text(const struct explanation *explanation, const struct options *options)
{
    if (options->finding)
        explanation_print_finding(stdout, explanation, options->finding - 1);
    else if (options->explain.kinds == SPAN_BIT(SPAN_RANGE))
        print_splits(explanation, options->limit ? options->limit : ALWAYS_EXPLAINED);
    else
        explanation_print(stdout, explanation, options->limit, options->explain.kinds);
}

struct many_explained {
    const struct invocation *invocation;
    struct explain_options options;
    struct common_causes causes;
};

static bool add_recording(void *context, const struct profile *profile, uint32_t event, struct error *error)
{
    (void)event, (void)error;
    struct many_explained *many = context;
    struct invocation alone = *many->invocation;
    alone.operands.items = (char *[]){(char *)profile->name};
    char *command = command_line_for_explain(&alone, is_worth_repeating);
    many->options.command = command;
    struct explanation *explanation = explain(profile, &many->options);
    common_causes_add(&many->causes, explanation);
    explanation_free(explanation);
    free(command);
    return true;
}

static bool explain_many(const struct invocation *invocation, const struct options *options,
                         struct error *error)
{
    if (options->finding || options->explain.kinds & SPAN_BIT(SPAN_RANGE))
        return FAIL(error, ERROR_USAGE, "--%s needs one recording, and not several or a folder",
                    options->finding ? "finding" : "span");
    struct many_explained many = {invocation, .options = options->explain};
    struct many_inputs inputs = {0};
    bool done = many_inputs_load(invocation, false, add_recording, &many, &inputs, error);
    VEC_EACH (problem, &inputs.problems)
        VEC_PUSH(&inputs.notes, xstrdup(*problem));
    if (done && invocation->json)
        print_json(common_causes_json(&many.causes, &inputs.notes));
    else if (done)
        common_causes_print(stdout, &many.causes, options->limit, &inputs.notes);
    many_inputs_free(&inputs);
    common_causes_free(&many.causes);
    return done;
}

static bool run_explain(struct invocation *invocation, struct error *error)
{
    struct options options = {0};
    if (!parse_options(invocation, &options, error))
        return false;
    if (many_inputs_are_asked(invocation))
        return explain_many(invocation, &options, error);
    struct profile *profile = report_input_load(invocation, NULL, error);
    if (!profile)
        return false;
    char *command = command_line_for_explain(invocation, is_worth_repeating);
    options.explain.command = command;
    struct explanation *explanation = explain(profile, &options.explain);
    bool found = check_found(explanation, &options, error);
    // Programs do not read standard error.
    VEC_EACH (note, &profile->notes)
        if (note->is_caveat && invocation->json)
            VEC_PUSH(&explanation->notes, xstrdup(note->text));
    if (found && invocation->json)
        print_json(explanation_json(explanation, options.limit ? options.limit : SPANS_IN_FULL));
    else if (found)
        print_text(explanation, &options);
    explanation_free(explanation);
    free(command);
    profile_free(profile);
    return found;
}

const struct command explain_command = {
    .name = "explain",
    .operands = "[FILE... | DIR...]",
    .summary = "Say why frames, a start-up or messages were slow",
    .details =
        "With no flag it finds the app that the recording is about, and puts its worst cause first.\n"
        "The findings of several recordings, or of a folder, are grouped by cause.\n"
        "FILE is as for report. Record with --app, or with --sources all, to give it the most to go on.",
    .example = "perfctl explain scroll.perfd",
    .flags = {explain_flags, frame_flags, input_flags, choosing_flags},
    .max_operands = SIZE_MAX,
    .paths = PATHS_ALL,
    .run = run_explain,
};
