#include "client/report/report_json.h"

#include "client/analysis/endings.h"
#include "client/analysis/unnamed.h"
#include "client/text/json_fields.h"

static void set_costs(json_t *object, struct cost self, struct cost total)
{
    set_number(object, "self", self.samples);
    set_number(object, "total", total.samples);
    set_number(object, "self_weight", self.weight);
    set_number(object, "total_weight", total.weight);
}

// Fills in what a row is about.
typedef void row_namer(json_t *object, const struct profile *profile, uint32_t id);

static void name_function(json_t *object, const struct profile *profile, uint32_t id)
{
    const struct profile_function *function = &profile->functions.items[id];
    set_text(object, "name", function->name);
    set_text(object, "library", profile->libraries.items[function->library].path);
}

static void name_library(json_t *object, const struct profile *profile, uint32_t id)
{
    set_text(object, "library", profile->libraries.items[id].path);
    set_known_text(object, "problem", profile->libraries.items[id].problem);
}

static void explain_unnamed(json_t *object, const struct profile *profile, uint32_t id)
{
    struct unnamed_cause cause = unnamed_cause_of(&profile->libraries.items[id]);
    name_library(object, profile, id);
    set_known_text(object, "build_id", profile->libraries.items[id].build_id);
    set_text(object, "cause", cause.code);
    set_text(object, "why", cause.why);
    set_text(object, "remedy", cause.remedy);
}

