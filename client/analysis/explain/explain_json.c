// An explanation as JSON. docs/explain.md lists the fields.
#include "client/analysis/explain/explain.h"
#include "client/analysis/startup_terms.h"
#include "client/model/frame_terms.h"
#include "client/model/task_terms.h"

static const char *const span_kinds[SPAN_KIND_COUNT] = {
    "frame", "startup", "message", "binder_call", "slice", "busy", "span", "repeated", "time"};

static const char *const part_kinds[PART_KIND_COUNT] = {
    "running", "runnable",     "binder",      "lock",   "disk",     "sleep",  "blocked",
    "unknown", "not_followed", "not_started", "behind", "cpu_idle", "queued", "reply"};

// A part has many fields that seldom apply, so these leave out what is empty or false.
static void set_if_said(json_t *object, const char *key, const char *text)
{
    if (*text)
        set_text(object, key, text);
}

static void set_if_true(json_t *object, const char *key, bool value)
{
    if (value)
        json_object_set_new(object, key, json_true());
}

static void set_cpu_use(json_t *object, const struct cpu_use *cpu_use)
{
    json_t *cpus = set_array(object, "cpus");
    for (size_t i = 0; i < cpu_use->cpu_count; i++)
        json_array_append_new(
            cpus, json_pack("{s:i,s:I}", "cpu", cpu_use->cpus[i], "ns", (json_int_t)cpu_use->cpu_ns[i]));
    enum core_class most = cpu_use_main_class(cpu_use);
    if (cpu_use->cores[most].known_ns)
        set_number(object, "average_khz", core_use_average_khz(&cpu_use->cores[most]));
    json_t *cores = most ? set_array(object, "cores") : NULL;
    for (enum core_class class = CORE_LITTLE; cores && class < CORE_CLASS_COUNT; class ++) {
        const struct core_use *use = &cpu_use->cores[class];
        if (!use->ns)
            continue;
        json_t *core = append_object(cores);
        set_text(core, "class", core_class_name(class));
        set_number(core, "ns", use->ns);
        set_known_number(core, "average_khz", use->known_ns, core_use_average_khz(use));
    }
    if (cpu_use->held_ns) {
        set_number(object, "limited_ns", cpu_use->held_ns);
        set_number(object, "limit_khz", cpu_use->limit_khz);
        set_number(object, "highest_khz", cpu_use->highest_khz);
    }
}

static void set_cause(json_t *object, const struct task *tasks, const struct cause *cause)
{
    static const char *const activities[] = {"", "garbage_collection", "class_loading", "jit",
                                             "recomposition"};
    if (cause->task != NOBODY)
        set_task(object, &tasks[cause->task]);
    set_if_said(object, "function", cause->function);
    set_if_said(object, "slice", cause->slice);
    set_if_said(object, "section", cause->section);
    set_if_said(object, cause->kind == PART_BINDER ? "method" : "blocked_in", cause->detail);
    set_if_said(object, "activity", activities[cause->activity]);
    if (cause->kind == PART_BINDER)
        set_known_number(object, "server_pid", cause->peer_pid, cause->peer_pid);
    else if (cause->peer != NOBODY)
        set_number(object, cause->kind == PART_LOCK ? "owner_tid" : "waker_tid", tasks[cause->peer].tid);
    set_if_true(object, "woken_by_interrupt", cause->woken_by_interrupt);
    set_if_true(object, "uninterruptible", cause->uninterruptible);
    set_if_true(object, "inferred", cause->inferred || cause->peer_inferred || cause->waker_in_doubt);
    set_if_true(object, "lost", cause->lost);
    set_if_said(object, "needs", cause->missing ? source_name(__builtin_ctz(cause->missing)) : "");
}

static json_t *parts_json(const struct task *tasks, const struct split *split, uint32_t first)
{
    json_t *array = json_array();
    SPLIT_EACH (part, split, first) {
        json_t *object = append_object(array);
        set_text(object, "kind", part_kinds[part->cause.kind]);
        set_number(object, "ns", part->ns);
        set_cause(object, tasks, &part->cause);
        set_if_said(object, "call", part->call);
        if (part->cause.kind == PART_RUNNING)
            set_cpu_use(object, &part->cpu_use);
        if (part->first_child != NOBODY)
            json_object_set_new(object, "parts", parts_json(tasks, split, part->first_child));
    }
    return array;
}

// One part for each kind, with nothing but its time.
static json_t *summed_parts_json(const struct split *split)
{
    uint64_t sums[PART_KIND_COUNT] = {0};
    SPLIT_EACH (part, split, split->first)
        sums[part->cause.kind] += part->ns;
    json_t *array = json_array();
    for (enum part_kind kind = 0; kind < PART_KIND_COUNT; kind++)
        if (sums[kind])
            json_array_append_new(array, json_pack("{s:s,s:I}", "kind", part_kinds[kind], "ns",
                                                   (json_int_t)MIN(sums[kind], INT64_MAX)));
    return array;
}

