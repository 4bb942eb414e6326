#include "client/analysis/explain/explain.h"

#include "client/analysis/explain/command_line.h"
#include "client/analysis/explain/steps.h"
#include "client/analysis/explain/words.h"
#include "client/model/lookup.h"
#include "common/base/text.h"

enum {
    // Many spans can wait for one busy thread, and each is followed into it. So that the work still grows
    // only with the recording, there is this much of it, and one step more for every few events.
    FREE_STEPS = 15000,
    EVENTS_PER_STEP = 4,
    // Spans that lie inside each other go through the same events again, so even shallow work has an end.
    ALLOWANCES_WHEN_SHALLOW = 64,
};

static uint64_t step_allowance(const struct profile *profile)
{
    uint64_t events = profile->samples.count;
    VEC_EACH (task, &profile->timeline.tasks)
        events += task->states.count + task->slices.count + task->calls_made.count;
    return FREE_STEPS + events / EVENTS_PER_STEP;
}

static void split_span(struct explanation *explanation, struct slow_span *span)
{
    struct splitter *splitter = explanation->splitter;
    bool is_spent =
        splitter->is_shallow && splitter->steps > ALLOWANCES_WHEN_SHALLOW * explanation->step_allowance;
    VEC_EACH (interval, &span->intervals) {
        if (is_spent)
            split_add(&span->split, NOBODY,
                      &(struct part){cause_blank(PART_NOT_FOLLOWED, interval->task),
                                     interval->end_ns - interval->start_ns, .call = ""});
        else
            splitter_split(splitter, &span->split, interval->task, interval->start_ns, interval->end_ns);
    }
    split_sort(&span->split);
}

static void split_spans(struct explanation *explanation)
{
    struct splitter *splitter = explanation->splitter;
    explanation->step_allowance = step_allowance(explanation->profile);
    VEC_EACH (span, &explanation->spans) {
        splitter->is_shallow = span - explanation->spans.items >= FINDINGS_IN_BRIEF &&
                               splitter->steps > explanation->step_allowance;
        split_span(explanation, span);
        explanation->counts[span->kind].explained += span->slow && !splitter->is_shallow;
    }
    splitter->is_shallow = false;
}

struct finding *findings_add(struct explanation *explanation, enum finding_type type, enum span_kind kind)
{
    VEC_PUSH(&explanation->findings, (struct finding){type, kind, .split.roles = explanation->splitter->roles,
                                                      .subject = cause_blank(PART_UNKNOWN, NOBODY)});
    return &explanation->findings.items[explanation->findings.count - 1];
}

void findings_set_example(struct explanation *explanation, struct finding *finding, struct slow_span example,
                          uint64_t ns)
{
    split_span(explanation, &example);
    VEC_PUSH(&finding->shares, (struct finding_share){explanation->spans.count, ns});
    VEC_PUSH(&explanation->spans, example);
}

enum part_kind finding_main_kind(const struct finding *finding)
{
    uint64_t sums[PART_KIND_COUNT] = {0};
    enum part_kind most = finding_largest_part(finding)->cause.kind;
    SPLIT_EACH (part, &finding->split, finding->split.first) {
        // A sum is a fault for its own work and waits, however busy the CPUs were.
        bool counts = finding->type != FINDING_REPEATED || part->cause.kind != PART_RUNNABLE;
        sums[part->cause.kind] += counts ? part->ns : 0;
        most = sums[part->cause.kind] > sums[most] ? part->cause.kind : most;
    }
    return most;
}

static enum finding_type rank_of(const struct finding *finding)
{
    bool is_apps = finding->type < FINDING_DELAYED || finding->jank_cause == JANK_CAUSE_APP_GPU;
    return is_apps ? FINDING_SLOW_SPANS : finding->type;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return rank_of(a) != rank_of(b) ? COMPARE(rank_of(a), rank_of(b))
           : a->harm != b->harm     ? COMPARE(b->harm, a->harm)
           : a->ns != b->ns         ? COMPARE(b->ns, a->ns)
                                    : COMPARE(a->shares.items->span, b->shares.items->span);
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_share *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->task, b->task);
}

static void put_into_words(const struct explanation *explanation, struct finding *finding,
                           const char *command)
{
    size_t place = finding - explanation->findings.items;
    common_caller_find(explanation, finding);
    finding->heading = words_heading(explanation, finding);
    finding->text = words_cause(explanation, finding);
    finding->evidence = words_evidence(explanation, finding);
    // Each look costs another split.
    const char *phase = place < ALWAYS_EXPLAINED ? startup_phase_of(explanation, finding) : NULL;
    if (phase)
        text_append(&finding->evidence, ", in the phase '%s'", phase);
    const char *caller = place < ALWAYS_EXPLAINED ? common_caller_at_worst(explanation, finding) : NULL;
    if (caller && strcmp(caller, explanation->spans.items[finding->shares.items->span].name) != 0)
        text_append(&finding->evidence, ", called from %s", caller);
    finding->advice = finding->advice ? finding->advice : remedy_for(explanation, finding);
    finding->command = xasprintf("%s --finding %zu", command, place + 1);
}

