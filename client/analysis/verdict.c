#include "client/analysis/verdict.h"

#include <limits.h>
#include <string.h>

#include "client/analysis/endings.h"
#include "client/analysis/gap_sums.h"
#include "client/analysis/unnamed.h"
#include "client/model/advice.h"
#include "client/model/event_terms.h"
#include "client/text/json_fields.h"
#include "client/text/layout.h"
#include "common/base/session_reasons.h"
#include "common/base/text.h"

#define FEW_SAMPLES_POINTS 4.9

enum {
    // More than these is a problem.
    MAX_LOST_PERCENT = 1,
    MAX_CUT_PERCENT = 5,
    MAX_UNREADABLE_PERCENT = 1,
    MAX_UNSAMPLED_PERCENT = 15,

    // Every thread leaves part of a period unsampled on every CPU, so a shortfall this small means nothing.
    SLACK_SAMPLES = 50,
    ROUND_PERIOD_NS = 10000,
    FEW_SAMPLES = 400, // of equal weight, they give a margin of FEW_SAMPLES_POINTS
    UNNAMED_FILES_LISTED = 3,
    MINOR_FILES_LISTED = 10,
    MINOR_PERCENT = 2,
    NOTES_IN_BRIEF = 3,
};

// `name` is for JSON.
static const struct {
    const char *name, *cause;
    enum remedy remedy;
} loss_reasons[LOSS_KIND_COUNT] = {
    [LOST_RING_FULL] = {"ring_full", "because the kernel's buffer was full", REMEDY_RING_FULL},
    [LOST_QUEUE_FULL] = {"queue_full", "while they waited for a file's unwind tables", REMEDY_QUEUE_FULL},
    [LOST_SLOW_WRITER] = {"slow_writer", "because the recording could not be written fast enough",
                          REMEDY_SLOW_WRITER},
    [LOST_UNREAD_PROCESS] =
        {"unread_process",
         "because Perfetto skipped them, as it does if a process has ended or may not be profiled"},
    [LOST_TO_DAMAGE] = {"damage", ""}, // the loader's sentence about the file counts these
    [LOST_TASK_RECORDS] = {"task_records",
                           "of mappings, forks and thread names lost, so code and threads may be misnamed",
                           REMEDY_TASK_RECORDS},
    [LOST_THROTTLED] = {"throttled",
                        "in sampling, forced by the kernel because it took too long, missed an unknown "
                        "number of samples",
                        REMEDY_SAMPLE_LESS},
    [LOST_CPU_ONLINE] = {"cpu_online", "went unsampled on a CPU that had just come online; keep the CPUs "
                                       "online to avoid it"},
    [LOST_OTHER] = {"other",
                    "went missing for a reason that this release does not know; use a newer perfctl"},
};

struct judge {
    const struct profile *profile;
    struct verdict verdict;
    bool with_precision;
    size_t tally_count;
    event_set subject; // the events that the next sentences are about; 0 for the whole recording
    bool is_secondary; // and that is not the event that the user will look at
    bool is_minor;     // the next sentence, if it is a note
};

// Takes over `sentence`, and returns it as the verdict has it.
static const char *say(struct judge *judge, bool problem, char *sentence)
{
    if (judge->subject && judge->profile->events.count > 1) {
        char *names = profile_event_names(judge->profile, judge->subject), *plain = sentence;
        sentence = xasprintf("%s: %s", names, plain);
        free(names);
        free(plain);
    }
    VEC_PUSH(problem ? &judge->verdict.problems : &judge->verdict.notes, sentence);
    if (judge->is_secondary || judge->is_minor)
        map_put(&judge->verdict.minor_notes, (uintptr_t)sentence, true);
    judge->is_minor = false;
    return sentence;
}

static void say_on_topic(struct judge *judge, const char *topic, bool problem, char *sentence)
{
    char *events = profile_event_names(judge->profile, judge->subject);
    struct verdict_topic entry = {say(judge, problem, sentence), xasprintf("%s: %s", events, topic)};
    VEC_PUSH(&judge->verdict.topics, entry);
    free(events);
}

