// An explanation as JSON. docs/explain.md lists the fields.
#include "client/analysis/explain/explain_json.h"

#include "client/analysis/startup_terms.h"
#include "client/model/frame_terms.h"
#include "client/model/task_terms.h"

static const char *const span_kinds[SPAN_KIND_COUNT] = {
    "frame", "startup", "message", "binder_call", "slice", "busy", "span", "repeated", "time"};

static const char *const part_kinds[PART_KIND_COUNT] = {
    "running", "runnable",     "binder",      "lock",   "disk",     "sleep",  "blocked",
    "unknown", "not_followed", "not_started", "behind", "cpu_idle", "queued", "reply"};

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

void explained_part_columns(struct cells *out, const void *row)
{
    static const char *const activities[] = {NULL, "garbage_collection", "class_loading", "jit",
                                             "recomposition"};
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    const struct part *part = row;
    const struct cause *cause = out->has_row ? &part->cause : row;
    bool is_call = out->has_row && cause->kind == PART_BINDER,
         has_peer = out->has_row && !is_call && cause->peer != NOBODY;
    FIELD("kind", UNIT_WORDS, part_kinds[cause->kind]);
    FIELD("ns", UNIT_NS, part->ns);
    FIELD("function", UNIT_WORDS, NONEMPTY(cause->function));
    FIELD("call", UNIT_WORDS, NONEMPTY(part->call));
    FIELD("slice", UNIT_WORDS, NONEMPTY(cause->slice));
    FIELD("section", UNIT_WORDS, NONEMPTY(cause->section));
    FIELD("method", UNIT_WORDS, KNOWN_IF(is_call, NONEMPTY(cause->detail)));
    FIELD("blocked_in", UNIT_WORDS, KNOWN_IF(!is_call, NONEMPTY(cause->detail)));
    FIELD("activity", UNIT_WORDS, activities[cause->activity]);
    FIELD("server_pid", UNIT_NUMBER, KNOWN_IF(is_call, NONZERO(cause->peer_pid)));
    FIELD("owner_tid", UNIT_NUMBER, KNOWN_IF(has_peer && cause->kind == PART_LOCK, tasks[cause->peer].tid));
    FIELD("waker_tid", UNIT_NUMBER, KNOWN_IF(has_peer && cause->kind != PART_LOCK, tasks[cause->peer].tid));
    FIELD("woken_by_interrupt", UNIT_FLAG, cause->woken_by_interrupt);
    FIELD("uninterruptible", UNIT_FLAG, cause->uninterruptible);
    FIELD("inferred", UNIT_FLAG, cause->inferred || cause->peer_inferred || cause->waker_in_doubt);
    FIELD("lost", UNIT_FLAG, cause->lost);
    FIELD("needs", UNIT_WORDS, KNOWN_IF(cause->missing, source_name(__builtin_ctz(cause->missing))));
}

// A part has many fields that seldom apply, so it leaves out what is unknown or false.
static json_t *part_json(const struct timeline *timeline, const struct part *part)
{
    json_t *object = row_json(explained_part_columns, part, timeline), *value;
    const char *key;
    void *next;
    json_object_foreach_safe(object, next, key, value)
    {
        if (json_is_null(value) || json_is_false(value))
            json_object_del(object, key);
    }
    if (part->cause.task != NOBODY)
        set_task(object, &timeline->tasks.items[part->cause.task]);
    if (part->cause.kind == PART_BINDER && !part->cause.peer_pid)
        json_object_set_new(object, "server_pid", json_null());
    return object;
}

