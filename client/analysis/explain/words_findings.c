// A finding as a sentence: its largest cause, followed down to the last thread that it waited for.
#include "client/analysis/explain/sentence.h"
#include "client/analysis/explain/splitter.h"
#include "client/analysis/explain/words.h"
#include "client/text/layout.h"
#include "common/base/text.h"

enum {
    MOST_PERCENT = 75,
    PLACES_LISTED = 3,
    ROLES_LISTED = 2,
    // The sentence ends before a link with less of its waiter's time, and after this many. --finding has the
    // rest.
    LINK_PERCENT = 25,
    MOST_LINKS = 4,
    WORD_PERCENT = 5, // of a repeat
};

// The siblings of the kind that has the most time.
struct majority {
    const struct part *largest;
    uint64_t ns, all_ns;
    size_t count;
    bool has_one_section, has_one_activity;
    struct cpu_use cpu_use;
};

static void find_majorities(const struct split *split, uint32_t first, struct majority kinds[PART_KIND_COUNT])
{
    uint64_t all_ns = 0;
    SPLIT_EACH (part, split, first) {
        struct majority *kind = &kinds[part->cause.kind];
        kind->has_one_section =
            kind->largest ? kind->has_one_section && kind->largest->cause.section == part->cause.section
                          : *part->cause.section && !part->cause.function_is_own;
        kind->has_one_activity =
            kind->largest ? kind->has_one_activity && kind->largest->cause.activity == part->cause.activity
                          : part->cause.activity;
        kind->largest = kind->largest ? kind->largest : part;
        kind->ns += part->ns;
        kind->count++;
        cpu_use_add(&kind->cpu_use, &part->cpu_use);
        all_ns += part->ns;
    }
    for (size_t i = 0; i < PART_KIND_COUNT; i++)
        kinds[i].all_ns = all_ns;
}

static bool is_crowded_lock(const struct finding *finding, const struct part *part)
{
    return part && part->parent == NOBODY && finding->subject.kind == PART_LOCK &&
           (finding->threads.count > 1 || finding->holders.count > 1);
}

// Unless there is nothing else.
static void leave_out(struct majority kinds[PART_KIND_COUNT], enum part_kind kind)
{
    uint64_t ns = kinds[kind].ns;
    if (ns + kinds[PART_NOT_FOLLOWED].ns * (kind != PART_NOT_FOLLOWED) == kinds[kind].all_ns)
        return;
    for (size_t i = 0; i < PART_KIND_COUNT; i++)
        kinds[i].all_ns -= ns;
    kinds[kind].ns = 0;
}

// A lock changes hands during a wait, so the holder that was named may soon be a waiter too.
static struct majority find_majority(const struct finding *finding, const struct part *waiter)
{
    struct majority kinds[PART_KIND_COUNT] = {0}, *best = kinds;
    find_majorities(&finding->split, waiter ? waiter->first_child : finding->split.first, kinds);
    if (is_crowded_lock(finding, waiter))
        leave_out(kinds, PART_LOCK);
    leave_out(kinds, PART_NOT_FOLLOWED);
    for (size_t i = 0; i < PART_KIND_COUNT; i++)
        best = kinds[i].ns > best->ns ? &kinds[i] : best;
    return *best;
}

// Running or unknown time with no one place that has most of it.
static bool is_spread(const struct majority *majority)
{
    enum part_kind kind = majority->largest->cause.kind;
    return (kind == PART_RUNNING || kind == PART_UNKNOWN) &&
           percent(majority->largest->ns, majority->ns) < MOST_PERCENT;
}

// What a thread mostly did while `waiter` waited for it. Its `largest` is NULL if that is not worth saying.
static struct majority next_link(const struct finding *finding, const struct part *waiter, size_t links)
{
    if (waiter->cause.kind == PART_RUNNABLE || links == MOST_LINKS)
        return (struct majority){0};
    struct majority majority = find_majority(finding, waiter);
    return majority.largest && percent(majority.ns, majority.all_ns) >= LINK_PERCENT ? majority
                                                                                     : (struct majority){0};
}

