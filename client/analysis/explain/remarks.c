// What surrounds the findings: what was looked at, and what the recording could not tell.
#include "client/analysis/explain/steps.h"
#include "client/analysis/explain/words.h"
#include "client/analysis/startup_terms.h"
#include "client/model/advice.h"
#include "client/model/frame_terms.h"
#include "client/model/lookup.h"
#include "client/model/memory_kills.h"
#include "client/model/render_loops.h"
#include "client/model/task_terms.h"
#include "client/text/layout.h"
#include "common/base/text.h"

enum {
    GROUPS_LISTED = 3,
    STARTUPS_LISTED = 5,
    KILLS_LISTED = 3,
};

// ---- Headlines ----

static void headline_startup(struct explanation *explanation, const struct startup *startup)
{
    VEC_PUSH(&explanation->headlines, startup_describe(startup, &explanation->profile->timeline));
    if (startup->phase_count < 2)
        return;
    char *text = NULL;
    for (size_t i = 0; i < startup->phase_count; i++)
        text_append(&text, "%s%s %s", i ? ", " : "Phases: ", startup->phases[i].name,
                    format_duration(startup->phases[i].end_ns - startup->phases[i].start_ns).text);
    VEC_PUSH(&explanation->headlines, text);
}

// The one that the recording is about, and then the others in their order.
static void headline_startups(struct explanation *explanation)
{
    const struct startup_set *set = &explanation->startups;
    size_t listed = 1;
    headline_startup(explanation, set->main);
    VEC_EACH (startup, &set->list)
        if (startup != set->main && listed++ < STARTUPS_LISTED)
            headline_startup(explanation, startup);
    if (listed > STARTUPS_LISTED)
        VEC_PUSH(&explanation->headlines,
                 xasprintf("%zu more start-up%s; 'report --section startup' lists them",
                           listed - STARTUPS_LISTED, plural(listed - STARTUPS_LISTED)));
}

static size_t count_missed(const struct frame_group *group)
{
    return group->kind == FRAME_TIMELINE ? group->app_missed : group->over_budget;
}

static int compare_lateness(const void *left, const void *right)
{
    const struct frame_group *a = *(const struct frame_group *const *)left;
    const struct frame_group *b = *(const struct frame_group *const *)right;
    return count_missed(a) != count_missed(b) ? COMPARE(count_missed(b), count_missed(a)) : COMPARE(a, b);
}

// The group that the recording is about, and then those with the most late frames.
static void headline_frames(struct explanation *explanation)
{
    const struct frame_set *frames = explanation->frames;
    VEC(const struct frame_group *) groups = {0};
    VEC_EACH (group, &frames->groups)
        VEC_PUSH(&groups, group);
    if (groups.count > 1)
        qsort(groups.items + 1, groups.count - 1, sizeof *groups.items, compare_lateness);
    for (size_t i = 0; i < MIN(groups.count, GROUPS_LISTED); i++)
        VEC_PUSH(&explanation->headlines,
                 frame_group_headline(frames, groups.items[i], &explanation->profile->timeline));
    if (groups.count > GROUPS_LISTED)
        VEC_PUSH(&explanation->headlines,
                 xasprintf("%zu more group%s of frames; -p chooses a process", groups.count - GROUPS_LISTED,
                           plural(groups.count - GROUPS_LISTED)));
    VEC_FREE(&groups);
}

static void headline_count(struct explanation *explanation, enum span_kind kind, bool apart_from_others)
{
    const struct span_count *count = &explanation->counts[kind];
    char *all = words_span_count(kind, count->all);
    char *text = xasprintf("%s of %s over %s%s", format_count(count->slow).text, all,
                           format_duration(count->threshold_ns).text,
                           apart_from_others ? ", apart from the above" : "");
    // The longest may be one of those.
    if (count->idle)
        text_append(&text, " (and %s idle)", format_count(count->idle).text);
    else
        text_append(&text, " (longest %s)", format_duration(count->longest_ns).text);
    VEC_PUSH(&explanation->headlines, text);
    free(all);
}