static bool exceeds(uint64_t part, uint64_t whole, unsigned percent)
{
    return (double)part * 100 > (double)whole * percent;
}

struct causes {
    const char *noun, *verb;
    const struct counted_cause *items;
    size_t count;
    unsigned max_percent;
};

// Says how many of `whole` went wrong for each cause. If together they pass the limit, the largest cause is a
// problem, as is any that passes it alone.
static void judge_causes(struct judge *judge, struct causes causes, uint64_t whole)
{
    uint64_t sum = 0, largest = 0;
    for (size_t i = 0; i < causes.count; i++) {
        sum += causes.items[i].count;
        largest = MAX(largest, causes.items[i].count);
    }
    for (size_t i = 0; i < causes.count; i++) {
        uint64_t count = causes.items[i].count;
        if (!count)
            continue;
        bool decides = count == largest && exceeds(sum, whole, causes.max_percent);
        char together[64] = "";
        if (decides && count < sum)
            snprintf(together, sizeof together, ", of %s in all", format_share(sum, whole).text);
        judge->is_minor = !exceeds(count, whole, MINOR_PERCENT) && causes.max_percent > MINOR_PERCENT;
        say_on_topic(judge, causes.items[i].text, decides || exceeds(count, whole, causes.max_percent),
                     xasprintf("%s %s%s (%s%s) %s %s %s", format_count(count).text, causes.noun,
                               plural(count), format_share(count, whole).text, together,
                               count == 1 ? "was" : "were", causes.verb, causes.items[i].text));
    }
}

static void judge_losses(struct judge *judge, const struct profile_losses *losses)
{
    uint64_t whole = profile_losses_samples(losses);
    for (size_t event = 0; event < judge->profile->events.count; event++)
        whole += losses->events & EVENT_BIT(event) ? judge->profile->events.items[event].taken : 0;
    judge->subject = losses->events;
    char *texts[LOSS_KIND_COUNT];
    for (size_t kind = 0; kind < LOSS_KIND_COUNT; kind++) {
        const char *remedy = advice_on_sampling(judge->profile, loss_reasons[kind].remedy);
        texts[kind] = xasprintf("%s%s%s", loss_reasons[kind].cause, *remedy ? "; " : "", remedy);
    }
    struct counted_cause causes[LOST_TO_DAMAGE];
    for (size_t kind = 0; kind < COUNT_OF(causes); kind++)
        causes[kind] = (struct counted_cause){losses->count[kind], texts[kind]};
    judge_causes(judge, (struct causes){"sample", "lost", causes, COUNT_OF(causes), MAX_LOST_PERCENT}, whole);

    static const char *const nouns[LOSS_KIND_COUNT] = {[LOST_TASK_RECORDS] = "record",
                                                       [LOST_THROTTLED] = "pause",
                                                       [LOST_CPU_ONLINE] = "moment",
                                                       [LOST_OTHER] = "record"};
    for (size_t kind = LOSS_KINDS_OF_SAMPLES; kind < LOSS_KIND_COUNT; kind++)
        if (losses->count[kind])
            say(judge, kind != LOST_CPU_ONLINE,
                xasprintf("%s %s%s %s", format_count(losses->count[kind]).text, nouns[kind],
                          plural(losses->count[kind]), texts[kind]));
    for (size_t kind = 0; kind < LOSS_KIND_COUNT; kind++)
        free(texts[kind]);
}