const struct part *words_last_link(const struct finding *finding)
{
    const struct part *part = find_majority(finding, NULL).largest;
    for (size_t links = 1; part; links++) {
        const struct part *next = next_link(finding, part, links).largest;
        if (!next)
            break;
        part = next;
    }
    return part;
}

// ---- Who ----

// "main thread and 4 threads named pool-N".
static void say_shares(struct sentence *sentence, const thread_shares *shares, uint32_t beside)
{
    const uint32_t *roles = sentence->explanation->splitter->roles;
    struct {
        uint32_t task;
        size_t count;
    } listed[ROLES_LISTED] = {0};
    size_t others = 0;
    VEC_EACH (share, shares) {
        size_t place = 0;
        while (place < ROLES_LISTED && listed[place].count && roles[listed[place].task] != roles[share->task])
            place++;
        others += place == ROLES_LISTED;
        if (place < ROLES_LISTED && !listed[place].count++)
            listed[place].task = share->task;
    }
    for (size_t i = 0; i < ROLES_LISTED && listed[i].count; i++) {
        fputs(!i ? "" : others ? ", " : " and ", sentence->out);
        say_threads(sentence, listed[i].count, listed[i].task, i ? listed[0].task : beside);
    }
    if (others)
        fprintf(sentence->out, " and %zu other%s", others, plural(others));
}

// Threads that have the same name, in processes that have the same name.
struct rival {
    uint32_t task;
    size_t threads;
    uint64_t ns;
};

static struct rival find_rival(const struct sentence *sentence, const struct split *split,
                               const struct part *runnable, size_t *all_threads)
{
    VEC(struct rival) rivals = {0};
    struct key_table names = {0};
    struct rival best = {.task = NOBODY};
    SPLIT_EACH (part, split, runnable->first_child) {
        if (part->cause.kind != PART_BEHIND)
            continue;
        const struct task *task = &sentence->tasks[part->cause.task];
        const char *key[] = {task->name, task->process_name};
        uint32_t id = key_table_intern(&names, key, sizeof key);
        if (id >= rivals.count)
            VEC_PUSH(&rivals, ((struct rival){.task = part->cause.task}));
        struct rival *rival = &rivals.items[id];
        rival->threads++;
        rival->ns += part->ns;
        best = rival->ns > best.ns ? *rival : best;
        ++*all_threads;
    }
    key_table_free(&names);
    VEC_FREE(&rivals);
    return best;
}

static void say_rivals(struct sentence *sentence, const struct finding *finding, const struct part *runnable)
{
    struct majority majority = find_majority(finding, runnable);
    if (!majority.largest || majority.largest->cause.kind == PART_NOT_FOLLOWED)
        return;
    const struct cause *cause = &majority.largest->cause;
    size_t threads = 0;
    struct rival rival = find_rival(sentence, &finding->split, runnable, &threads);
    bool behind = cause->kind == PART_BEHIND;
    if (behind) {
        fputs(", behind ", sentence->out);
        say_threads(sentence, rival.threads, rival.task, runnable->cause.task);
    } else {
        fputs(cause->kind == PART_CPU_IDLE ? ", while that core was idle or waking up"
                                           : ", behind whom is unknown",
              sentence->out);
        say_doubt(sentence, cause);
    }
    unsigned share = percent(behind ? rival.ns : majority.ns, majority.all_ns);
    if (share < NEARLY_ALL_PERCENT)
        fprintf(sentence->out, " (%u%% of it)", share);
    if (share < NEARLY_ALL_PERCENT && behind && threads > rival.threads)
        fputs(" and others", sentence->out);
}

// ---- The chain of waits ----

