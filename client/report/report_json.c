#include "client/report/report_json.h"

#include "client/analysis/endings.h"
#include "client/report/tables.h"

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
    for (size_t i = 0; i < samples->count; i++)
        cost_add(&costs[samples->event[i]], (struct cost){1, samples->weight[i]});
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
    tables_add_json(stacks, profile, tally, request);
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
    set_known_text(session, "start", origin->control.start);
    set_known_text(session, "compile", origin->control.compile);
    set_known_text(session, "compilation", origin->control.compilation);
    set_known_text(session, "drive", origin->control.drive);
    set_number(session, "warm_up", origin->control.warm_up);
    set_number(session, "started_unix_ns", origin->started_unix_ns);
    VEC_EACH (label, &origin->labels)
        set_text(labels, label->key, label->value);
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

static void add_inferred_names(json_t *report, const struct timeline *timeline)
{
    json_t *pids = NULL;
    VEC_EACH (process, &timeline->processes) {
        if (!process->name_inferred)
            continue;
        pids = pids ? pids : set_array(report, "inferred_name_pids");
        json_array_append_new(pids, json_integer(process->pid));
    }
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
    add_inferred_names(report, &profile->timeline);
    if (sections & STACKS_SECTION && profile_has_stacks(profile))
        json_object_set_new(report, "stacks", report_json_stacks(profile, tally, request));
    sections_add_json(profile, sections, report);
    json_object_set_new(report, "quality", verdict_json(verdict, profile));
    return report;
}
