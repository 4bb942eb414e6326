// perfctl diff: what changed between two recordings or two groups of runs, and the regression gate.
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "client/analysis/diff/suite.h"
#include "client/inputs/choosing.h"
#include "client/inputs/macrobenchmark.h"
#include "client/inputs/mapping_choice.h"
#include "client/inputs/report_input.h"
#include "client/load/naming/proguard.h"
#include "client/os/output_file.h"
#include "client/report/page/page.h"
#include "client/text/moments.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/text.h"

#define SEPARATOR "vs"

enum {
    DEFAULT_LIMIT = 10,
    EXIT_REGRESSION = 4,
    EXIT_NOT_JUDGED = 5,
};

static const struct flag diff_flags[] = {
    {"fail-above", 0, "PERCENT",
     "exit 4 if anything is shown to be this much slower, and 5 if that cannot be judged"},
    {"allow", 0, "PROBLEM,...",
     "judge despite these: untrusted, device, sampling, duration, frequency, temperature, missing, "
     "cut_short, start_type, compilation"},
    {"children", 0, NULL, "compare each function with what it calls, rather than by itself"},
    {"limit", 0, "N", "rows in each table of the text (default 10; 0 for all)"},
    {"markdown", 0, NULL, "print the result as Markdown, for a pull request"},
    {"output", 'o', "FILE", "also write an HTML page with a differential flame graph"},
    {"frame-slice", 0, "NAME", "take each slice with this name as a frame"},
    {"r8-before", 0, "FILE", "the R8 or ProGuard mapping of the earlier side alone; may be repeated"},
    {"r8-after", 0, "FILE", "the R8 or ProGuard mapping of the later side alone; may be repeated"},
    {0},
};

// Those that choose for one side only.
static const struct flag side_flags[] = {
    {"split", 0, "TIME", "compare recordings that started before this time with those since"},
    {"before-label", 0, "KEY=VALUE", "the earlier side has this label; may be repeated"},
    {"after-label", 0, "KEY=VALUE", "the later side has this label; may be repeated"},
    {0},
};

static bool read_choices(const struct invocation *invocation, struct recording_group groups[SIDES],
                         struct error *error)
{
    uint64_t split_ns = 0;
    if (!choosing_read_flags(invocation, &groups[BEFORE], error) ||
        !choosing_read_flags(invocation, &groups[AFTER], error) ||
        !choosing_read_labels(invocation, "before-label", &groups[BEFORE], error) ||
        !choosing_read_labels(invocation, "after-label", &groups[AFTER], error) ||
        !flag_moment(invocation, "split", TIME_PAST, &split_ns, error))
        return false;
    struct session_choice *before = &groups[BEFORE].choice, *after = &groups[AFTER].choice;
    if (!flag_given(invocation, "split"))
        return true;
    before->until_unix_ns = after->since_unix_ns = split_ns;
    return (before->since_unix_ns < split_ns && (!after->until_unix_ns || split_ns < after->until_unix_ns)) ||
           FAIL(error, ERROR_USAGE, "--split must be later than --since, and earlier than --until");
}

// Runs on both sides would hide a change.
static bool check_apart(const struct recording_group groups[SIDES], struct error *error)
{
    struct key_table before = {0};
    VEC_EACH (name, &groups[BEFORE].names)
        key_table_intern_text(&before, *name);
    size_t count = before.keys.count;
    bool apart = true;
    VEC_EACH (name, &groups[AFTER].names)
        apart =
            apart && (key_table_intern_text(&before, *name) >= count ||
                      FAIL(error, ERROR_USAGE,
                           "%s is chosen for both sides; part them with --split, or with --before-label and "
                           "--after-label",
                           *name));
    key_table_free(&before);
    return apart;
}