static void say_spread(struct sentence *sentence, const struct finding *finding,
                       const struct majority *majority)
{
    const struct split *split = &finding->split;
    const struct cause *cause = &majority->largest->cause;
    say_verb(sentence, cause);
    if (majority->has_one_activity)
        say_name(sentence, " in ", activity_words(cause->activity), "");
    else if (majority->has_one_section)
        say_name(sentence, " in '", cause->section, "'");
    if (finding->common_caller) {
        say_name(sentence, " under ", finding->common_caller, "");
        fprintf(sentence->out, " (%u%% of the %s)", finding->common_caller_percent,
                sentence->explanation->profile->origin.tool == TOOL_ART ? "time" : "samples");
    }
    say_cpu_use(sentence, &majority->cpu_use, majority->ns);
    size_t listed = 0;
    SPLIT_EACH (part, split, (uint32_t)(majority->largest - split->parts.items)) {
        if (part->cause.kind != cause->kind || listed == PLACES_LISTED || !*cause_place(&part->cause))
            continue;
        fprintf(sentence->out, "%s%u%%", listed++ ? ", " : ": ", percent(part->ns, majority->ns));
        struct part place = *part;
        place.cause.activity = majority->has_one_activity ? ACTIVITY_NONE : part->cause.activity;
        say_inner_place(sentence, " in ", &place);
    }
    if (listed && majority->count > listed)
        fprintf(sentence->out, ", the rest in %zu other place%s", majority->count - listed,
                plural(majority->count - listed));
    say_doubt(sentence, cause);
}

static void say_subject(struct sentence *sentence, const struct finding *finding, const struct cause *cause,
                        const struct part *waiter)
{
    if (!waiter && finding->threads.count)
        say_shares(sentence, &finding->threads, NOBODY);
    else if (waiter && cause_is_call(&waiter->cause))
        fputs(waiter->parent == NOBODY ? "the server" : "that server", sentence->out);
    else if (is_crowded_lock(finding, waiter) && finding->holders.count > 1)
        fputs("the holder", sentence->out);
    else if (cause->task != NOBODY)
        // The name that the link before gave, since any thread of a pool may stand for the others.
        say_thread(sentence, waiter && waiter->cause.peer != NOBODY ? waiter->cause.peer : cause->task,
                   waiter ? waiter->cause.task : NOBODY);
    fputs(waiter ? " was " : " ", sentence->out);
}

static void say_link(struct sentence *sentence, const struct finding *finding,
                     const struct majority *majority, const struct part *waiter)
{
    const struct part *part = majority->largest;
    const struct cause *cause = &part->cause;
    unsigned share = percent(is_spread(majority) ? majority->ns : part->ns, majority->all_ns);
    fputs(waiter ? "; " : "", sentence->out);
    if (waiter && share < NEARLY_ALL_PERCENT)
        fprintf(sentence->out, "for %u%% of that time, ", share);
    if (cause->task != NOBODY || cause->kind == PART_UNKNOWN)
        say_subject(sentence, finding, cause, waiter);

    bool is_crowded = is_crowded_lock(finding, part) && finding->holders.count;
    // A thread can lose its CPU anywhere, so a place is named only if it has most of the wait.
    bool is_anywhere = cause->kind == PART_RUNNABLE && !waiter && share < MOST_PERCENT;
    if (is_spread(majority))
        say_spread(sentence, finding, majority);
    else if (is_anywhere)
        say_verb(sentence, cause);
    else
        say_predicate(sentence, part, !is_crowded);
    if (is_crowded) {
        fputs(cause->owner_named ? ", held by " : ", last held by ", sentence->out);
        say_shares(sentence, &finding->holders, cause->task);
    }
    if (!waiter && !is_anywhere && share < NEARLY_ALL_PERCENT)
        fprintf(sentence->out, " (%u%% of it, the rest in %zu other %s%s)", share, majority->count - 1,
                cause->kind == PART_BINDER ? "method" : "place", plural(majority->count - 1));
    if (cause->kind == PART_RUNNABLE)
        say_rivals(sentence, finding, part);
}

