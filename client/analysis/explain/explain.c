#include "client/analysis/explain/explain.h"

#include "client/analysis/explain/command_line.h"
#include "client/analysis/explain/splitter.h"
#include "client/analysis/explain/words.h"
#include "common/base/text.h"

enum {
    // A part is a cause of its span if it has a fifth of it; or a twentieth, and would be slow by itself.
    MAJOR_DIVISOR = 5,
    MINOR_DIVISOR = 20,
    // Many spans can wait for one busy thread, and each is followed into it. So that the work still grows
    // only with the recording, there is this much of it, and one step more for each event.
    FREE_STEPS = 200000,
};

static uint64_t step_allowance(const struct profile *profile)
{
    uint64_t steps = FREE_STEPS + profile->samples.count;
    VEC_EACH (task, &profile->timeline.tasks)
        steps += task->states.count + task->slices.count + task->calls_made.count;
    return steps;
}

// Drops the spans that there was no allowance for.
static void split_spans(struct explanation *explanation)
{
    uint64_t allowance = step_allowance(explanation->profile);
    size_t kept = 0;
    VEC_EACH (span, &explanation->spans) {
        if (kept >= ALWAYS_EXPLAINED && explanation->splitter->steps > allowance) {
            VEC_FREE(&span->intervals);
            continue;
        }
        VEC_EACH (interval, &span->intervals)
            splitter_split(explanation->splitter, &span->split, interval->task, interval->start_ns,
                           interval->end_ns);
        split_sort(&span->split);
        explanation->counts[span->kind].explained += span->slow;
        kept++;
    }
    explanation->spans.count = kept;
}

// ---- From parts to findings ----

struct grouping {
    struct explanation *explanation;
    struct key_table causes; // a finding for each
    uint32_t span;
};

// The parts of one kind on one thread that are each too small to be a cause.
struct remainder {
    uint32_t task;
    enum part_kind kind;
    uint64_t ns;
    size_t count;
};
typedef VEC(struct remainder) remainder_list;

static bool is_cause(const struct grouping *grouping, uint64_t ns)
{
    const struct slow_span *span = &grouping->explanation->spans.items[grouping->span];
    return ns >= span->wall_ns / MAJOR_DIVISOR ||
           (ns >= span->wall_ns / MINOR_DIVISOR && ns > grouping->explanation->frames->budget_ns);
}

// A slice says much less than a function does, so a thread that runs through several is better taken whole.
static bool stands_alone(const struct grouping *grouping, const struct part *part)
{
    const struct cause *cause = &part->cause;
    bool vague = cause->kind == PART_RUNNING && !*cause->function && !cause->activity;
    return vague ? part->ns >= grouping->explanation->spans.items[grouping->span].wall_ns / 4 * 3
                 : is_cause(grouping, part->ns);
}

static struct remainder *remainder_of(remainder_list *remainders, const struct cause *cause)
{
    VEC_EACH (remainder, remainders)
        if (remainder->task == cause->task && remainder->kind == cause->kind)
            return remainder;
    VEC_PUSH(remainders, ((struct remainder){.task = cause->task, .kind = cause->kind}));
    return &remainders->items[remainders->count - 1];
}

static void add_to_finding(struct grouping *grouping, const struct cause *cause, const struct part *part)
{
    struct explanation *explanation = grouping->explanation;
    const struct slow_span *span = &explanation->spans.items[grouping->span];
    uint32_t id = cause_intern(&grouping->causes, span->kind, cause);
    if (id == explanation->findings.count)
        VEC_PUSH(&explanation->findings, ((struct finding){.kind = span->kind}));
    struct finding *finding = &explanation->findings.items[id];
    if (!finding->shares.count || finding->shares.items[finding->shares.count - 1].span != grouping->span)
        VEC_PUSH(&finding->shares, ((struct finding_share){.span = grouping->span}));
    finding->shares.items[finding->shares.count - 1].ns += part->ns;
    finding->ns += part->ns;
    split_merge(&finding->split, &span->split, part - span->split.parts.items);
}

