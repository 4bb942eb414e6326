#include "client/analysis/explain/words.h"

#include <inttypes.h>
#include <string.h>

#include "client/model/advice.h"
#include "client/model/lookup.h"
#include "client/model/task_terms.h"
#include "client/text/layout.h"
#include "client/text/names.h"
#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    LONGEST_NAME = 80,
    // A share that is this large goes without saying.
    NEARLY_ALL_PERCENT = 90,
    // Less running time than this at a limit is not worth a word.
    HELD_PERCENT = 25,
    CPU_PERCENT = 10,
    MOST_PERCENT = 75,
    PLACES_LISTED = 3,
};

struct sentence {
    const struct explanation *explanation;
    const struct task *tasks;
    const struct finding *finding; // or NULL
    FILE *out;
    char *text;
    size_t size;
};

static void begin(struct sentence *sentence, const struct explanation *explanation)
{
    *sentence =
        (struct sentence){.explanation = explanation, .tasks = explanation->profile->timeline.tasks.items};
    sentence->out = must_allocate(open_memstream(&sentence->text, &sentence->size));
}

static char *finish(struct sentence *sentence)
{
    fclose(sentence->out);
    return sentence->text;
}

// Says nothing if the name is empty.
static void say_name(struct sentence *sentence, const char *before, const char *name, const char *after)
{
    if (!*name)
        return;
    char *whole = text_repair_utf8(xstrdup(name)), *shorter = name_shorten(whole, LONGEST_NAME);
    fprintf(sentence->out, "%s%s%s", before, shorter, after);
    free(shorter);
    free(whole);
}

static unsigned percent(uint64_t part, uint64_t whole)
{
    return whole ? (unsigned)(100.0 * (double)part / (double)whole) : 0;
}

// ---- Who ----

static void say_process(struct sentence *sentence, uint32_t pid, uint32_t task)
{
    const char *name = task == NOBODY || !sentence->tasks[task].pid
                           ? timeline_process(&sentence->explanation->profile->timeline, pid).name
                           : sentence->tasks[task].process_name;
    name = process_short_name(name);
    if (*name)
        say_name(sentence, "", name, "");
    else if (pid)
        fprintf(sentence->out, "process %u", pid);
    else
        fputs("an unknown process", sentence->out);
}

// Its process goes without saying if it is that of `beside`, which may be NOBODY.
static void say_thread(struct sentence *sentence, uint32_t index, uint32_t beside)
{
    const struct task *task = &sentence->tasks[index];
    bool same_process = beside == NOBODY ? task->selected && !sentence->explanation->several_processes
                                         : sentence->tasks[beside].pid == task->pid;
    if (task_is_main(task) && !same_process && beside != NOBODY) {
        say_process(sentence, task->pid, index);
        return;
    }
    if (task_is_main(task))
        fputs("main thread", sentence->out);
    else if (*task->name && strcmp(task->name, text_basename(task->process_name)) != 0)
        say_name(sentence, "", task->name, "");
    else
        fprintf(sentence->out, "thread %u", task->tid);
    if (!same_process && task->pid) {
        fputs(" of ", sentence->out);
        say_process(sentence, task->pid, index);
    }
}

// ---- What ----

static void say_place(struct sentence *sentence, const char *before, const struct part *part)
{
    static const char *const activities[] = {"", "garbage collection", "class loading", "JIT compilation"};
    const struct cause *cause = &part->cause;
    say_name(sentence, before, cause->function, "");
    if (!*cause->function && *cause->slice) {
        fputs(before, sentence->out);
        say_name(sentence, "'", cause->slice, "'");
    }
    // The kernel's function says less than the program's call.
    bool in_kernel = cause->kind != PART_BINDER && (cause->kind != PART_LOCK || *cause->function);
    say_name(sentence, " (", *part->call || !in_kernel ? part->call : cause->detail, ")");
    say_name(sentence, " for ", activities[cause->activity], "");
}

// Those that had a good part of the time.
static void say_cpus(struct sentence *sentence, const struct cpu_use *cpu_use, uint64_t ns)
{
    uint64_t listed_ns = 0;
    for (size_t i = 0; i < cpu_use->cpu_count; i++)
        listed_ns += percent(cpu_use->cpu_ns[i], ns) >= CPU_PERCENT ? cpu_use->cpu_ns[i] : 0;
    if (percent(listed_ns, ns) < 50) {
        fputs(cpu_use->cpu_count ? " on many CPUs" : "", sentence->out);
        return;
    }
    const char *before = percent(listed_ns, ns) < NEARLY_ALL_PERCENT ? " mostly on cpu" : " on cpu";
    for (size_t i = 0; i < cpu_use->cpu_count; i++) {
        if (percent(cpu_use->cpu_ns[i], ns) >= CPU_PERCENT) {
            fprintf(sentence->out, "%s%u", before, cpu_use->cpus[i]);
            before = ",";
        }
    }
}