static void say_links_after(struct sentence *sentence, const struct finding *finding,
                            const struct part *waiter)
{
    struct majority link;
    for (size_t links = 1; (link = next_link(finding, waiter, links)).largest; waiter = link.largest, links++)
        say_link(sentence, finding, &link, waiter);
}

// ---- Sums of small costs ----

static void say_what_repeats(struct sentence *sentence, const struct finding *finding)
{
    const struct cause *subject = &finding->subject;
    if (subject->activity == ACTIVITY_GARBAGE_COLLECTION) {
        fputs("garbage collection, mostly on ", sentence->out);
        say_thread(sentence, finding_largest_part(finding)->cause.task, NOBODY);
        return;
    }
    say_shares(sentence, &finding->threads, NOBODY);
    bool is_under = finding->common_caller == subject->function;
    if (subject->activity || *cause_place(subject))
        say_place(sentence, is_under ? " under " : " in ", &(struct part){*subject, .call = ""});
    else if (subject->kind == PART_RUNNING)
        fputs(sentence->tasks[subject->task].slices.count ? " outside any slice" : " at work", sentence->out);
    else
        fputs(subject->kind == PART_BINDER ? " calling other processes" : " in short waits", sentence->out);
    if (finding->common_caller && !is_under)
        say_name(sentence, ", called from ", finding->common_caller, "");
    if (finding->other_places)
        fprintf(sentence->out, " and %zu other place%s", finding->other_places,
                plural(finding->other_places));
}

static void say_repeats(struct sentence *sentence, const struct finding *finding)
{
    say_what_repeats(sentence, finding);
    if (finding->count > 1)
        fprintf(sentence->out, ", %s each time", format_duration(finding->ns / finding->count).text);
    if (finding->frames > 1 && finding->frames == finding->all_frames)
        fputs(", in every frame", sentence->out);
    else if (finding->frames > 1)
        fprintf(sentence->out, ", in %s of %s frames", format_count(finding->frames).text,
                format_count(finding->all_frames).text);

    struct majority kinds[PART_KIND_COUNT] = {0};
    find_majorities(&finding->split, finding->split.first, kinds);
    const struct part *first = NULL;
    for (size_t listed = 0; listed < PLACES_LISTED; listed++) {
        struct majority *most = kinds;
        for (size_t i = 0; i < PART_KIND_COUNT; i++)
            most = kinds[i].ns > most->ns ? &kinds[i] : most;
        unsigned share = percent(most->ns, finding->ns);
        if (!most->largest || share < WORD_PERCENT)
            break;
        const struct part *part = most->largest;
        fputs(listed ? ", " : ": ", sentence->out);
        if (share < 100)
            fprintf(sentence->out, "%u%% ", share);
        say_verb(sentence, &part->cause);
        if (most->count > 1 && percent(part->ns, most->ns) < MOST_PERCENT && part->cause.kind == PART_BINDER)
            fputs(" and others", sentence->out);
        say_name(sentence, " (", part->call, ")");
        if (part->cause.kind == PART_RUNNING && !listed && cpu_use_main_class(&most->cpu_use))
            say_cpu_use(sentence, &most->cpu_use, most->ns);
        if (!listed || part->cause.missing != first->cause.missing)
            say_doubt(sentence, &part->cause);
        first = listed ? first : part;
        most->ns = 0;
    }
}

static void say_thread_churn(struct sentence *sentence, const struct finding *finding)
{
    const struct cause *place = &finding->subject;
    uint64_t lives_ns = 0;
    VEC_EACH (thread, &finding->threads)
        lives_ns += sentence->tasks[thread->task].died_ns - sentence->tasks[thread->task].born_ns;
    if (place->task != NOBODY)
        say_thread(sentence, place->task, NOBODY);
    else
        say_process(sentence, sentence->tasks[finding->threads.items->task].pid,
                    finding->threads.items->task);
    fputs(" starts a new thread for each task", sentence->out);
    say_name(sentence, " in '", place->section, "'");
    fputs(": ", sentence->out);
    say_threads(sentence, finding->count, finding->threads.items->task, finding->threads.items->task);
    fprintf(sentence->out, " lived for %s each", format_duration(lives_ns / finding->count).text);
    SPLIT_EACH (part, &finding->split, finding->split.first) {
        if (*cause_own_place(&part->cause)) {
            say_place(sentence, ", and ran in ", part);
            break;
        }
    }
}