// The operands are "A B" or "A... vs B...". With one of `side_flags` and no "vs", all are for both sides.
static bool read_groups(const struct invocation *invocation, struct recording_group groups[SIDES],
                        struct error *error)
{
    char *const *operands = invocation->operands.items;
    size_t count = invocation->operands.count, split = 0;
    while (split < count && strcmp(operands[split], SEPARATOR) != 0)
        split++;
    bool separated = split < count, shared = !separated && flag_any_given(invocation, side_flags);
    if (separated ? split == 0 || split == count - 1 : !shared && count != SIDES)
        return FAIL(error, ERROR_USAGE,
                    "diff compares two groups: name two recordings or folders, or put '" SEPARATOR
                    "' between two lists, or part one folder with --split");
    if (!read_choices(invocation, groups, error))
        return false;
    for (enum side side = BEFORE; side < SIDES; side++) {
        for (size_t i = 0; i < count; i++)
            if ((shared || (i != split && side == (separated ? i > split : i))) &&
                !choosing_add(&groups[side], operands[i], error))
                return false;
        if (!choosing_check(&groups[side], side == BEFORE ? " for before" : " for after", error))
            return false;
    }
    return !shared || check_apart(groups, error);
}

static bool read_limit(const char *text, struct gate *gate, struct error *error)
{
    char *end;
    gate->limit = strtod(text, &end) / 100;
    // Without the sign, 0.05 could mean a twentieth or a two-thousandth.
    bool plain = end > text && end == text + strspn(text, "0123456789.") && isfinite(gate->limit);
    bool clear =
        strcmp(end + strspn(end, " "), "%") == 0 || (!*end && (gate->limit == 0 || gate->limit >= 0.01));
    return (plain && clear) ||
           FAIL(error, ERROR_USAGE, "--fail-above takes a percentage such as 5%% or 0.5%%, not '%s'", text);
}

static bool waive(const char *name, struct gate *gate, struct error *error)
{
    for (enum obstacle_kind kind = 0; kind < WAIVABLE_OBSTACLES; kind++) {
        if (strcasecmp(name, obstacle_name(kind)) == 0) {
            gate->waived |= 1U << kind;
            return true;
        }
    }
    return FAIL(error, ERROR_USAGE,
                "--allow takes untrusted, device, sampling, duration, frequency, temperature, missing, "
                "cut_short, start_type or compilation, not '%s'",
                name);
}

static bool read_gate(const struct invocation *invocation, struct gate *gate, struct error *error)
{
    const char *limit = flag_value(invocation, "fail-above");
    *gate = (struct gate){.limit = NAN};
    string_list allowed = {0};
    flag_list(invocation, "allow", &allowed);
    bool valid = !limit || read_limit(limit, gate, error);
    VEC_EACH (name, &allowed)
        valid = valid && waive(*name, gate, error);
    string_list_free(&allowed);
    return valid;
}

// Fixing a leak changes nothing in what is allocated.
static void note_other_heap_event(struct study *study, const struct profile *profile, uint32_t event)
{
    const struct profile_event *compared = &profile->events.items[event];
    VEC_EACH (other, &profile->events)
        if (other != compared && event_counts_bytes(compared) && event_counts_bytes(other))
            VEC_PUSH(&study->notes,
                     xasprintf("only the heap's %s bytes are compared; a leak shows with -e %s",
                               compared->name, other->name));
}

static bool add_run(const struct invocation *invocation, struct naming naming, char *name,
                    struct study *study, enum side side, struct error *error)
{
    uint32_t event;
    // Files would often be found for one side only, and then each function would seem new or gone.
    struct profile *profile = report_input_load_one(invocation, naming, NULL, name, &event, error);
    if (!profile)
        return false;
    if (naming.proguard && mapping_choice_refused_all(naming.proguard)) {
        profile_free(profile);
        return FAIL(
            error, ERROR_INVALID,
            "no mapping that was given is of the build that %s recorded; give each side its own, with "
            "--r8-before and --r8-after",
            name);
    }
    if (!naming.proguard)
        study_add_map_ids(study, side, profile);
    if (side == BEFORE && !study->runs[side].count && !report_input_names_event(invocation))
        note_other_heap_event(study, profile, event);
    study_add_run(study, side, profile, event,
                  report_input_names_event(invocation) ? EVENT_BIT(event) : ALL_EVENTS);
    profile_free(profile);
    return true;
}