static json_t *rows_json(const struct profile *profile, const row_list *rows, row_namer *name)
{
    json_t *array = json_array();
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[i];
        json_t *object = json_object();
        name(object, profile, row->id);
        set_costs(object, row->self, row->total);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *functions_json(const struct profile *profile, const struct tally *tally)
{
    json_t *array = rows_json(profile, &tally->functions, name_function);
    for (size_t i = 0; i < tally->functions.count; i++) {
        uint32_t id = tally->functions.items[i].id;
        json_t *forms = NULL;
        for (size_t form = 0; id < tally->forms.count && form < JAVA_HOME_COUNT; form++) {
            const struct row *row = &tally->forms.items[id].rows[form];
            if (!row->total.samples)
                continue;
            json_t *object = json_object();
            set_text(object, "form", java_form_name(form));
            set_text(object, "library", profile->libraries.items[row->id].path);
            set_costs(object, row->self, row->total);
            forms = forms ? forms : set_array(json_array_get(array, i), "forms");
            json_array_append_new(forms, object);
        }
    }
    return array;
}

static json_t *threads_json(const struct profile *profile, const row_list *rows)
{
    json_t *array = json_array();
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[i];
        const struct profile_thread *thread = &profile->threads.items[row->id];
        json_t *object = json_object();
        set_known_text(object, "name", thread->name);
        set_known_text(object, "process", thread->process_name);
        set_known_number(object, "pid", thread->pid != NOBODY, thread->pid);
        set_known_number(object, "tid", thread->tid != NOBODY, thread->tid);
        set_number(object, "samples", row->self.samples);
        set_number(object, "weight", row->self.weight);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *neighbours_json(const struct profile *profile, const struct neighbours *neighbours)
{
    json_t *object = json_object();
    json_object_set_new(object, "of", rows_json(profile, &neighbours->matches, name_function));
    set_costs(object, neighbours->self, neighbours->total);
    set_number(object, "outermost", neighbours->outermost.samples);
    json_object_set_new(object, "functions", rows_json(profile, &neighbours->rows, name_function));
    return object;
}

static json_t *event_json(const struct profile *profile, uint32_t id, struct cost all, uint64_t unsampled)
{
    const struct profile_event *event = &profile->events.items[id];
    json_t *object = json_object();
    set_known_text(object, "event", event->name);
    set_known_text(object, "unit", event->unit);
    set_number(object, "frequency", event->frequency);
    set_number(object, "period", event->period);
    json_object_set_new(object, "kernel", json_boolean(event->kernel));
    set_number(object, "samples", all.samples);
    set_number(object, "weight", all.weight);
    set_known_number(object, "unsampled_weight", event->is_counted, unsampled);
    set_number(object, "lost", profile_lost_samples(profile, id));
    return object;
}

static json_t *events_json(const struct profile *profile)
{
    struct cost costs[PROFILE_MAX_EVENTS] = {0};
    const struct profile_samples *samples = &profile->samples;
    for (size_t i = 0; i < samples->count; i++) {
        costs[samples->event[i]].samples++;
        costs[samples->event[i]].weight += samples->weight[i];
    }
    json_t *array = json_array();
    for (size_t id = 0; id < profile->events.count; id++) {
        const struct profile_event *event = &profile->events.items[id];
        costs[id].weight += event->unsampled;
        if (*event->name)
            json_array_append_new(array, event_json(profile, id, costs[id], event->unsampled));
    }
    return array;
}

json_t *report_json_stacks(const struct profile *profile, const struct tally *tally,
                           struct tally_request request)
{
    json_t *stacks = event_json(profile, tally->event, tally->all, tally->unsampled),
           *endings = json_object();
    set_number(stacks, "undecided_weight", tally->undecided);
    set_number(stacks, "truncated", tally->truncated);
    for (size_t ending = 0; ending < ENDING_COUNT; ending++)
        set_number(endings, ending_name(ending), tally->endings[ending]);
    json_object_set_new(stacks, "stack_ends", endings);
    set_number(stacks, "unnamed", tally->unnamed);
    json_object_set_new(stacks, "sampling_error", json_real(tally->margin));

    json_object_set_new(stacks, "functions", functions_json(profile, tally));
    json_object_set_new(stacks, "libraries", rows_json(profile, &tally->libraries, name_library));
    json_object_set_new(stacks, "unnamed_code",
                        rows_json(profile, &tally->unnamed_libraries, explain_unnamed));
    json_object_set_new(stacks, "threads", threads_json(profile, &tally->threads));
    if (request.callers_of)
        json_object_set_new(stacks, "callers", neighbours_json(profile, &tally->callers));
    if (request.callees_of)
        json_object_set_new(stacks, "callees", neighbours_json(profile, &tally->callees));
    return stacks;
}

static json_t *session_json(const struct profile_origin *origin)
{
    json_t *session = json_object(), *labels = json_object();
    set_known_text(session, "id", origin->session);
    set_known_text(session, "state", origin->state);
    set_known_text(session, "reason", origin->reason);
    set_known_text(session, "message", origin->message);
    set_known_text(session, "target", origin->target);
    set_known_text(session, "version", origin->version);
    set_number(session, "started_unix_ns", origin->started_unix_ns);
    for (size_t i = 0; i < origin->labels.count; i++) {
        const struct profile_label *label = &origin->labels.items[i];
        set_text(labels, label->key, label->value);
    }
    json_object_set_new(session, "labels", labels);
    return session;
}

static json_t *device_json(const struct profile_origin *origin)
{
    json_t *device = json_object();
    set_known_text(device, "name", origin->host);
    set_known_text(device, "architecture", origin->architecture);
    set_known_text(device, "kernel", origin->kernel);
    set_known_text(device, "model", origin->model);
    set_known_text(device, "build_fingerprint", origin->build_fingerprint);
    set_number(device, "cpus", origin->cpus);
    return device;
}

json_t *report_json(const struct profile *profile, const struct tally *tally, struct tally_request request,
                    section_set sections, const struct verdict *verdict)
{
    json_t *report = json_object();
    set_text(report, "recording", profile->name);
    json_object_set_new(report, "session", session_json(&profile->origin));
    json_object_set_new(report, "device", device_json(&profile->origin));
    set_number(report, "start_ns", profile->start_ns);
    set_number(report, "duration_ns", profile->end_ns - profile->start_ns);
    set_known_text(report, "filter", profile->selection);
    json_object_set_new(report, "events", events_json(profile));
    json_t *sources = set_array(report, "sources");
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (profile->timeline.sources & SOURCE_BIT(source))
            json_array_append_new(sources, json_string(source_name(source)));
    if (sections & STACKS_SECTION && profile_has_stacks(profile))
        json_object_set_new(report, "stacks", report_json_stacks(profile, tally, request));
    sections_add_json(profile, sections, report);
    json_object_set_new(report, "quality", verdict_json(verdict, profile));
    return report;
}