// With nothing that marks the work, samples can still say where the CPU time went.
static void headline_busiest(struct explanation *explanation)
{
    const struct profile *profile = explanation->profile;
    const struct timeline *timeline = &profile->timeline;
    uint64_t *samples = xcalloc(profile->functions.count + 1, sizeof *samples), all = 0;
    uint32_t busiest = 0;
    for (uint32_t task = 0; task < timeline->tasks.count; task++) {
        if (!explanation->is_examined[task])
            continue;
        const moment_list *running = &sampled_task(&explanation->splitter->sampled, task)->running;
        VEC_EACH (moment, running) {
            uint32_t function = moment->stack->function;
            uint64_t weight = moment->ran_ns ? overlap_ns(moment->time_ns - moment->ran_ns, moment->time_ns,
                                                          timeline->from_ns, timeline->to_ns)
                                             : timeline_selects(timeline, moment->time_ns);
            if (function == NOBODY || moment->may_wait)
                continue;
            all += weight;
            samples[function] += weight;
            busiest = samples[function] > samples[busiest] ? function : busiest;
        }
    }
    char *whole = profile->origin.tool == TOOL_ART
                      ? xstrdup(format_duration(all).text)
                      : xasprintf("%s sample%s", format_count(all).text, plural(all));
    if (all)
        VEC_PUSH(&explanation->headlines,
                 xasprintf("The busiest function, with the system code that it calls, is %s (%s of %s)",
                           profile->functions.items[busiest].name, format_share(samples[busiest], all).text,
                           whole));
    free(whole);
    free(samples);
}

// What was asked for by name is explained even if it is quick, which must not pass for a fault.
static void headline_quick_spans(struct explanation *explanation)
{
    size_t quick = 0, all = explanation->spans.count;
    VEC_EACH (span, &explanation->spans)
        quick += !span->slow;
    if (quick == all && all)
        VEC_PUSH(&explanation->headlines,
                 all == 1 ? xstrdup("It is not slow. This is where its time went.")
                          : xasprintf("None is slow. This is where the time of the %zu longest went.", all));
    else if (quick)
        VEC_PUSH(&explanation->headlines,
                 xasprintf("The findings also cover %zu of the longest that %s not slow.", quick,
                           quick == 1 ? "is" : "are"));
}

static void headline_app(struct explanation *explanation)
{
    const struct task *task = &explanation->profile->timeline.tasks.items[explanation->app->task];
    char *label = process_label(process_short_name(task->process_name), task->pid);
    VEC_PUSH(&explanation->headlines, xasprintf("About %s, since %s; --app, --process or -p chooses another",
                                                label, app_reason_words(explanation->app->reason)));
    free(label);
}

// Slowness is not all that a recording can show.
static void headline_memory(struct explanation *explanation)
{
    const struct profile *profile = explanation->profile;
    VEC_EACH (event, &profile->events) {
        uint64_t bytes = 0;
        for (size_t row = 0; event_counts_bytes(event) && row < profile->samples.count; row++) {
            struct sample sample = samples_get(&profile->samples, row);
            if (&profile->events.items[sample.event] == event &&
                timeline_selects_task(&profile->timeline, sample.thread, sample.time_ns))
                bytes += sample.weight;
        }
        if (bytes)
            VEC_PUSH(&explanation->headlines, xasprintf("%s of the heap was %s; 'report -e %s' says by what",
                                                        format_size(bytes).text, event->name, event->name));
    }
}