// A damaged one is an error here: without it, no method of this side would meet its match on the other.
static bool read_own_mappings(const struct invocation *invocation, enum side side, struct proguard **mappings,
                              struct error *error)
{
    const char *flag = side == BEFORE ? "r8-before" : "r8-after";
    if (!flag_given(invocation, flag))
        return true;
    if (flag_given(invocation, "proguard"))
        return FAIL(error, ERROR_USAGE, "--proguard is for both sides, and cannot be given with --%s", flag);
    *mappings = proguard_new();
    size_t cursor = 0;
    for (const char *path; (path = flag_next(invocation, flag, &cursor));)
        if (!proguard_add(*mappings, path, error))
            return false;
    return true;
}

// A benchmark that crashes midway leaves the traces of the iterations before, and those alone may pass.
static void check_iterations(struct suite *suite, const struct benchmark *benchmark)
{
    struct iterations sides[SIDES];
    for (enum side side = BEFORE; side < SIDES; side++)
        sides[side] =
            macrobenchmark_iterations(benchmark->recordings[side].items, benchmark->recordings[side].count);
    for (enum side side = BEFORE; side < SIDES; side++) {
        struct iterations own = sides[side], other = sides[!side];
        bool is_shorter = own.longest && own.longest < other.longest;
        if (!is_shorter && own.ended >= own.begun)
            continue;
        char *name = macrobenchmark_name(benchmark->recordings[side].items[0]);
        char *sentence = xasprintf("the benchmark %s may have crashed midway %s: ", name,
                                   side == BEFORE ? "before" : "after");
        free(name);
        if (is_shorter)
            text_append(&sentence, "it stops at %" PRIu64 " of the other side's %" PRIu64 " iterations",
                        own.longest, other.longest);
        else
            text_append(&sentence, "only %zu of its %zu runs reached %" PRIu64 " iterations", own.ended,
                        own.begun, own.longest);
        // Two different benchmarks, which have no name in common, need not be of one length.
        if (side == AFTER && (*benchmark->name || !is_shorter))
            VEC_PUSH(&suite->obstacles, (struct obstacle){OBSTACLE_MISSING, .sentence = sentence});
        else
            VEC_PUSH(&suite->notes, sentence);
    }
}

static bool load_suite(const struct invocation *invocation, struct suite *suite, struct error *error)
{
    struct recording_group groups[SIDES] = {0};
    struct proguard *own_mappings[SIDES] = {0};
    struct naming naming = {0};
    bool loaded = read_groups(invocation, groups, error) &&
                  read_own_mappings(invocation, BEFORE, &own_mappings[BEFORE], error) &&
                  read_own_mappings(invocation, AFTER, &own_mappings[AFTER], error) &&
                  report_input_read_naming(invocation, &naming, error);
    for (enum side side = BEFORE; loaded && side < SIDES; side++) {
        macrobenchmark_drop_profiled(&groups[side].names, &groups[side].left_out);
        VEC_EACH (name, &groups[side].names)
            suite_add_recording(suite, side, macrobenchmark_name(*name), *name);
        VEC_EACH (sentence, &groups[side].left_out)
            VEC_PUSH(&suite->notes, xasprintf("%s: %s", side == BEFORE ? "before" : "after", *sentence));
    }
    if (loaded)
        suite_weigh_failures(suite, groups[BEFORE].failed, groups[AFTER].failed);
    loaded = loaded && suite_match(suite, error);
    for (size_t i = 0; loaded && i < suite->benchmarks.count; i++)
        check_iterations(suite, &suite->benchmarks.items[i]);
    for (enum side side = BEFORE; side < SIDES; side++) {
        struct naming own = naming;
        own.proguard = own_mappings[side] ? own_mappings[side] : naming.proguard;
        VEC_EACH (benchmark, &suite->benchmarks)
            VEC_EACH (name, &benchmark->recordings[side])
                loaded = loaded && add_run(invocation, own, *name, &benchmark->study, side, error);
        proguard_free(own_mappings[side]);
        choosing_free(&groups[side]);
    }
    report_input_free_naming(&naming);
    return loaded;
}