static void judge_stacks(struct judge *judge, const struct tally *tally)
{
    cause_list cuts = endings_of_cut_stacks(judge->profile, tally);
    judge_causes(judge, (struct causes){"stack", "cut", cuts.items, cuts.count, MAX_CUT_PERCENT},
                 tally->all.samples);
    VEC_EACH (cut, &cuts)
        free(cut->text);
    VEC_FREE(&cuts);
    for (enum stack_ending ending = 0; ending < ENDING_COUNT; ending++) {
        const char *doubt = ending_doubt(judge->profile, tally->event, ending);
        if (!doubt || !tally->endings[ending])
            continue;
        judge->is_minor = !exceeds(tally->endings[ending], tally->all.samples, MINOR_PERCENT);
        say(judge, false,
            xasprintf("%s of the stacks %s", format_share(tally->endings[ending], tally->all.samples).text,
                      doubt));
    }
}

static void judge_libraries(struct judge *judge, const struct tally *tally)
{
    size_t minor = 0;
    VEC_EACH (row, &tally->libraries) {
        const struct profile_library *library = &judge->profile->libraries.items[row->id];
        const char *problem = library->problem;
        bool matters = exceeds(row->total.samples, tally->all.samples, MAX_UNREADABLE_PERCENT);
        // The kernel unwinds itself, so hiding its names changes no other figure.
        if (!*problem || (!matters && ++minor > MINOR_FILES_LISTED))
            continue;
        judge->is_minor = true; // the note on unnamed code says it too
        say(judge, matters && library->kind != CODE_KERNEL,
            xasprintf("%s (on the stack in %s of the samples)", problem,
                      format_share(row->total.samples, tally->all.samples).text));
    }
    if (minor <= MINOR_FILES_LISTED)
        return;
    judge->is_minor = true;
    say(judge, false,
        xasprintf("%s more file%s could not be read, each on at most %d%% of the stacks; --json lists "
                  "their unnamed code",
                  format_count(minor - MINOR_FILES_LISTED).text, plural(minor - MINOR_FILES_LISTED),
                  MAX_UNREADABLE_PERCENT));
}

static void judge_names(struct judge *judge, const struct tally *tally)
{
    if (!tally->unnamed)
        return;
    size_t files = 0;
    char *sentence = xasprintf("%s of the samples are in code without a name:",
                               format_share(tally->unnamed, tally->all.samples).text);
    const char *remedy = "";
    VEC_EACH (row, &tally->unnamed_libraries) {
        const struct profile_library *library = &judge->profile->libraries.items[row->id];
        if (!row->self.samples || ++files > UNNAMED_FILES_LISTED)
            continue;
        text_append(&sentence, "%s %s (%s)", files > 1 ? "," : "", library->base_name,
                    format_share(row->self.samples, tally->all.samples).text);
        remedy = files == 1 ? unnamed_cause_of(judge->profile, row->id).remedy : remedy;
    }
    if (files > UNNAMED_FILES_LISTED)
        text_append(&sentence, " and %zu more", files - UNNAMED_FILES_LISTED);
    text_append(&sentence, "; %s", remedy);
    judge->is_minor = !exceeds(tally->unnamed, tally->all.samples, MINOR_PERCENT);
    say_on_topic(judge, "unnamed code", false, sentence);
}

// Only a call out of inlined code tells which method it is in, so the rest counts as the outer method's own.
static void judge_inlining(struct judge *judge, const struct tally *tally)
{
    uint64_t compiled = 0, most = 0;
    const struct profile_function *example = NULL;
    for (size_t id = 0; id < tally->forms.count; id++) {
        const struct profile_function *function = &judge->profile->functions.items[id];
        uint64_t samples = tally->forms.items[id].rows[JAVA_JIT].self.samples;
        compiled += samples;
        if (function->inlined && samples > most) {
            most = samples;
            example = function;
        }
    }
    if (!compiled)
        return;
    char *sentence =
        xasprintf("%s of the samples are in JIT-compiled Java, where a method's self time includes "
                  "the callees that were inlined in it",
                  format_share(compiled, tally->all.samples).text);
    if (example && exceeds(most, tally->all.samples, MINOR_PERCENT))
        text_append(&sentence, ", as %s (%s) includes %s", example->name,
                    format_share(most, tally->all.samples).text, example->inlined);
    text_append(&sentence, "; ART inlines nothing in a debuggable app");
    judge->is_minor = !exceeds(compiled, tally->all.samples, MINOR_PERCENT);
    say_on_topic(judge, "inlined Java", false, sentence);
}