static void headline_kills(struct explanation *explanation)
{
    memory_kill_list kills = memory_kills_selected(explanation->profile);
    size_t count = 0;
    VEC_EACH (kill, &kills)
        if ((!explanation->app || explanation->is_examined[kill->task]) && count++ < KILLS_LISTED)
            VEC_PUSH(&explanation->headlines, memory_kill_describe(explanation->profile, kill));
    size_t others = kills.count - MIN(count, KILLS_LISTED);
    if (others)
        VEC_PUSH(&explanation->headlines,
                 xasprintf("%zu other process%s killed to free memory; see 'report --section kills'", others,
                           others == 1 ? " was" : "es were"));
    VEC_FREE(&kills);
}

static void write_headlines(struct explanation *explanation, const struct explain_options *options)
{
    const struct span_count *counts = explanation->counts;
    if (counts[SPAN_STARTUP].all)
        headline_startups(explanation);
    if (counts[SPAN_FRAME].all)
        headline_frames(explanation);
    bool has_own_headline = !explanation->app || explanation->app->frames || explanation->startups.main;
    // Each leaves out the time of those before it.
    static const enum span_kind kinds[] = {SPAN_MESSAGE, SPAN_SLICE, SPAN_CALL, SPAN_BUSY};
    for (size_t i = 0; i < COUNT_OF(kinds) && explanation_has_marked_work(explanation); i++) {
        enum span_kind kind = kinds[i];
        bool first = !explanation->headlines.count || !has_own_headline;
        if (counts[kind].all && (counts[kind].slow || first || options->kinds)) {
            headline_count(explanation, kind, !first && !options->kinds);
            has_own_headline = true;
        }
    }
    if (options->kinds)
        headline_quick_spans(explanation);
    if (explanation->headlines.count || options->kinds)
        return;
    VEC_PUSH(&explanation->headlines,
             xstrdup("No frames, looper messages, slices or binder calls were recorded"));
    if (counts[SPAN_BUSY].all)
        headline_count(explanation, SPAN_BUSY, false);
    headline_busiest(explanation);
}

// ---- What the recording lacks, and what would record it ----

static source_set explanation_sources(const struct explanation *explanation)
{
    bool has_cpu_time = explanation->splitter->sampled.running_event != NOBODY;
    return explanation->profile->timeline.sources | (has_cpu_time ? SOURCE_BIT(SOURCE_STACKS) : 0);
}

static const char *const source_uses[SOURCE_COUNT] = {
    [SOURCE_STACKS] = "the functions that ran",
    [SOURCE_OFFCPU] = "where threads waited",
    [SOURCE_LOOPER] = "messages",
    [SOURCE_BINDER] = "calls to other processes",
    [SOURCE_CPUFREQ] = "CPU speeds",
    [SOURCE_MARKERS] = "frames and start-up",
    [SOURCE_SCHEDULER] = "wakers and rivals for a CPU",
};

// Those that would have told something. A device that is known to be no Android has no binder.
static source_set find_missing(const struct explanation *explanation)
{
    const struct profile_origin *origin = &explanation->profile->origin;
    source_set missing = 0, recorded = explanation_sources(explanation);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        missing |= source_uses[source] ? SOURCE_BIT(source) & ~recorded : 0;
    if (*origin->kernel && !*origin->build_fingerprint && origin->tool != TOOL_SIMPLEPERF)
        missing &= ~SOURCE_BIT(SOURCE_BINDER);
    // simpleperf's waits have the looper's turns, if any thread had one.
    if (origin->tool == TOOL_SIMPLEPERF && recorded & SOURCE_BIT(SOURCE_OFFCPU))
        missing &= ~SOURCE_BIT(SOURCE_LOOPER);
    return missing;
}

// Takes over the list, which is NULL if it is empty.
static void note_list_of(struct explanation *explanation, const char *before, char *list, const char *after)
{
    if (list)
        VEC_PUSH(&explanation->notes, xasprintf("%s: %s.%s", before, list, after));
    free(list);
}