// What was asked for by name is explained, slow or not, and nothing else is.
static void find_findings(struct explanation *explanation, const struct explain_options *options)
{
    struct repeats *repeats = options->kinds ? NULL : repeats_gather(explanation);
    causes_add_findings(explanation, repeats, options->kinds);
    if (!options->kinds || options->kinds & SPAN_BIT(SPAN_FRAME))
        delays_add_findings(explanation);
    if (repeats) {
        thread_churn_add_findings(explanation);
        repeats_add_findings(repeats);
    }
    VEC_EACH (finding, &explanation->findings) {
        split_sort(&finding->split);
        VEC_SORT(&finding->threads, compare_threads);
        VEC_SORT(&finding->holders, compare_threads);
    }
    VEC_SORT(&explanation->findings, compare_findings);
    contrasts_write(explanation);
    allocators_find(explanation);
    char *command =
        options->command ? xstrdup(options->command) : command_line_for_file(explanation->profile->name);
    VEC_EACH (finding, &explanation->findings)
        put_into_words(explanation, finding, command);
    free(command);
}

// Each cold start gives an app a new process, and its other processes are called PACKAGE:NAME.
static bool is_of_app(const struct task *task, const struct task *app)
{
    size_t length = strcspn(app->process_name, ":");
    return task->pid == app->pid || (length && strncmp(task->process_name, app->process_name, length) == 0 &&
                                     (!task->process_name[length] || task->process_name[length] == ':'));
}

// Returns whether they are of several processes.
static bool examine(struct explanation *explanation)
{
    const task_list *tasks = &explanation->profile->timeline.tasks;
    const struct task *first = NULL;
    bool are_several = false;
    VEC_EACH (task, tasks) {
        bool is_examined =
            task->selected && (!explanation->app || is_of_app(task, &tasks->items[explanation->app->task]));
        explanation->is_examined[task - tasks->items] = is_examined;
        explanation->is_waited_for[task - tasks->items] = task_is_main(task);
        are_several |= is_examined && first && task->pid != first->pid;
        first = is_examined ? task : first;
    }
    return are_several;
}

// Only where nobody has chosen, neither in recording nor now.
static void choose_threads(struct explanation *explanation, const struct explain_options *options)
{
    const struct timeline *timeline = &explanation->profile->timeline;
    const app_rank_list *apps = &explanation->frames->apps;
    explanation->is_examined = xcalloc(timeline->tasks.count + 1, sizeof(bool));
    explanation->is_waited_for = xcalloc(timeline->tasks.count + 1, sizeof(bool));
    explanation->several_processes = examine(explanation);
    if (!explanation->several_processes || !timeline->selects_all || options->kinds || !apps->count ||
        apps->items[0].reason == APP_IS_SYSTEMS)
        return;
    explanation->app = apps->items;
    explanation->several_processes = examine(explanation);
}

struct explanation *explanation_prepare(const struct profile *profile, const struct explain_options *options)
{
    struct explanation *explanation = NEW(struct explanation);
    explanation->profile = profile;
    explanation->frames = profile_drawn_frames(profile);
    explanation->startups = startup_set_find(profile);
    explanation->splitter = splitter_new(profile);
    choose_threads(explanation, options);
    return explanation;
}

struct explanation *explain(const struct profile *profile, const struct explain_options *options)
{
    struct explanation *explanation = explanation_prepare(profile, options);
    spans_find(explanation, options);
    split_spans(explanation);
    if (!options->slice)
        idle_spans_mark(explanation);
    find_findings(explanation, options);
    remarks_write(explanation, options);
    return explanation;
}

size_t explanation_fault_count(const struct explanation *explanation)
{
    size_t count = 0;
    VEC_EACH (finding, &explanation->findings)
        count += finding->type != FINDING_TIME;
    return count;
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
    VEC_EACH (finding, &explanation->findings)
        if (finding->type == FINDING_REPEATED || finding->type == FINDING_THREAD_CHURN)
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
        VEC_FREE(&finding->threads);
        VEC_FREE(&finding->holders);
        free(finding->heading);
        free(finding->text);
        free(finding->contrast);
        free(finding->allocation);
        free(finding->evidence);
        free(finding->command);
    }
    VEC_FREE(&explanation->spans);
    VEC_FREE(&explanation->findings);
    VEC_FREE(&explanation->render_loops);
    string_list_free(&explanation->headlines);
    string_list_free(&explanation->notes);
    free(explanation->is_examined);
    free(explanation->is_waited_for);
    splitter_free(explanation->splitter);
    free(explanation);
}