static void say_cpu_use(struct sentence *sentence, const struct cpu_use *cpu_use, uint64_t ns)
{
    say_cpus(sentence, cpu_use, ns);
    if (percent(cpu_use->known_ns, ns) >= 50)
        fprintf(sentence->out, " at %s MHz", format_count((cpu_use_average_khz(cpu_use) + 500) / 1000).text);
    if (percent(cpu_use->held_ns, ns) < HELD_PERCENT)
        return;
    fprintf(sentence->out, ", held down by a limit of %s of %s MHz",
            format_count((cpu_use->limit_khz + 500) / 1000).text,
            format_count((cpu_use->highest_khz + 500) / 1000).text);
    if (percent(cpu_use->held_ns, ns) < NEARLY_ALL_PERCENT)
        fprintf(sentence->out, " for %u%% of the time", percent(cpu_use->held_ns, ns));
}

// What is unknown for want of a source, and what would give that source, if anything.
static void say_missing(struct sentence *sentence, const struct cause *cause)
{
    const struct profile *profile = sentence->explanation->profile;
    enum source source = __builtin_ctz(cause->missing);
    const char *what = source == SOURCE_BINDER       ? "likely a binder call"
                       : cause->kind == PART_LOCK    ? "holder unknown"
                       : cause->kind == PART_BLOCKED ? "waker unknown"
                                                     : "";
    bool lacks_states = cause->kind == PART_UNKNOWN && cause->task != NOBODY;
    const char *means = lacks_states && profile->origin.tool == TOOL_LINUX_PERF
                            ? "perf's --switch-events"
                            : advice_means(profile, source);
    if (means)
        fprintf(sentence->out, " [%s%s%s would tell]", what, *what ? ": " : "", means);
    else
        fprintf(sentence->out, " [%s]", *what ? what : "not recorded");
}

static bool is_of_method_trace(const struct sentence *sentence)
{
    return sentence->explanation->profile->origin.tool == TOOL_ART;
}

static void say_doubt(struct sentence *sentence, const struct cause *cause)
{
    if (cause->missing)
        say_missing(sentence, cause);
    else if (cause->lost)
        fputs(" [events were lost]", sentence->out);
    else if (cause->kind == PART_LOCK && cause->peer == NOBODY && !cause->woken_by_interrupt)
        fputs(" [holder unknown: no thread was seen to let it go]", sentence->out);
    else if (cause->kind == PART_UNKNOWN)
        fputs(" [nothing was recorded of it then]", sentence->out);
    if (cause->inferred)
        fputs(is_of_method_trace(sentence) ? " [from a method trace]" : " [inferred from samples]",
              sentence->out);
}

static const char *const verbs[PART_KIND_COUNT] = {
    [PART_RUNNING] = "running",
    [PART_RUNNABLE] = "runnable but waiting for a CPU",
    [PART_BINDER] = "in a binder call",
    [PART_LOCK] = "blocked on a lock",
    [PART_DISK] = "blocked on disk",
    [PART_SLEEP] = "sleeping",
    [PART_BLOCKED] = "blocked",
    [PART_UNKNOWN] = "in an unknown state",
    [PART_NOT_FOLLOWED] = "waiting, and the chain of waits is not followed further",
    [PART_NOT_STARTED] = "not started yet: the system had still to make its process",
    [PART_CPU_IDLE] = "the CPU was idle, or waking up",
    [PART_QUEUED] = "no thread of the server had taken the call",
    [PART_REPLY] = "the reply was on its way",
};

// A method trace knows only that the thread's CPU clock stood still.
static const char *verb_of(const struct sentence *sentence, enum part_kind kind)
{
    return kind == PART_BLOCKED && is_of_method_trace(sentence) ? "off the CPU" : verbs[kind];
}

