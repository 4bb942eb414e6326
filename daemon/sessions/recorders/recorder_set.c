#include "daemon/sessions/recorders/recorder_set.h"

#include "common/base/error_message.h"
#include "common/base/message.h"
#include "common/base/text.h"
#include "common/recording/remarks.h"
#include "daemon/spec/ring_spec.h"
#include "daemon/spec/spec_sources.h"

struct member {
    struct recorder_set *set;
    struct recorder_link *link;
    uint32_t stream;
    source_set sources, dependants;
    bool ready;
};

struct recorder_set {
    const struct plan *plan;
    struct event_base *loop;
    struct children *children;
    struct tracer_link *tracer;
    const struct recorder_set_handlers *handlers;
    void *context;

    struct source_request request;
    VEC(struct member *) members;
    uint32_t last_stream;
    source_set running;
    bool polling_planned, waits_for_app, has_switches, failed;
    struct error first_refusal; // the error, if nothing at all can run
    Perfd__LeftOutSource *left_out[SOURCE_COUNT];
};

// Returns the note, for the caller to free.
static char *keep_refusal(struct recorder_set *set, source_set sources, const struct error *why)
{
    Perfd__LeftOutSource entry = PERFD__LEFT_OUT_SOURCE__INIT;
    entry.code = (char *)why->code;
    entry.remedy = (char *)why->remedy;
    entry.message = (char *)why->message;
    entry.note = source_describe_left_out(sources, why);
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        entry.source = (char *)source_name(source);
        if (sources & SOURCE_BIT(source) && !set->left_out[source])
            set->left_out[source] = message_copy(&entry.base);
    }
    return entry.note;
}

static bool leave_out(struct recorder_set *set, source_set sources, const struct error *why)
{
    if ((sources & set->request.required) || !source_can_be_left_out(why))
        return false;
    if (!sources)
        return true;
    if (!set->first_refusal.code[0] && (sources & ~POLLED_SOURCES))
        set->first_refusal = *why;
    char *note = keep_refusal(set, sources, why);
    set->handlers->note(set->context, note);
    free(note);
    set->request.wanted &= ~sources;
    return true;
}

static void pass_swaps(const struct member *sender, Perfd__RecorderSwaps *report)
{
    VEC_EACH (member, &sender->set->members)
        if (sender->sources & SOURCE_BIT(SOURCE_MARKERS) && (*member)->ready &&
            (*member)->sources & SOURCE_BIT(SOURCE_LOOPER))
            recorder_link_pass_swaps((*member)->link, report);
}

static void go_on_starting(struct recorder_set *set);

static void take_ready(struct member *member, const Perfd__RecorderReady *report)
{
    member->ready = true;
    member->set->running |= report->sources & member->sources;
    member->set->waits_for_app |= report->waiting;
    member->set->has_switches |= report->has_switches;
    for (size_t i = 0; i < report->n_refusals && report->refusals[i]->error; i++) {
        struct error why;
        error_from_message(&why, report->refusals[i]->error);
        // The recorder has sent the note itself.
        free(keep_refusal(member->set, report->refusals[i]->sources & member->sources, &why));
    }
    go_on_starting(member->set);
}

static void on_report(void *context, const Perfd__RecorderReport *report, const struct chunk_header *header)
{
    struct member *member = context;
    const struct recorder_set *set = member->set;
    if (report->body_case == REPORT_BODY(READY))
        take_ready(member, report->ready);
    else if (report->body_case == REPORT_BODY(SWAPS))
        pass_swaps(member, report->swaps);
    else if (report->body_case == REPORT_BODY(NOTE))
        set->handlers->note(set->context, text_repair_utf8(report->note));
    else
        set->handlers->report(set->context, report, header);
}

static void on_ended(void *context, const Perfd__RecorderEnd *end, const struct error *failure)
{
    struct member member = *(struct member *)context;
    struct recorder_set *set = member.set;
    VEC_EACH (slot, &set->members)
        if (*slot == context)
            *slot = set->members.items[--set->members.count];
    free(context);
    recorder_link_free(member.link);

    if (failure && !member.ready && leave_out(set, member.dependants, failure)) {
        go_on_starting(set);
        return;
    }
    set->failed |= !member.ready;
    set->handlers->ended(set->context, end, failure);
}

// Takes over `planned`.
static bool start_members(struct recorder_set *set, planned_recorder_list planned, struct error *error)
{
    static const struct recorder_handlers handlers = {on_report, on_ended};
    bool started = true;
    for (size_t i = 0; started && i < planned.count; i++) {
        struct member *member = NEW(struct member);
        *member = (struct member){.set = set,
                                  .stream = ++set->last_stream,
                                  .sources = planned.items[i].sources,
                                  .dependants = planned.items[i].dependants};
        member->link = recorder_plan_start(set->plan, &planned.items[i], member->stream, set->loop,
                                           set->children, set->tracer, &handlers, member, error);
        if ((started = member->link))
            VEC_PUSH(&set->members, member);
        else
            free(member);
    }
    recorder_plan_free(&planned);
    return started;
}

