#include "client/analysis/explain/sentence.h"

#include "client/analysis/explain/splitter.h"
#include "client/model/advice.h"
#include "client/model/lookup.h"
#include "client/model/task_terms.h"
#include "client/text/names.h"
#include "client/text/units.h"
#include "common/base/text.h"

enum {
    LONGEST_NAME = 80,
    // Less running time than this, at a limit or on some cores, is not worth a word.
    HELD_PERCENT = 25,
    CPU_PERCENT = 10,
};

void sentence_begin(struct sentence *sentence, const struct explanation *explanation)
{
    *sentence =
        (struct sentence){.explanation = explanation, .tasks = explanation->profile->timeline.tasks.items};
    sentence->out = must_allocate(open_memstream(&sentence->text, &sentence->size));
}

char *sentence_finish(struct sentence *sentence)
{
    fclose(sentence->out);
    return sentence->text;
}

void say_name(struct sentence *sentence, const char *before, const char *name, const char *after)
{
    if (!*name)
        return;
    char *whole = text_repair_utf8(xstrdup(name)), *shorter = name_shorten(whole, LONGEST_NAME);
    fprintf(sentence->out, "%s%s%s", before, shorter, after);
    free(shorter);
    free(whole);
}

// ---- Who ----

void say_process(struct sentence *sentence, uint32_t pid, uint32_t task)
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

static bool is_in_known_process(const struct sentence *sentence, uint32_t task, uint32_t beside)
{
    return beside == NOBODY
               ? sentence->explanation->is_examined[task] && !sentence->explanation->several_processes
               : sentence->tasks[beside].pid == sentence->tasks[task].pid;
}

static void say_whose(struct sentence *sentence, uint32_t task, uint32_t beside)
{
    if (is_in_known_process(sentence, task, beside) || !sentence->tasks[task].pid)
        return;
    fputs(" of ", sentence->out);
    say_process(sentence, sentence->tasks[task].pid, task);
}

// A thread that nobody named has the name of the one that made it.
static bool has_own_name(const struct sentence *sentence, uint32_t index)
{
    const struct task *task = &sentence->tasks[index];
    const char *process = text_basename(task->process_name);
    bool is_cut = strlen(task->name) == KERNEL_THREAD_NAME_MAX;
    return *task->name && strcmp(task->name, process) != 0 &&
           !(is_cut && (text_starts_with(process, task->name) || text_ends_with(process, task->name)));
}

void say_thread(struct sentence *sentence, uint32_t index, uint32_t beside)
{
    const struct task *task = &sentence->tasks[index];
    if (task_is_main(task) && beside != NOBODY && !is_in_known_process(sentence, index, beside)) {
        say_process(sentence, task->pid, index);
        return;
    }
    // A graphics driver's threads are called RenderThread too.
    bool is_namesake = beside != NOBODY && beside != index && sentence->tasks[beside].pid == task->pid &&
                       strcmp(sentence->tasks[beside].name, task->name) == 0;
    if (task_is_main(task))
        fputs("main thread", sentence->out);
    else if (!has_own_name(sentence, index) || is_namesake)
        fprintf(sentence->out, "thread %u", task->tid);
    else
        say_name(sentence, "", task->name, "");
    say_whose(sentence, index, beside);
}

void say_threads(struct sentence *sentence, size_t count, uint32_t task, uint32_t beside)
{
    if (count < 2) {
        say_thread(sentence, task, beside);
        return;
    }
    const struct task *thread = &sentence->tasks[task];
    if (task_is_main(thread)) {
        fprintf(sentence->out, "%s processes named ", format_count(count).text);
        say_process(sentence, thread->pid, task);
        return;
    }
    fprintf(sentence->out, "%s threads", format_count(count).text);
    if (has_own_name(sentence, task))
        say_name(sentence, " named ",
                 slice_names_stem(&sentence->explanation->splitter->slice_names, thread->name), "");
    say_whose(sentence, task, beside);
}

// ---- Where ----

static void say_function(struct sentence *sentence, const char *before, const char *name)
{
    // The name of code that has no symbol is its library and its address.
    const char *address = strstr(name, "+0x");
    char *shown = address ? xasprintf("unnamed code of %.*s", (int)(address - name), name) : xstrdup(name);
    say_name(sentence, before, shown, "");
    free(shown);
}

const char *activity_words(enum activity activity)
{
    static const char *const words[] = {"", "garbage collection", "class loading", "JIT compilation",
                                        "recomposition"};
    return words[activity];
}