static json_t *span_json(const struct task *tasks, const struct slow_span *span, bool in_full)
{
    json_t *object = json_object();
    set_text(object, "kind", span_kinds[span->kind]);
    set_known_text(object, "name", span->name);
    set_task(object, &tasks[span->task]);
    set_number(object, "start_ns", span->start_ns);
    set_number(object, "end_ns", span->end_ns);
    set_number(object, "wall_ns", span->wall_ns);
    set_flag(object, "slow", span->slow);
    set_flag(object, "unfinished", span->unfinished);
    set_flag(object, "inferred", span->inferred);
    json_object_set_new(object, "parts",
                        in_full ? parts_json(tasks, &span->split, span->split.first)
                                : summed_parts_json(&span->split));
    return object;
}

static void set_threads(json_t *object, const char *key, const struct task *tasks,
                        const thread_shares *shares)
{
    json_t *array = set_array(object, key);
    VEC_EACH (share, shares) {
        json_t *thread = append_object(array);
        set_task(thread, &tasks[share->task]);
        set_number(thread, "ns", share->ns);
    }
}

const char *explanation_cause_name(const struct finding *finding)
{
    return finding->type == FINDING_DELAYED        ? jank_cause_name(finding->jank_cause)
           : finding->type == FINDING_THREAD_CHURN ? "threads"
                                                   : part_kinds[finding_main_kind(finding)];
}

const char *explanation_kind_name(enum span_kind kind)
{
    return span_kinds[kind];
}

static json_t *finding_json(const struct task *tasks, const struct finding *finding)
{
    const struct part *largest = finding_largest_part(finding);
    json_t *object = json_object(), *spans = json_array();
    VEC_EACH (share, &finding->shares)
        json_array_append_new(
            spans, json_pack("{s:I,s:I}", "span", (json_int_t)share->span, "ns", (json_int_t)share->ns));
    set_text(object, "heading", finding->heading);
    set_text(object, "text", finding->text);
    set_text(object, "cause", explanation_cause_name(finding));
    set_known_text(object, "function", largest ? largest->cause.function : "");
    set_if_said(object, "under", finding->common_caller ? finding->common_caller : "");
    set_text(object, "kind", span_kinds[finding->kind]);
    set_number(object, "count", finding->count);
    set_number(object, "ns", finding->ns);
    set_text(object, "evidence", finding->evidence);
    set_known_text(object, "contrast", finding->contrast ? finding->contrast : "");
    set_known_text(object, "advice", finding->advice ? finding->advice : "");
    set_text(object, "command", finding->command);
    json_object_set_new(object, "spans", spans);
    if (largest && finding->type < FINDING_THREAD_CHURN && finding_main_kind(finding) == PART_LOCK) {
        set_threads(object, "waiters", tasks, &finding->threads);
        set_threads(object, "holders", tasks, &finding->holders);
    }
    json_object_set_new(object, "parts", parts_json(tasks, &finding->split, finding->split.first));
    return object;
}

static void append_findings(json_t *array, const struct explanation *explanation, size_t most)
{
    for (size_t i = 0; i < MIN(explanation->findings.count, most); i++)
        json_array_append_new(
            array, finding_json(explanation->profile->timeline.tasks.items, &explanation->findings.items[i]));
}

void explanation_append_briefly(json_t *findings, const struct explanation *explanation)
{
    append_findings(
        findings, explanation,
        explanation_is_news(explanation) ? MIN(explanation_fault_count(explanation), FINDINGS_IN_BRIEF) : 0);
}

static json_t *counts_json(const struct explanation *explanation)
{
    json_t *object = json_object();
    for (enum span_kind kind = 0; kind < SPAN_KIND_COUNT; kind++) {
        const struct span_count *count = &explanation->counts[kind];
        if (count->all)
            json_object_set_new(object, span_kinds[kind],
                                json_pack("{s:I,s:I,s:I,s:I}", "count", (json_int_t)count->all, "slow",
                                          (json_int_t)count->slow, "explained", (json_int_t)count->explained,
                                          "threshold_ns", (json_int_t)count->threshold_ns));
    }
    return object;
}

static json_t *app_json(const struct explanation *explanation)
{
    const struct app_rank *app = explanation->app;
    if (!app)
        return json_null();
    json_t *object = json_object();
    set_number(object, "pid", app->pid);
    set_known_text(object, "process", explanation->profile->timeline.tasks.items[app->task].process_name);
    set_text(object, "reason", app_reason_name(app->reason));
    return object;
}

json_t *explanation_json(const struct explanation *explanation, size_t in_full)
{
    const struct profile *profile = explanation->profile;
    json_t *document = json_object(), *spans = json_array();
    VEC_EACH (span, &explanation->spans)
        json_array_append_new(
            spans, span_json(profile->timeline.tasks.items, span, json_array_size(spans) < in_full));
    json_object_set_new(document, "app", app_json(explanation));
    json_object_set_new(document, "headlines", json_texts(&explanation->headlines));
    append_findings(set_array(document, "findings"), explanation, SIZE_MAX);
    json_object_set_new(document, "notes", json_texts(&explanation->notes));
    set_number(document, "start_ns", profile->start_ns);
    json_object_set_new(document, "counts", counts_json(explanation));
    if (explanation->frames->list.count || explanation->frames->undrawn.count)
        json_object_set_new(document, "frames",
                            row_json(frame_set_fields, explanation->frames, &profile->timeline));
    if (explanation->startups.main)
        json_object_set_new(document, "startup",
                            row_json(startup_set_fields, &explanation->startups, &profile->timeline));
    json_object_set_new(document, "spans", spans);
    return document;
}