static void note_what_another_tool_lacks(struct explanation *explanation, source_set missing)
{
    char *possible = NULL, *impossible = NULL;
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        const char *means = advice_means(explanation->profile, source);
        const char *refusal = explanation->profile->origin.left_out[source];
        if (missing & SOURCE_BIT(source) && refusal)
            text_append(&possible, "%s%s (%s)", possible ? ", " : "", source_uses[source], refusal);
        else if (missing & SOURCE_BIT(source) && means)
            text_append(&possible, "%s%s (from %s)", possible ? ", " : "", source_uses[source], means);
        else if (missing & SOURCE_BIT(source))
            text_append(&impossible, "%s%s", impossible ? ", " : "", source_uses[source]);
    }
    char *never = xasprintf("Not to be had from %s", advice_kind_of_recording(explanation->profile));
    note_list_of(explanation, "Not recorded", possible, "");
    note_list_of(explanation, never, impossible, "");
    free(never);
}

static void note_missing_sources(struct explanation *explanation)
{
    const struct profile *profile = explanation->profile;
    source_set missing = find_missing(explanation);
    if (profile->origin.tool != TOOL_PERFD) {
        note_what_another_tool_lacks(explanation, missing);
        return;
    }
    char *unasked = NULL;
    struct map told = {0};
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        const char *refusal = profile->origin.left_out[source];
        if (refusal && !map_get(&told, (uintptr_t)refusal)) {
            map_put(&told, (uintptr_t)refusal, true);
            VEC_PUSH(&explanation->notes, xasprintf("%s.", refusal));
        } else if (!refusal && missing & sources_in_all() & SOURCE_BIT(source)) {
            text_append(&unasked, "%s%s (%s)", unasked ? ", " : "", source_name(source), source_uses[source]);
        }
    }
    map_free(&told);
    note_list_of(explanation, "Not recorded", unasked,
                 " Next time use 'record --sources all', which takes all that the device allows.");
    if (!(missing & SOURCE_BIT(SOURCE_OFFCPU)) && missing & SOURCE_BIT(SOURCE_SCHEDULER) &&
        !profile->origin.left_out[SOURCE_SCHEDULER])
        VEC_PUSH(&explanation->notes,
                 xstrdup("The scheduler's events were not recorded, so wakers and rivals for a CPU "
                         "are unknown. They come with offcpu where perfd may use tracefs."));
}

// ---- Notes ----

static void note_left_out(struct explanation *explanation)
{
    for (enum span_kind kind = 0; kind < SPAN_KIND_COUNT; kind++) {
        const struct span_count *count = &explanation->counts[kind];
        if (count->explained >= count->slow)
            continue;
        char *slow = words_span_count(kind, count->slow);
        VEC_PUSH(
            &explanation->notes,
            xasprintf("Waits are followed in the worst %s of the %s; --from, --to and -t reach the rest.",
                      format_count(count->explained).text, slow));
        free(slow);
    }
    char *loops = render_loops_describe(&explanation->render_loops, &explanation->profile->timeline);
    if (loops)
        VEC_PUSH(&explanation->notes, loops);
    if (explanation->messages_in_step)
        VEC_PUSH(&explanation->notes,
                 xasprintf("Not counted as slow: %s message%s that kept the pace of a game's frames.",
                           format_count(explanation->messages_in_step).text,
                           plural(explanation->messages_in_step)));
    if (explanation->idle_spans)
        VEC_PUSH(
            &explanation->notes,
            xasprintf("Not counted as slow: %s slice%s or call%s in which a background thread only waited "
                      "for something to do.",
                      format_count(explanation->idle_spans).text, plural(explanation->idle_spans),
                      plural(explanation->idle_spans)));
    size_t elsewhere = explanation->slow_elsewhere;
    if (elsewhere)
        VEC_PUSH(&explanation->notes, xasprintf("%s slow message%s on other threads than the main one, or in "
                                                "processes that drew nothing: see --messages.",
                                                format_count(elsewhere).text, plural(elsewhere)));
}