static void group_span(struct grouping *grouping)
{
    const struct split *split = &grouping->explanation->spans.items[grouping->span].split;
    remainder_list remainders = {0};
    uint64_t largest_ns = 0;
    SPLIT_EACH (part, split, split->first) {
        largest_ns = MAX(largest_ns, part->ns);
        if (stands_alone(grouping, part)) {
            add_to_finding(grouping, &part->cause, part);
            continue;
        }
        struct remainder *remainder = remainder_of(&remainders, &part->cause);
        remainder->ns += part->ns;
        remainder->count++;
        largest_ns = MAX(largest_ns, remainder->ns);
    }
    SPLIT_EACH (part, split, split->first) {
        const struct remainder *remainder =
            stands_alone(grouping, part) ? NULL : remainder_of(&remainders, &part->cause);
        if (!remainder || (!is_cause(grouping, remainder->ns) && remainder->ns < largest_ns))
            continue;
        const struct cause many = {.kind = remainder->kind,
                                   .task = remainder->task,
                                   .peer = NOBODY,
                                   .function = "",
                                   .slice = "",
                                   .detail = "many"};
        add_to_finding(grouping, remainder->count > 1 ? &many : &part->cause, part);
    }
    VEC_FREE(&remainders);
}

static int compare_shares(const void *left, const void *right)
{
    const struct finding_share *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->span, b->span);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : compare_shares(a->shares.items, b->shares.items);
}

static void put_into_words(const struct explanation *explanation, struct finding *finding,
                           const char *command)
{
    const struct finding_share *worst = &finding->shares.items[0];
    const struct slow_span *span = &explanation->spans.items[worst->span];
    char *where = words_span(explanation, span);
    common_caller_find(explanation, finding);
    finding->text = words_cause(explanation, finding);
    finding->evidence =
        xasprintf("%s%s of %s in %s", finding->shares.count > 1 ? "at worst " : "",
                  format_duration(worst->ns).text, format_duration(span->wall_ns).text, where);
    // Each look costs another split.
    const char *phase = finding - explanation->findings.items < ALWAYS_EXPLAINED
                            ? startup_phase_of(explanation, finding)
                            : NULL;
    if (phase)
        text_append(&finding->evidence, ", in the phase '%s'", phase);
    finding->command = xasprintf("%s --finding %td", command, finding - explanation->findings.items + 1);
    free(where);
}

// What was asked for by name is explained, slow or not.
static void find_findings(struct explanation *explanation, const struct explain_options *options)
{
    struct grouping grouping = {.explanation = explanation};
    for (; grouping.span < explanation->spans.count; grouping.span++)
        if (options->kinds || explanation->spans.items[grouping.span].slow)
            group_span(&grouping);
    key_table_free(&grouping.causes);

    VEC_EACH (finding, &explanation->findings) {
        VEC_SORT(&finding->shares, compare_shares);
        split_sort(&finding->split);
    }
    VEC_SORT(&explanation->findings, compare_findings);
    char *command =
        options->command ? xstrdup(options->command) : command_line_for_file(explanation->profile->name);
    VEC_EACH (finding, &explanation->findings)
        put_into_words(explanation, finding, command);
    free(command);
}

static bool has_several_processes(const struct timeline *timeline)
{
    const struct task *first = NULL;
    VEC_EACH (task, &timeline->tasks) {
        if (task->selected && first && task->pid != first->pid)
            return true;
        first = task->selected ? task : first;
    }
    return false;
}

struct explanation *explain(const struct profile *profile, const struct explain_options *options)
{
    struct explanation *explanation = NEW(struct explanation);
    explanation->profile = profile;
    explanation->frames = profile_drawn_frames(profile);
    explanation->startups = startup_set_find(profile);
    explanation->several_processes = has_several_processes(&profile->timeline);
    explanation->splitter = splitter_new(profile);
    spans_find(explanation, options);
    split_spans(explanation);
    find_findings(explanation, options);
    remarks_write(explanation, options);
    return explanation;
}

bool explanation_has_marked_work(const struct explanation *explanation)
{
    for (enum span_kind kind = 0; kind < SPAN_BUSY; kind++)
        if (explanation->counts[kind].all)
            return true;
    return false;
}

bool explanation_is_news(const struct explanation *explanation)
{
    VEC_EACH (span, &explanation->spans)
        if (span->slow && span->unfinished)
            return true;
    return explanation_has_marked_work(explanation);
}

void explanation_free(struct explanation *explanation)
{
    if (!explanation)
        return;
    startup_set_free(&explanation->startups);
    VEC_EACH (span, &explanation->spans) {
        VEC_FREE(&span->intervals);
        split_free(&span->split);
    }
    VEC_EACH (finding, &explanation->findings) {
        VEC_FREE(&finding->shares);
        split_free(&finding->split);
        free(finding->text);
        free(finding->evidence);
        free(finding->command);
    }
    VEC_FREE(&explanation->spans);
    VEC_FREE(&explanation->findings);
    VEC_FREE(&explanation->render_loops);
    string_list_free(&explanation->headlines);
    string_list_free(&explanation->notes);
    splitter_free(explanation->splitter);
    free(explanation);
}
