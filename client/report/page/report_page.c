#include "client/model/advice.h"
#include "client/model/lookup.h"
#include "client/report/page/page.h"
#include "client/report/page/tables.h"
#include "client/text/json_fields.h"
#include "client/text/layout.h"
#include "common/base/text.h"

static struct bundle begin(const struct profile *profile)
{
    const struct profile_origin *origin = &profile->origin;
    string_list facts = {0};
    if (*origin->target)
        VEC_PUSH(&facts, xstrdup(text_basename(profile->name)));
    VEC_PUSH(&facts, xasprintf("%s%s%s", format_duration(profile->end_ns - profile->start_ns).text,
                               origin->started_unix_ns ? " from " : "",
                               origin->started_unix_ns ? format_time(origin->started_unix_ns).text : ""));
    if (*origin->host)
        VEC_PUSH(&facts, profile_describe_device(origin));
    VEC_EACH (label, &origin->labels)
        VEC_PUSH(&facts, xasprintf("%s=%s", label->key, label->value));
    if (*profile->selection)
        VEC_PUSH(&facts, xasprintf("only what is %s", profile->selection));
    return bundle_new(*origin->target ? origin->target : text_basename(profile->name), &facts);
}

static json_t *events_json(const struct profile *profile)
{
    json_t *events = json_array();
    VEC_EACH (event, &profile->events)
        json_array_append_new(
            events, json_pack("{s:o,s:o,s:I,s:b,s:b,s:b,s:I}", "name", bundle_string(event->name), "unit",
                              bundle_string(event->unit), "frequency", (json_int_t)event->frequency, "offCpu",
                              event->off_cpu, "timed", event->is_timed, "wall",
                              event->is_timed && event->is_view, "unsampled", (json_int_t)event->unsampled));
    return events;
}

static void add_verdict(struct bundle *bundle, const struct report_page *report)
{
    const struct explanation *explanation = report->explanation;
    const struct verdict *verdict = report->verdict;
    json_t *notes = json_strings(&verdict->notes, bundle_string);
    VEC_EACH (note, &explanation->notes)
        json_array_append_new(notes, bundle_string(*note));
    bundle_set(bundle, "quality",
               json_pack("{s:b,s:o,s:o}", "trusted", !verdict->problems.count, "problems",
                         json_strings(&verdict->problems, bundle_string), "notes", notes));
}

void page_write_report(const struct report_page *report, FILE *out)
{
    const struct profile *profile = report->explanation->profile;
    const struct timeline *timeline = &profile->timeline;
    struct bundle bundle = begin(profile);
    add_verdict(&bundle, report);
    page_add_findings(&bundle, report->explanation);
    bundle_set(&bundle, "start", json_integer(timeline->from_ns - profile->start_ns));
    bundle_set(&bundle, "end", json_integer(MAX(timeline->to_ns, timeline->from_ns + 1) - profile->start_ns));
    bundle_set(&bundle, "events", events_json(profile));
    bundle_set(&bundle, "firstEvent", json_integer(report->first_event));
    bundle_set(&bundle, "firstTime", json_string(report->first_time ? report->first_time : ""));
    const char *waits = advice_means(profile, SOURCE_OFFCPU);
    bundle_set(&bundle, "waitsNeed",
               json_string(waits && !timeline_has(timeline, SOURCE_OFFCPU) ? waits : ""));
    bundle_set(&bundle, "frameCount", json_integer(report->frame_count));
    page_add_samples(&bundle, profile);
    page_add_tracks(&bundle, profile);
    bundle_write_page(&bundle, out);
}