static bool all_are_ready(const struct recorder_set *set)
{
    VEC_EACH (member, &set->members)
        if (!(*member)->ready)
            return false;
    return true;
}

static bool start_polling_when_due(struct recorder_set *set, struct error *error)
{
    if (set->polling_planned || !all_are_ready(set))
        return true;
    set->polling_planned = true;
    return start_members(set, recorder_plan_polling(set->plan->spec, set->request.wanted, set->running),
                         error);
}

static bool check_outcome(const struct recorder_set *set, struct error *error)
{
    source_set missing = set->request.required & ~set->running;
    if (missing)
        return FAIL(error, ERROR_UNSUPPORTED, "%s cannot be recorded here",
                    source_name(__builtin_ctz(missing)));
    if (ring_spec_has_rule(set->plan->spec, TRIGGER_KIND(FRAME)) && !(set->running & FRAME_SOURCES))
        return FAIL(error, ERROR_UNSUPPORTED, "a frame trigger needs the source frames or markers, and %s",
                    set->left_out[SOURCE_MARKERS] ? set->left_out[SOURCE_MARKERS]->note : "neither can run");
    // Frequencies and resources only add to what else is recorded, unless they were asked for.
    source_set telling = set->request.required | (sources_in_all() & ~POLLED_SOURCES);
    if (set->running & telling)
        return true;
    *error = set->first_refusal;
    return false;
}

static void go_on_starting(struct recorder_set *set)
{
    struct error error;
    if (set->failed)
        return;
    if (!start_polling_when_due(set, &error) || (all_are_ready(set) && !check_outcome(set, &error))) {
        set->failed = true;
        set->handlers->ended(set->context, NULL, &error);
    } else if (all_are_ready(set)) {
        set->handlers->ready(set->context, set->waits_for_app);
    }
}

// What the daemon knows cannot run, without the cost of a recorder to find out.
static bool leave_out_known_failures(struct recorder_set *set, struct error *error)
{
    source_set refused = set->plan->refusal.code[0] ? set->request.wanted & SAMPLED_SOURCES : 0;
    *error = set->plan->refusal;
    if (refused && !leave_out(set, refused, error))
        return false;
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        if (set->request.wanted & SOURCE_BIT(source) && source_facts(source)->probe &&
            !source_facts(source)->probe(error) && !leave_out(set, SOURCE_BIT(source), error))
            return false;
    return true;
}

struct recorder_set *recorder_set_start(const struct plan *plan, struct event_base *loop,
                                        struct children *children, struct tracer_link *tracer,
                                        const struct recorder_set_handlers *handlers, void *context,
                                        struct error *error)
{
    struct recorder_set *set = NEW_WITH(struct recorder_set, plan, loop, children, tracer, handlers, context,
                                        .request = spec_sources(plan->spec));
    if (plan->access.package.debuggable)
        handlers->note(context, DEBUGGABLE_APP_NOTE);
    if (leave_out_known_failures(set, error) &&
        start_members(set, recorder_plan_events(plan, set->request.wanted), error) &&
        start_polling_when_due(set, error) && (set->members.count > 0 || check_outcome(set, error)))
        return set;
    recorder_set_free(set);
    return NULL;
}

void recorder_set_list_sources(const struct recorder_set *set, Perfd__Session *info)
{
    info->sources = xcalloc(SOURCE_COUNT, sizeof *info->sources);
    info->left_out = xcalloc(SOURCE_COUNT, sizeof *info->left_out);
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        if (set->running & SOURCE_BIT(source))
            info->sources[info->n_sources++] = xstrdup(source_name(source));
        if (set->left_out[source])
            info->left_out[info->n_left_out++] = message_copy(&set->left_out[source]->base);
    }
}

void recorder_set_tell_start(struct recorder_set *set, uint64_t started_ns)
{
    VEC_EACH (member, &set->members)
        recorder_link_tell_start((*member)->link, started_ns, set->running, set->has_switches);
}

void recorder_set_resume(struct recorder_set *set)
{
    VEC_EACH (member, &set->members)
        recorder_link_resume((*member)->link);
}

uint64_t recorder_set_streams(const struct recorder_set *set)
{
    uint64_t streams = 0;
    VEC_EACH (member, &set->members)
        streams |= UINT64_C(1) << (*member)->stream;
    return streams;
}

void recorder_set_flush(struct recorder_set *set, uint64_t time_ns)
{
    VEC_EACH (member, &set->members)
        recorder_link_flush((*member)->link, time_ns);
}

void recorder_set_stop(struct recorder_set *set, uint64_t stopped_ns)
{
    VEC_EACH (member, &set->members)
        recorder_link_stop((*member)->link, stopped_ns);
}

bool recorder_set_has_ended(const struct recorder_set *set)
{
    return set->members.count == 0;
}

void recorder_set_free(struct recorder_set *set)
{
    if (!set)
        return;
    VEC_EACH (member, &set->members) {
        recorder_link_free((*member)->link);
        free(*member);
    }
    VEC_FREE(&set->members);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        message_free(set->left_out[source]);
    free(set);
}