static void judge_precision(struct judge *judge, const struct tally *tally)
{
    double points = 100 * tally->margin;
    // A method trace's own notes say how exact it is.
    bool has_samples = judge->profile->origin.tool != TOOL_ART;
    if (tally->margin == 0 && (!has_samples || profile_lost_samples(judge->profile, tally->event) > 0))
        return;
    judge->is_minor = points <= FEW_SAMPLES_POINTS;
    if (tally->margin == 0)
        say(judge, false, xstrdup("every event was recorded, so there is no sampling error"));
    else if (has_samples && tally->all.samples < FEW_SAMPLES && points > FEW_SAMPLES_POINTS)
        say(judge, false,
            xasprintf("with only %s sample%s, a percentage may be off by %.0f points; %s",
                      format_count(tally->all.samples).text, plural(tally->all.samples), points,
                      advice_on_sampling(judge->profile,
                                         event_counts_bytes(&judge->profile->events.items[tally->event])
                                             ? REMEDY_FEW_ALLOCATIONS
                                             : REMEDY_FEW_SAMPLES)));
    else
        say(judge, false,
            xasprintf("sampling error: at most %.*f points on any percentage, with 95%% confidence",
                      points < 1 ? 2 : 1, points));
}

static void judge_unsampled(struct judge *judge, const struct tally *tally)
{
    const struct profile_event *event = &judge->profile->events.items[tally->event];
    uint64_t each = (tally->all.weight - tally->unsampled) / tally->all.samples;
    if (!exceeds(tally->unsampled, tally->all.weight, NOTED_UNSAMPLED_PERCENT))
        return;
    // Where the kernel may not be sampled its time is in the row, and a note of its own says so.
    bool problem = event->kernel && tally->unsampled / SLACK_SAMPLES > each &&
                   exceeds(tally->unsampled, tally->all.weight, MAX_UNSAMPLED_PERCENT);
    judge->verdict.problems_of_shares += problem;
    say(judge, problem,
        xasprintf(
            "%s of what the kernel counted is in no sample, and is the row " UNSAMPLED_NAME ": %sa thread "
            "that ends within one period is never sampled (raise -F, or use -a), and a timer skips turns "
            "if it is too fast or the machine is virtual and busy",
            format_share(tally->unsampled, tally->all.weight).text,
            event->kernel ? "" : "the kernel's own work is there, "));
}

// Beside the other events, waits are a problem only if they were asked for: every idle thread has long ones.
static void judge_undecided(struct judge *judge, const struct tally *tally)
{
    static const struct {
        const char *cause;
        unsigned max_percent;
    } kinds[UNDECIDED_KIND_COUNT] = {
        [UNDECIDED_CUT] = {"in stacks that are cut, or have no callers", MAX_CUT_PERCENT},
        [UNDECIDED_UNNAMED] = {"under generated code that has no name", MAX_CUT_PERCENT},
        // The losses have a limit of their own.
        [UNDECIDED_LOST] = {"in samples that were lost", UINT_MAX},
        [UNDECIDED_UNSAMPLED] = {"in no sample, as a short thread's is", MAX_UNSAMPLED_PERCENT},
        // What was kept is right as the time in user code.
        [UNDECIDED_KERNEL] = {"in the kernel", UINT_MAX},
    };
    const struct profile_event *event = &judge->profile->events.items[tally->event];
    double noise = 2 * tally->margin * (double)tally->all.weight;
    for (size_t kind = 0; kind < UNDECIDED_KIND_COUNT; kind++) {
        uint64_t weight = event->undecided[kind];
        if (!exceeds(weight, tally->all.weight, 1))
            continue;
        bool problem = exceeds(weight, tally->all.weight, kinds[kind].max_percent) &&
                       (double)weight > noise && (!event->off_cpu || judge->tally_count == 1);
        say(judge, problem,
            xasprintf("the filter kept %s, and could not decide on %s more, which is %s",
                      format_weight(event, tally->all.weight).text, format_weight(event, weight).text,
                      kinds[kind].cause));
    }
}