static void say_call_and_activity(struct sentence *sentence, const struct part *part)
{
    const struct cause *cause = &part->cause;
    // The kernel's function says less than the program's call.
    bool in_kernel = cause->kind != PART_BINDER && (cause->kind != PART_LOCK || *cause->function);
    say_name(sentence, " (", *part->call || !in_kernel ? part->call : cause->detail, ")");
    if (cause->activity != ACTIVITY_RECOMPOSITION || !strstr(cause->slice, ":recompose"))
        say_name(sentence, *cause_place(cause) ? " for " : " in ", activity_words(cause->activity), "");
}

static void say_slice(struct sentence *sentence, const char *before, const char *name)
{
    fputs(*name ? before : "", sentence->out);
    say_name(sentence, "'", name, "'");
}

void say_inner_place(struct sentence *sentence, const char *before, const struct part *part)
{
    say_function(sentence, before, part->cause.function);
    if (!*part->cause.function)
        say_slice(sentence, before, part->cause.slice);
    say_call_and_activity(sentence, part);
}

void say_place(struct sentence *sentence, const char *before, const struct part *part)
{
    const struct cause *cause = &part->cause;
    say_inner_place(sentence, before, part);
    if (!cause->function_is_own && (*cause->function || cause->section != cause->slice))
        say_slice(sentence, *cause->function || *cause->slice ? ", within " : before, cause->section);
}

// Those that had a good part of the time.
static void say_cpus(struct sentence *sentence, const struct cpu_use *cpu_use, uint64_t ns)
{
    uint64_t listed_ns = 0;
    for (size_t i = 0; i < cpu_use->cpu_count; i++)
        listed_ns += percent(cpu_use->cpu_ns[i], ns) >= CPU_PERCENT ? cpu_use->cpu_ns[i] : 0;
    if (percent(listed_ns, ns) < 50)
        return;
    const char *before = percent(listed_ns, ns) < NEARLY_ALL_PERCENT ? " mostly on cpu" : " on cpu";
    for (size_t i = 0; i < cpu_use->cpu_count; i++) {
        if (percent(cpu_use->cpu_ns[i], ns) >= CPU_PERCENT) {
            fprintf(sentence->out, "%s%u", before, cpu_use->cpus[i]);
            before = ",";
        }
    }
}

static void say_frequency(struct sentence *sentence, const struct core_use *use)
{
    if (percent(use->known_ns, use->ns) >= 50)
        fprintf(sentence->out, " at %s MHz", format_count((core_use_average_khz(use) + 500) / 1000).text);
}

static void say_cores(struct sentence *sentence, const struct cpu_use *cpu_use, uint64_t ns)
{
    enum core_class most = cpu_use_main_class(cpu_use);
    bool is_all = percent(cpu_use->cores[most].ns, ns) >= NEARLY_ALL_PERCENT;
    const char *before = " on ";
    for (size_t turn = 0; turn < CORE_CLASS_COUNT; turn++) {
        enum core_class class = turn ? turn : most;
        const struct core_use *use = &cpu_use->cores[class];
        if (turn && (is_all || class == most || percent(use->ns, ns) < CPU_PERCENT))
            continue;
        fprintf(sentence->out, "%sa %s core", before, core_class_name(class));
        say_frequency(sentence, use);
        if (!is_all)
            fprintf(sentence->out, " (%u%%)", percent(use->ns, ns));
        before = " and ";
    }
}

void say_cpu_use(struct sentence *sentence, const struct cpu_use *cpu_use, uint64_t ns)
{
    if (cpu_use_main_class(cpu_use)) {
        say_cores(sentence, cpu_use, ns);
    } else {
        say_cpus(sentence, cpu_use, ns);
        say_frequency(sentence, &cpu_use->cores[CORE_UNCLASSED]);
    }
    if (percent(cpu_use->held_ns, ns) < HELD_PERCENT)
        return;
    fprintf(sentence->out, ", held down by a limit of %s of %s MHz",
            format_count((cpu_use->limit_khz + 500) / 1000).text,
            format_count((cpu_use->highest_khz + 500) / 1000).text);
    if (percent(cpu_use->held_ns, ns) < NEARLY_ALL_PERCENT)
        fprintf(sentence->out, " for %u%% of the time", percent(cpu_use->held_ns, ns));
}

// ---- What ----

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