static json_t *parts_json(const struct timeline *timeline, const struct split *split, uint32_t first)
{
    json_t *array = json_array();
    SPLIT_EACH (part, split, first) {
        json_t *object = part_json(timeline, part);
        json_array_append_new(array, object);
        if (part->cause.kind == PART_RUNNING)
            set_cpu_use(object, &part->cpu_use);
        if (part->first_child != NOBODY)
            json_object_set_new(object, "parts", parts_json(timeline, split, part->first_child));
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

void explained_span_columns(struct cells *out, const void *row)
{
    const struct slow_span *span = row;
    const struct timeline *timeline = out->context;
    FIELD("kind", UNIT_WORDS, span_kinds[span->kind]);
    FIELD("name", UNIT_SUBJECT, NONEMPTY(span->name));
    FIELDS_OF(task_columns, &timeline->tasks.items[span->task]);
    FIELD("start_ns", UNIT_TIME, span->start_ns);
    FIELD("end_ns", UNIT_TIME, span->end_ns);
    FIELD("wall_ns", UNIT_NS, span->wall_ns);
    FIELD("slow", UNIT_FLAG, span->slow);
    FIELD("unfinished", UNIT_FLAG, span->unfinished);
    FIELD("inferred", UNIT_FLAG, span->inferred);
}

static json_t *span_json(const struct timeline *timeline, const struct slow_span *span, bool in_full)
{
    json_t *object = row_json(explained_span_columns, span, timeline);
    json_object_set_new(object, "parts",
                        in_full ? parts_json(timeline, &span->split, span->split.first)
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

void explained_finding_columns(struct cells *out, const void *row)
{
    const struct finding *finding = row;
    const struct part *largest = out->has_row ? finding_largest_part(finding) : NULL;
    FIELD("heading", UNIT_WORDS, finding->heading);
    FIELD("text", UNIT_SUBJECT, finding->text);
    FIELD("cause", UNIT_WORDS, explanation_cause_name(finding));
    FIELD("function", UNIT_WORDS, KNOWN_IF(largest, NONEMPTY(largest->cause.function)));
    FIELD("under", UNIT_WORDS, KNOWN_IF(finding->common_caller, NONEMPTY(finding->common_caller)));
    FIELD("kind", UNIT_WORDS, span_kinds[finding->kind]);
    FIELD("count", UNIT_COUNT, finding->count);
    FIELD("ns", UNIT_NS, finding->ns);
    FIELD("evidence", UNIT_WORDS, finding->evidence);
    FIELD("contrast", UNIT_WORDS, KNOWN_IF(finding->contrast, NONEMPTY(finding->contrast)));
    FIELD("allocation", UNIT_WORDS, KNOWN_IF(finding->allocation, NONEMPTY(finding->allocation)));
    FIELD("allocator", UNIT_WORDS, KNOWN_IF(finding->allocator, NONEMPTY(finding->allocator)));
    FIELD("allocator_bytes_per_second", UNIT_COUNT,
          KNOWN_IF(finding->allocator, finding->allocator_bytes_per_second));
    FIELD("advice", UNIT_WORDS, KNOWN_IF(finding->advice, NONEMPTY(finding->advice)));
}

static json_t *finding_json(const struct timeline *timeline, const struct finding *finding)
{
    const struct part *largest = finding_largest_part(finding);
    const struct task *tasks = timeline->tasks.items;
    json_t *object = row_json(explained_finding_columns, finding, timeline), *spans = json_array();
    VEC_EACH (share, &finding->shares)
        json_array_append_new(
            spans, json_pack("{s:I,s:I}", "span", (json_int_t)share->span, "ns", (json_int_t)share->ns));
    if (json_is_null(json_object_get(object, "under")))
        json_object_del(object, "under");
    set_text(object, "command", finding->command);
    json_object_set_new(object, "spans", spans);
    if (largest && finding->type < FINDING_THREAD_CHURN && finding_main_kind(finding) == PART_LOCK) {
        set_threads(object, "waiters", tasks, &finding->threads);
        set_threads(object, "holders", tasks, &finding->holders);
    }
    json_object_set_new(object, "parts", parts_json(timeline, &finding->split, finding->split.first));
    return object;
}

static void append_findings(json_t *array, const struct explanation *explanation, size_t most)
{
    for (size_t i = 0; i < MIN(explanation->findings.count, most); i++)
        json_array_append_new(array,
                              finding_json(&explanation->profile->timeline, &explanation->findings.items[i]));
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
        json_array_append_new(spans, span_json(&profile->timeline, span, json_array_size(spans) < in_full));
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