// One thread's clock stands still while it sleeps, and so drifts. The whole system's does not.
static void judge_rate(struct judge *judge, const struct profile_event *event)
{
    if (judge->profile->origin.is_system_wide && event_counts_time(event) && !event_has_waits(event) &&
        event_period_ns(event) % ROUND_PERIOD_NS == 0)
        say(judge, false,
            xstrdup(
                "samples of the whole system at this round rate can be in step with a program's timer, which "
                "makes its time far too large or too small; the default rate is not"));
}

static bool is_secondary(const struct profile *profile, uint32_t id, size_t tally_count)
{
    const struct profile_event *event = &profile->events.items[id];
    return event->off_cpu || (id && event->is_view && tally_count > 1);
}

static void judge_event(struct judge *judge, const struct tally *tally, bool any_samples)
{
    const struct profile *profile = judge->profile;
    judge->subject = EVENT_BIT(tally->event);
    judge->is_secondary = is_secondary(profile, tally->event, judge->tally_count);
    if (tally->all.samples) {
        judge_stacks(judge, tally);
        judge_libraries(judge, tally);
        judge_inlining(judge, tally);
        judge_names(judge, tally);
        judge_unsampled(judge, tally);
        judge_undecided(judge, tally);
        judge_rate(judge, &profile->events.items[tally->event]);
        if (judge->with_precision && !judge->is_secondary)
            judge_precision(judge, tally);
    } else if (judge->is_secondary) {
        return;
    } else if (*profile->selection) {
        say(judge, !any_samples, xasprintf("there are no samples %s", profile->selection));
    } else if (event_counts_bytes(&profile->events.items[tally->event])) {
        say(judge, false, xstrdup("none of the sampled allocations counts for it"));
    } else if (profile->origin.tool == TOOL_PERFETTO &&
               !(profile->timeline.sources & SOURCE_BIT(SOURCE_STACKS))) {
        say(judge, !any_samples,
            xstrdup("the trace has no samples, slices, frames or kernel events that perfctl reads"));
    } else {
        say(judge, !any_samples,
            xasprintf("there are no samples: a target that is idle or blocked gives none, nor does an event "
                      "that never happens; if it ran only briefly, %s",
                      advice_on_sampling(profile, REMEDY_SAMPLE_MORE)));
    }
    if (!profile->events.items[tally->event].kernel && !profile->events.items[tally->event].off_cpu)
        say(judge, false,
            xasprintf("the kernel was not sampled, so system calls and faults are %s",
                      tally->unsampled ? "in no function" : "left out"));
}

static void judge_session(struct judge *judge)
{
    const struct profile_origin *origin = &judge->profile->origin;
    const char *cause = *origin->message ? origin->message : origin->reason;
    if (*origin->state && strcmp(origin->state, "done") != 0)
        say(judge, true,
            xasprintf("the session %s, so the recording stops early%s%s",
                      strcmp(origin->state, "failed") == 0 ? "failed" : "was interrupted", *cause ? ": " : "",
                      cause));
    else if (strcmp(origin->reason, REASON_SIZE_LIMIT) == 0)
        say(judge, false, xstrdup("the session ended at its size limit; raise --max-size to record more"));
}

// Only a note, since they may be of a process that the filter left out.
static void judge_slices(struct judge *judge)
{
    uint64_t count = judge->profile->timeline.slices_too_deep;
    if (count)
        say(judge, false,
            xasprintf("%s slice%s left out for lying inside %d others; look for a slice that is begun and "
                      "never ended",
                      format_count(count).text, count == 1 ? " was" : "s were", TIMELINE_MAX_SLICE_DEPTH));
}