// What follows the thread's name.
static void say_predicate(struct sentence *sentence, const struct part *part)
{
    const struct cause *cause = &part->cause;
    fputs(verb_of(sentence, cause->kind), sentence->out);
    if (cause->kind == PART_BINDER) {
        fputs(" to ", sentence->out);
        say_process(sentence, cause->peer_pid, cause->peer);
        say_name(sentence, ", ", cause->detail, "");
    }
    if (cause->kind == PART_LOCK && !*cause->function)
        say_name(sentence, " (", cause->detail, ")");
    say_place(sentence,
              cause->kind == PART_BINDER    ? ", from "
              : cause->kind == PART_UNKNOWN ? ", inside "
                                            : " in ",
              part);
    if (cause->kind == PART_RUNNING)
        say_cpu_use(sentence, &part->cpu_use, part->ns);
    if (cause->kind == PART_RUNNING && !*cause->function && sentence->tasks[cause->task].target &&
        timeline_has(&sentence->explanation->profile->timeline, SOURCE_STACKS))
        fputs(" [no sample says where]", sentence->out);
    if (cause->kind != PART_BINDER && cause->peer != NOBODY) {
        fputs(cause->kind != PART_LOCK ? " until woken by "
              : cause->owner_named     ? ", held by "
                                       : ", last held by ",
              sentence->out);
        say_thread(sentence, cause->peer, cause->task);
    }
    if (cause->woken_by_interrupt)
        fputs(" until a timer or an interrupt", sentence->out);
    say_doubt(sentence, cause);
}

char *words_part(const struct explanation *explanation, const struct part *part, uint32_t beside)
{
    const struct cause *cause = &part->cause;
    struct sentence sentence;
    begin(&sentence, explanation);
    if (cause->kind == PART_BEHIND)
        fputs("behind ", sentence.out);
    if (cause->task != NOBODY)
        say_thread(&sentence, cause->task, beside);
    if (cause->kind != PART_BEHIND) {
        fputs(cause->task != NOBODY ? " " : "", sentence.out);
        say_predicate(&sentence, part);
    } else {
        fprintf(sentence.out, " (tid %u)", sentence.tasks[cause->task].tid);
    }
    return finish(&sentence);
}

// ---- Why ----

// The siblings of the kind that has the most time.
struct majority {
    const struct part *largest;
    uint64_t ns, all_ns;
    size_t count;
    struct cpu_use cpu_use;
};