static const char *const delays[JANK_CAUSE_COUNT] = {
    [JANK_CAUSE_APP_GPU] =
        "the GPU finished the app's drawing late, though its threads were on time [inferred]",
    [JANK_CAUSE_SURFACEFLINGER] = "SurfaceFlinger was late, and not the app",
    [JANK_CAUSE_SURFACEFLINGER_GPU] = "SurfaceFlinger's composition on the GPU was late, and not the app",
    [JANK_CAUSE_DISPLAY] = "the display, or the prediction of its vsync, was late, and not the app",
    [JANK_CAUSE_BUFFER_STUFFING] =
        "buffer stuffing: each was ready in time, and queued behind an earlier frame",
};

char *words_cause(const struct explanation *explanation, const struct finding *finding)
{
    struct sentence sentence;
    sentence_begin(&sentence, explanation);
    if (finding->type == FINDING_SLOW_SPANS) {
        struct majority majority = find_majority(finding, NULL);
        say_link(&sentence, finding, &majority, NULL);
        say_links_after(&sentence, finding, majority.largest);
    } else if (finding->type == FINDING_THREAD_CHURN) {
        say_thread_churn(&sentence, finding);
    } else if (finding->type == FINDING_DELAYED) {
        fputs(delays[finding->jank_cause], sentence.out);
    } else {
        say_repeats(&sentence, finding);
        const struct part *largest = find_majority(finding, NULL).largest;
        if (largest->cause.kind == PART_LOCK)
            say_links_after(&sentence, finding, largest);
    }
    return sentence_finish(&sentence);
}

char *words_heading(const struct explanation *explanation, const struct finding *finding)
{
    struct formatted number = format_count(finding->count), duration = format_duration(finding->ns);
    const char *count = number.text, *time = duration.text;
    if (finding->type == FINDING_DELAYED)
        return xasprintf("%s late frame%s", count, plural(finding->count));
    if (finding->type == FINDING_THREAD_CHURN)
        return xasprintf("%s threads%s%s%s", count, finding->ns ? ", " : "", finding->ns ? time : "",
                         finding->ns ? " on a CPU" : "");
    if (finding->type != FINDING_SLOW_SPANS)
        return xasprintf("%s time%s, %s", count, plural(finding->count), time);
    size_t counts[SPAN_KIND_COUNT] = {0};
    VEC_EACH (share, &finding->shares)
        counts[explanation->spans.items[share->span].kind]++;
    char *text = NULL;
    for (enum span_kind kind = 0; kind < SPAN_KIND_COUNT; kind++)
        if (counts[kind])
            text_append(&text, "%s%s %s%s", text ? " and " : "", format_count(counts[kind]).text,
                        words_span_noun(kind), plural(counts[kind]));
    text_append(&text, ", %s", time);
    return text;
}

char *words_evidence(const struct explanation *explanation, const struct finding *finding)
{
    const struct finding_share *worst = finding->shares.items;
    const struct slow_span *span = &explanation->spans.items[worst->span];
    const char *at_worst = finding->count > 1 ? "at worst " : "";
    char *where = words_span(explanation, span);
    char *text = finding->type == FINDING_SLOW_SPANS
                     ? xasprintf("%s%s of %s in %s", at_worst, format_duration(worst->ns).text,
                                 format_duration(span->wall_ns).text, where)
                     : xasprintf("%s%s, in %s", finding->count > 1 ? "the longest took " : "",
                                 format_duration(worst->ns ? worst->ns : span->wall_ns).text, where);
    free(where);
    return text;
}