static void note_frames_without_slices(struct explanation *explanation)
{
    size_t count = 0, unknown = 0;
    VEC_EACH (frame, &explanation->frames->list) {
        if (!explanation->is_examined[frame->task])
            continue;
        count += frame->slow && !frame_has_work(frame) && !frame->thread_unknown;
        unknown += frame->slow && frame->thread_unknown;
    }
    if (unknown)
        VEC_PUSH(&explanation->notes,
                 xasprintf("Not explained: %s late frame%s that no slice ties to a thread.",
                           format_count(unknown).text, plural(unknown)));
    if (count)
        VEC_PUSH(&explanation->notes,
                 xasprintf("Split along the main thread alone, though the render thread or the GPU may be at "
                           "fault: %s late frame%s with no doFrame or DrawFrames slice, which need atrace's "
                           "categories view and gfx.",
                           format_count(count).text, plural(count)));
}

static void note_losses(struct explanation *explanation)
{
    const struct profile *profile = explanation->profile;
    size_t gaps = 0;
    VEC_EACH (gap, &profile->timeline.gaps)
        gaps += gap->sources != SOURCE_BIT(SOURCE_HEAP) &&
                timeline_touches(&profile->timeline, gap->start_ns, gap->end_ns);
    if (gaps)
        VEC_PUSH(&explanation->notes, xasprintf("Events were lost %s time%s, so slow spans may be missing.",
                                                format_count(gaps).text, plural(gaps)));
    uint64_t lost = 0;
    event_set of_heaps = 0;
    VEC_EACH (event, &profile->events)
        of_heaps |= event_counts_bytes(event) ? EVENT_BIT(event - profile->events.items) : 0;
    VEC_EACH (losses, &profile->losses)
        lost += losses->events & ~of_heaps ? profile_losses_samples(losses) : 0;
    if (lost)
        VEC_PUSH(&explanation->notes, xasprintf("%s sample%s lost, so some time has no function.",
                                                format_count(lost).text, lost == 1 ? " was" : "s were"));
    VEC_EACH (note, &profile->notes)
        if (note->problem)
            VEC_PUSH(&explanation->notes, xstrdup(note->text));
}

const char *remarks_all_clear(const struct explanation *explanation)
{
    source_set sources = explanation_sources(explanation);
    VEC_EACH (frame, &explanation->frames->list)
        if (explanation->is_examined[frame->task] &&
            (frame->cause || frame->present == FRAME_PRESENT(DROPPED)))
            return "No work on an app's threads was found to be the cause.";
    if (sources & SOURCE_BIT(SOURCE_LOOPER) && explanation->counts[SPAN_MESSAGE].all &&
        !explanation->slow_elsewhere && !explanation->render_loops.count &&
        !explanation->profile->timeline.gaps.count)
        return "Nothing is slow.";
    if (explanation_has_marked_work(explanation) ||
        (sources & SOURCE_BIT(SOURCE_OFFCPU) && explanation->counts[SPAN_BUSY].all))
        return "Nothing is slow in what was recorded.";
    return "This recording cannot tell whether anything was slow.";
}

void remarks_write(struct explanation *explanation, const struct explain_options *options)
{
    write_headlines(explanation, options);
    headline_memory(explanation);
    headline_kills(explanation);
    if (explanation->app) {
        headline_app(explanation);
        string_list *headlines = &explanation->headlines;
        char *last = headlines->items[headlines->count - 1];
        memmove(headlines->items + 1, headlines->items, (headlines->count - 1) * sizeof last);
        headlines->items[0] = last;
    }
    if (!options->kinds || options->kinds & SPAN_BIT(SPAN_FRAME)) {
        frame_set_add_notes(explanation->frames, explanation->profile, &explanation->notes);
        note_frames_without_slices(explanation);
    }
    if (!options->kinds || options->kinds & SPAN_BIT(SPAN_STARTUP))
        startup_set_add_notes(&explanation->startups, &explanation->notes);
    note_left_out(explanation);
    note_losses(explanation);
    note_missing_sources(explanation);
}