void say_doubt(struct sentence *sentence, const struct cause *cause)
{
    if (cause->missing)
        say_missing(sentence, cause);
    else if (cause->lost)
        fputs(" [events were lost]", sentence->out);
    else if (cause->kind == PART_LOCK && cause->peer == NOBODY && !cause->woken_by_interrupt)
        fputs(" [holder unknown: no thread was seen to let it go]", sentence->out);
    else if (cause->kind == PART_UNKNOWN)
        fputs(" [nothing was recorded of it then]", sentence->out);
    if (cause->waker_in_doubt && cause->peer != NOBODY && !cause->missing)
        fputs(" [or a timer: the trace cannot tell]", sentence->out);
    if (cause->waker_in_doubt && cause->woken_by_interrupt)
        fputs(" [timer inferred from the length]", sentence->out);
    if (cause->peer_inferred)
        fputs(" [inferred: it prepares the frames]", sentence->out);
    if (cause->inferred)
        fputs(is_of_method_trace(sentence) ? " [from a method trace]" : " [inferred from samples]",
              sentence->out);
}

static const char *const verbs[PART_KIND_COUNT] = {
    [PART_RUNNING] = "running",
    [PART_RUNNABLE] = "waiting for a CPU",
    [PART_BINDER] = "in a binder call",
    [PART_LOCK] = "waiting for a lock",
    [PART_DISK] = "waiting for the disk",
    [PART_SLEEP] = "sleeping",
    [PART_BLOCKED] = "waiting",
    [PART_UNKNOWN] = "in an unknown state",
    [PART_NOT_FOLLOWED] = "not followed further",
    [PART_NOT_STARTED] = "not started yet: the system had still to make its process",
    [PART_CPU_IDLE] = "the CPU was idle, or waking up",
    [PART_QUEUED] = "no thread of the server had taken the call",
    [PART_REPLY] = "the reply was on its way",
};

static const char *verb_of(const struct sentence *sentence, const struct cause *cause)
{
    if (cause->kind == PART_UNKNOWN && cause->missing)
        return "running or waiting";
    if (cause->kind != PART_BLOCKED || cause->peer != NOBODY)
        return verbs[cause->kind];
    // A method trace knows only that the thread's CPU clock stood still.
    return is_of_method_trace(sentence) ? "off the CPU"
           : cause->uninterruptible     ? "waiting for the disk or a driver"
           : cause->woken_by_interrupt  ? "sleeping"
                                        : "waiting";
}

void say_verb(struct sentence *sentence, const struct cause *cause)
{
    fputs(verb_of(sentence, cause), sentence->out);
    if (cause->kind == PART_BINDER) {
        fputs(" to ", sentence->out);
        say_process(sentence, cause->peer_pid, cause->peer);
        say_name(sentence, ", ", cause->detail, "");
    } else if (cause->kind == PART_BLOCKED && cause->peer != NOBODY) {
        fputs(" for ", sentence->out);
        if (cause_is_call(cause))
            say_process(sentence, sentence->tasks[cause->peer].pid, cause->peer);
        else
            say_thread(sentence, cause->peer, cause->task);
    } else if (cause->kind == PART_LOCK && !*cause->function) {
        say_name(sentence, " (", cause->detail, ")");
    }
}

void say_predicate(struct sentence *sentence, const struct part *part, bool with_holder)
{
    const struct cause *cause = &part->cause;
    say_verb(sentence, cause);
    say_place(sentence,
              cause->kind == PART_BINDER                       ? ", from "
              : cause->kind == PART_UNKNOWN && !cause->missing ? ", inside "
                                                               : " in ",
              part);
    if (cause->kind == PART_UNKNOWN && cause->missing && !*cause_place(cause) && cause->task != NOBODY &&
        sentence->tasks[cause->task].slices.count)
        fputs(" outside any slice", sentence->out);
    if (cause->kind == PART_RUNNING)
        say_cpu_use(sentence, &part->cpu_use, part->ns);
    if (cause->kind == PART_RUNNING && !*cause->function && sentence->tasks[cause->task].target &&
        timeline_has(&sentence->explanation->profile->timeline, SOURCE_STACKS))
        fputs(" [no sample says where]", sentence->out);
    if (cause->kind == PART_LOCK && cause->peer != NOBODY && with_holder) {
        fputs(cause->owner_named ? ", held by " : ", last held by ", sentence->out);
        say_thread(sentence, cause->peer, cause->task);
    }
    if (cause->kind == PART_LOCK && cause->woken_by_interrupt)
        fputs(" until it timed out", sentence->out);
    say_doubt(sentence, cause);
}