static struct majority find_majority(const struct split *split, uint32_t first)
{
    struct majority kinds[PART_KIND_COUNT] = {0}, *best = kinds;
    uint64_t all_ns = 0;
    SPLIT_EACH (part, split, first) {
        struct majority *kind = &kinds[part->cause.kind];
        kind->largest = kind->largest ? kind->largest : part;
        kind->ns += part->ns;
        kind->count++;
        cpu_use_add(&kind->cpu_use, &part->cpu_use);
        all_ns += part->ns;
        best = kind->ns > best->ns ? kind : best;
    }
    best->all_ns = all_ns;
    return *best;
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

static void say_rivals(struct sentence *sentence, const struct split *split, const struct part *runnable)
{
    struct majority majority = find_majority(split, runnable->first_child);
    if (!majority.largest)
        return;
    const struct cause *cause = &majority.largest->cause;
    size_t threads = 0;
    struct rival rival = find_rival(sentence, split, runnable, &threads);
    bool behind = cause->kind == PART_BEHIND;
    if (behind) {
        fputs(", behind ", sentence->out);
        if (rival.threads > 1)
            fprintf(sentence->out, "%zu threads named ", rival.threads);
        say_thread(sentence, rival.task, runnable->cause.task);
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
        fprintf(sentence->out, " and %zu other%s", threads - rival.threads, plural(threads - rival.threads));
}

// Running or unknown time with no one place that has most of it.
static void say_spread(struct sentence *sentence, const struct split *split, const struct majority *majority)
{
    const struct cause *cause = &majority->largest->cause;
    fputs(verb_of(sentence, cause->kind), sentence->out);
    if (sentence->finding->common_caller) {
        say_name(sentence, " under ", sentence->finding->common_caller, "");
        fprintf(sentence->out, " (%u%% of the %s)", sentence->finding->common_caller_percent,
                is_of_method_trace(sentence) ? "time" : "samples");
    }
    say_cpu_use(sentence, &majority->cpu_use, majority->ns);
    size_t listed = 0;
    SPLIT_EACH (part, split, (uint32_t)(majority->largest - split->parts.items)) {
        if (part->cause.kind != cause->kind || listed == PLACES_LISTED ||
            !(*part->cause.function || *part->cause.slice))
            continue;
        fprintf(sentence->out, "%s%u%%", listed++ ? ", " : ": ", percent(part->ns, majority->ns));
        say_place(sentence, " in ", part);
    }
    if (listed && majority->count > listed)
        fprintf(sentence->out, ", the rest in %zu other place%s", majority->count - listed,
                plural(majority->count - listed));
    say_doubt(sentence, cause);
}

// Says what the siblings from `first` on mostly are, and returns the part to go on with, or NULL.
static const struct part *say_link(struct sentence *sentence, const struct split *split, uint32_t first,
                                   const struct part *waiter)
{
    struct majority majority = find_majority(split, first);
    const struct part *part = majority.largest;
    if (!part)
        return NULL;
    const struct cause *cause = &part->cause;
    bool spread = (cause->kind == PART_RUNNING || cause->kind == PART_UNKNOWN) &&
                  percent(part->ns, majority.ns) < MOST_PERCENT;
    unsigned share = percent(spread ? majority.ns : part->ns, majority.all_ns);
    fputs(waiter ? "; " : "", sentence->out);
    if (waiter && share < NEARLY_ALL_PERCENT)
        fprintf(sentence->out, "for %u%% of that time, ", share);
    bool has_subject = cause->task != NOBODY || cause->kind == PART_UNKNOWN;
    if (has_subject && waiter && waiter->cause.kind == PART_BINDER)
        fputs(waiter->parent == NOBODY ? "the server" : "that server", sentence->out);
    else if (cause->task != NOBODY)
        say_thread(sentence, cause->task, waiter ? waiter->cause.task : NOBODY);
    if (has_subject)
        fputs(waiter ? " was " : " ", sentence->out);

    if (spread)
        say_spread(sentence, split, &majority);
    else
        say_predicate(sentence, part);
    if (cause->kind == PART_RUNNABLE)
        say_rivals(sentence, split, part);
    if (!waiter && share < NEARLY_ALL_PERCENT)
        fprintf(sentence->out, " (%u%% of it, the rest in %zu other %s%s)", share, majority.count - 1,
                cause->kind == PART_BINDER ? "method" : "place", plural(majority.count - 1));
    return cause->kind == PART_RUNNABLE ? NULL : part;
}

char *words_cause(const struct explanation *explanation, const struct finding *finding)
{
    const struct split *split = &finding->split;
    struct sentence sentence;
    begin(&sentence, explanation);
    sentence.finding = finding;
    const struct part *part = say_link(&sentence, split, split->first, NULL);
    while (part)
        part = say_link(&sentence, split, part->first_child, part);
    return finish(&sentence);
}

// ---- Spans ----

const char *words_span_noun(enum span_kind kind)
{
    static const char *const nouns[SPAN_KIND_COUNT] = {"frame", "start-up",   "message", "binder call",
                                                       "slice", "busy spell", "span"};
    return nouns[kind];
}

char *words_span_count(enum span_kind kind, size_t count)
{
    return xasprintf("%s %s%s", format_count(count).text, words_span_noun(kind), plural(count));
}

struct formatted words_time(const struct explanation *explanation, uint64_t time_ns)
{
    uint64_t ns = time_ns - MIN(time_ns, explanation->profile->start_ns);
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 ".%06" PRIu64 "s", ns / NS_PER_SECOND,
             ns % NS_PER_SECOND / NS_PER_US);
    return result;
}

char *words_span(const struct explanation *explanation, const struct slow_span *span)
{
    struct sentence sentence;
    begin(&sentence, explanation);
    fprintf(sentence.out, "the %s%s", span->unfinished ? "unfinished " : "", words_span_noun(span->kind));
    say_name(&sentence, " '", span->name, "'");
    fprintf(sentence.out, " at %s, tid %u", words_time(explanation, span->start_ns).text,
            sentence.tasks[span->task].tid);
    // A split's own lines leave the process out, and call any process's first thread "main thread".
    if (span->kind == SPAN_RANGE && explanation->several_processes && sentence.tasks[span->task].pid) {
        fputs(" of ", sentence.out);
        say_process(&sentence, sentence.tasks[span->task].pid, span->task);
    }
    return finish(&sentence);
}

char *words_span_name(const struct explanation *explanation, const struct slow_span *span)
{
    struct sentence sentence;
    begin(&sentence, explanation);
    say_name(&sentence, "", *span->name ? span->name : words_span_noun(span->kind), "");
    fputs(span->unfinished ? " (unfinished)" : span->inferred ? " (inferred)" : "", sentence.out);
    return finish(&sentence);
}