static bool write_page(const struct suite *suite, const struct comparison *comparison, const char *path,
                       struct error *error)
{
    VEC_EACH (name, &suite->all_recordings)
        if (!output_file_check_distinct(path, *name, error))
            return false;
    struct output_file *file = output_file_open(path, error);
    if (file)
        page_write_comparison(comparison, output_file_stream(file));
    return file && output_file_commit(file, error);
}

static bool conclude(struct invocation *invocation, const struct suite *suite, size_t limit,
                     struct error *error)
{
    const char *page = flag_output(invocation);
    const struct benchmark *worst = suite_worst(suite);
    if (page && !write_page(suite, &worst->comparison, page, error))
        return false;
    if (page && suite->benchmarks.count > 1)
        print_note("the page is of the benchmark %s", worst->name);
    if (invocation->json)
        print_json(suite_json(suite));
    else if (flag_given(invocation, "markdown"))
        suite_print_markdown(suite, limit, stdout);
    else
        suite_print(suite, limit, page && strcmp(page, "-") == 0 ? stderr : stdout);
    invocation->exit_status = suite->outcome == OUTCOME_REGRESSED    ? EXIT_REGRESSION
                              : suite->outcome == OUTCOME_NOT_JUDGED ? EXIT_NOT_JUDGED
                                                                     : EXIT_SUCCESS;
    return true;
}

// NULL unless a mark ends the time.
static char *name_marks(const struct invocation *invocation)
{
    const char *from = flag_value(invocation, "from");
    return report_input_mark(invocation, "to")
               ? xasprintf("from %s to %s", from ? from : "the start", flag_value(invocation, "to"))
               : NULL;
}

static bool run_diff(struct invocation *invocation, struct error *error)
{
    const char *page = flag_output(invocation);
    bool is_markdown = flag_given(invocation, "markdown");
    if (is_markdown && invocation->json)
        return FAIL(error, ERROR_USAGE, "give --markdown or --json, not both");
    if (page && strcmp(page, "-") == 0 && (invocation->json || is_markdown))
        return FAIL(error, ERROR_USAGE, "the page cannot go to standard output along with --%s",
                    is_markdown ? "markdown" : "json");
    uint64_t limit = DEFAULT_LIMIT;
    char *marks = name_marks(invocation);
    struct suite suite = {.blank = {.with_callees = flag_given(invocation, "children"),
                                    .with_paths = page,
                                    .with_splits = true,
                                    .marks = marks}};
    bool done = read_gate(invocation, &suite.gate, error) &&
                flag_number(invocation, "limit", 0, UINT32_MAX, &limit, error) &&
                load_suite(invocation, &suite, error);
    if (done) {
        suite_judge(&suite);
        done = conclude(invocation, &suite, limit, error);
    }
    suite_free(&suite);
    free(marks);
    return done;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "Compare two recordings or groups of runs, and tell change from noise",
    .details =
        "Each side is a recording, a session's id, a folder from 'record --repeat', or a comma list.\n"
        "Longer lists can stand on either side of the word vs, as in 'old*.perfd vs new*.perfd'.\n"
        "Or one folder, as from 'collect', has both: DIR --label suite=startup --since 2d --split 1d.\n"
        "Macrobenchmark's traces are matched by benchmark.\n"
        "It compares functions, messages, frames, start-up, trace sections, binder calls and memory.",
    .example = "perfctl diff before/ after/ --fail-above 5%",
    .flags = {diff_flags, selection_flags, choosing_flags, side_flags},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .paths = PATHS_ALL,
    .run = run_diff,
};