static struct verdict reach(const struct profile *profile, const tally_list *tallies, bool with_precision)
{
    struct judge judge = {
        .profile = profile, .with_precision = with_precision, .tally_count = tallies->count};
    // What the other sources recorded is worth having without any.
    bool any_samples =
        timeline_has_more_than(&profile->timeline, SOURCE_BIT(SOURCE_STACKS) | SOURCE_BIT(SOURCE_CPUFREQ));
    VEC_EACH (tally, tallies) {
        judge.verdict.events |= EVENT_BIT(tally->event);
        any_samples |= tally->all.samples > 0;
    }

    judge_session(&judge);
    VEC_EACH (note, &profile->notes)
        say(&judge, note->problem, xstrdup(note->text));
    VEC_EACH (losses, &profile->losses)
        if (losses->events & judge.verdict.events)
            judge_losses(&judge, losses);
    gap_sums_describe(profile, &judge.verdict.problems);
    judge_slices(&judge);
    for (size_t i = 0; profile_has_stacks(profile) && i < tallies->count; i++)
        judge_event(&judge, &tallies->items[i], any_samples);
    return judge.verdict;
}

struct verdict verdict_reach(const struct profile *profile, const tally_list *tallies)
{
    return reach(profile, tallies, true);
}

struct verdict verdict_list_doubts(const struct profile *profile, const tally_list *tallies)
{
    return reach(profile, tallies, false);
}

const char *verdict_topic_of(const struct verdict *verdict, const char *sentence)
{
    VEC_EACH (topic, &verdict->topics)
        if (topic->sentence == sentence)
            return topic->name;
    return sentence;
}

void verdict_print(const struct verdict *verdict, FILE *out)
{
    fprintf(out, "Verdict: %s\n", verdict->problems.count ? "NOT TRUSTED" : "trusted");
    for (size_t i = 0; i < verdict->problems.count; i++)
        layout_paragraph(out, "  problem: ", verdict->problems.items[i]);
    for (size_t i = 0; i < verdict->notes.count; i++)
        layout_paragraph(out, "  note: ", verdict->notes.items[i]);
}

void verdict_print_briefly(const struct verdict *verdict, char *const *said, size_t count, FILE *out)
{
    verdict_print(&(struct verdict){.problems = verdict->problems}, out);
    size_t shown = 0, more = 0;
    VEC_EACH (note, &verdict->notes) {
        bool was_said = false;
        for (size_t i = 0; i < count; i++)
            was_said |= strcmp(said[i], *note) == 0;
        if (!was_said && !map_get(&verdict->minor_notes, (uintptr_t)*note) && shown++ < NOTES_IN_BRIEF)
            layout_paragraph(out, "  note: ", *note);
        else
            more += !was_said;
    }
    if (more)
        fprintf(out, "  (%zu more note%s in 'perfctl report')\n", more, plural(more));
}

json_t *verdict_json(const struct verdict *verdict, const struct profile *profile)
{
    json_t *by_cause = json_object();
    for (size_t kind = 0; kind < LOSS_KIND_COUNT; kind++) {
        uint64_t count = 0;
        VEC_EACH (losses, &profile->losses)
            count += losses->events & verdict->events ? losses->count[kind] : 0;
        json_object_set_new(by_cause, loss_reasons[kind].name, json_integer(count));
    }
    return json_pack("{s:b,s:o,s:o,s:o,s:o}", "trusted", verdict->problems.count == 0, "problems",
                     json_texts(&verdict->problems), "notes", json_texts(&verdict->notes), "losses", by_cause,
                     "gaps", gap_sums_json(profile));
}

void verdict_free(struct verdict *verdict)
{
    string_list_free(&verdict->problems);
    string_list_free(&verdict->notes);
    VEC_EACH (topic, &verdict->topics)
        free(topic->name);
    VEC_FREE(&verdict->topics);
    map_free(&verdict->minor_notes);
}
