// The page's findings, taken from the document of `explain --json` so that the two cannot disagree.
#include "client/report/page/tables.h"
#include "client/text/json_fields.h"

static json_int_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

// Empty if it is absent or null.
static json_t *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return bundle_string(text ? text : "");
}

// The tasks of each tid, in their order.
struct task_index {
    const struct timeline *timeline;
    struct map first; // plus 1
    uint32_t *next;   // or NOBODY
};

static struct task_index index_tasks(const struct timeline *timeline)
{
    struct task_index index = {timeline, .next = xcalloc(timeline->tasks.count, sizeof *index.next)};
    for (uint32_t id = timeline->tasks.count; id--;) {
        index.next[id] = map_get(&index.first, timeline->tasks.items[id].tid) - 1;
        map_put(&index.first, timeline->tasks.items[id].tid, id + 1);
    }
    return index;
}

// Threads that had one id in turn are told apart by time.
static uint32_t find_task(const struct task_index *index, const json_t *span)
{
    uint64_t start_ns = number_of(span, "start_ns"), end_ns = number_of(span, "end_ns");
    uint32_t found = map_get(&index->first, number_of(span, "tid")) - 1;
    for (uint32_t id = found; id != NOBODY; id = index->next[id]) {
        const struct task *task = &index->timeline->tasks.items[id];
        if (task->born_ns < end_ns && task->died_ns > start_ns)
            found = id;
    }
    return found;
}

static json_t *worst_json(const struct profile *profile, const struct task_index *tasks,
                          const json_t *finding, const json_t *spans)
{
    const json_t *share = json_array_get(json_object_get(finding, "spans"), 0);
    const json_t *span = share ? json_array_get(spans, number_of(share, "span")) : NULL;
    uint32_t task = span ? find_task(tasks, span) : NOBODY;
    if (task == NOBODY)
        return json_null();
    return json_pack("{s:o,s:o,s:I,s:I,s:I}", "kind", text_of(span, "kind"), "name", text_of(span, "name"),
                     "thread", (json_int_t)task, "start",
                     (json_int_t)(number_of(span, "start_ns") - profile->start_ns), "end",
                     (json_int_t)(number_of(span, "end_ns") - profile->start_ns));
}

static json_t *finding_json(const struct profile *profile, const struct task_index *tasks,
                            const json_t *finding, const json_t *spans)
{
    static const char *const texts[] = {"kind",     "heading",    "text",   "evidence",
                                        "contrast", "allocation", "advice", "command"};
    json_t *cores = json_array(), *parts = json_object_get(finding, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        json_array_extend(cores, json_object_get(json_array_get(parts, i), "cores"));
    json_t *object =
        json_pack("{s:I,s:I,s:o,s:o}", "count", number_of(finding, "count"), "ns", number_of(finding, "ns"),
                  "cores", cores, "worst", worst_json(profile, tasks, finding, spans));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_object_set_new(object, texts[i], text_of(finding, texts[i]));
    return object;
}

static json_t *app_json(const json_t *document)
{
    static const char *const keys[] = {"app", "frames", "startup"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *app = json_object_get(document, keys[i]);
        if (number_of(app, "pid"))
            return json_pack("{s:I,s:o}", "pid", number_of(app, "pid"), "reason", text_of(app, "reason"));
    }
    return json_null();
}

void page_add_findings(struct bundle *bundle, const struct explanation *explanation)
{
    json_t *document = explanation_json(explanation, 0), *findings = json_array();
    const json_t *all = json_object_get(document, "findings"), *spans = json_object_get(document, "spans");
    struct task_index tasks = index_tasks(&explanation->profile->timeline);
    for (size_t i = 0; i < json_array_size(all); i++)
        json_array_append_new(findings,
                              finding_json(explanation->profile, &tasks, json_array_get(all, i), spans));
    bundle_set(bundle, "findings", findings);
    bundle_set(bundle, "headlines", json_strings(&explanation->headlines, bundle_string));
    bundle_set(bundle, "app", app_json(document));
    json_decref(document);
    map_free(&tasks.first);
    free(tasks.next);
}
