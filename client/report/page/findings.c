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

// Threads that had one id in turn are told apart by time.
static uint32_t find_task(const struct timeline *timeline, const json_t *span)
{
    uint32_t found = NOBODY;
    for (uint32_t id = 0; id < timeline->tasks.count; id++) {
        const struct task *task = &timeline->tasks.items[id];
        if (task->tid == number_of(span, "tid") &&
            (found == NOBODY || (task->born_ns < (uint64_t)number_of(span, "end_ns") &&
                                 task->died_ns > (uint64_t)number_of(span, "start_ns"))))
            found = id;
    }
    return found;
}

static json_t *worst_json(const struct profile *profile, const json_t *finding, const json_t *spans)
{
    const json_t *share = json_array_get(json_object_get(finding, "spans"), 0);
    const json_t *span = share ? json_array_get(spans, number_of(share, "span")) : NULL;
    uint32_t task = span ? find_task(&profile->timeline, span) : NOBODY;
    if (task == NOBODY)
        return json_null();
    return json_pack("{s:o,s:o,s:I,s:I,s:I}", "kind", text_of(span, "kind"), "name", text_of(span, "name"),
                     "thread", (json_int_t)task, "start",
                     (json_int_t)(number_of(span, "start_ns") - profile->start_ns), "end",
                     (json_int_t)(number_of(span, "end_ns") - profile->start_ns));
}

static json_t *finding_json(const struct profile *profile, const json_t *finding, const json_t *spans)
{
    static const char *const texts[] = {"kind",     "heading",    "text",   "evidence",
                                        "contrast", "allocation", "advice", "command"};
    json_t *cores = json_array(), *parts = json_object_get(finding, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        json_array_extend(cores, json_object_get(json_array_get(parts, i), "cores"));
    json_t *object =
        json_pack("{s:I,s:I,s:o,s:o}", "count", number_of(finding, "count"), "ns", number_of(finding, "ns"),
                  "cores", cores, "worst", worst_json(profile, finding, spans));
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
    for (size_t i = 0; i < json_array_size(all); i++)
        json_array_append_new(findings, finding_json(explanation->profile, json_array_get(all, i), spans));
    bundle_set(bundle, "findings", findings);
    bundle_set(bundle, "headlines", json_strings(&explanation->headlines, bundle_string));
    bundle_set(bundle, "app", app_json(document));
    json_decref(document);
}
