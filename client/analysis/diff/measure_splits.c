// Where a figure's time went, in words that hold no id, so that one run's parts meet another's.
#include "client/analysis/diff/measure.h"
#include "client/analysis/explain/sentence.h"
#include "client/model/lookup.h"
#include "client/model/task_terms.h"
#include "common/recording/process_name.h"

static char *name_place(const struct task *task, const struct cause *cause)
{
    const char *around = *cause->section   ? cause->section
                         : cause->activity ? activity_words(cause->activity)
                                           : "";
    if (cause->function_is_own && *around)
        return xasprintf("%s in %s", cause->function, around);
    const char *place = *around ? around : cause_place(cause);
    return xstrdup(*place               ? place
                   : task_is_main(task) ? "the main thread"
                   : *task->name        ? task->name
                                        : "a thread");
}

// The process or the thread that was waited for, or empty.
static const char *name_peer(const struct timeline *timeline, const struct cause *cause)
{
    if (cause->kind == PART_BINDER)
        return process_short_name(timeline_process(timeline, cause->peer_pid).name);
    if (cause->kind != PART_BLOCKED || cause->peer == NOBODY)
        return "";
    const struct task *peer = &timeline->tasks.items[cause->peer];
    if (peer->pid != timeline->tasks.items[cause->task].pid && *peer->process_name)
        return process_short_name(peer->process_name);
    return task_is_main(peer)                          ? "the main thread"
           : process_name_is_binder_thread(peer->name) ? "a binder thread"
                                                       : peer->name;
}

static const char *name_verb(const struct cause *cause, bool has_peer)
{
    static const char *const verbs[PART_KIND_COUNT] = {
        [PART_RUNNING] = "runs",          [PART_RUNNABLE] = "waits for a CPU",
        [PART_LOCK] = "waits for a lock", [PART_DISK] = "waits for the disk",
        [PART_SLEEP] = "sleeps",          [PART_NOT_STARTED] = "waits to be started",
    };
    if (cause->kind == PART_BINDER)
        return has_peer ? "waits for binder calls to" : "waits for binder calls";
    if (cause->kind == PART_BLOCKED)
        return has_peer                    ? "waits for"
               : cause->uninterruptible    ? "waits for the disk or a driver"
               : cause->woken_by_interrupt ? "sleeps"
                                           : "waits";
    return verbs[cause->kind] ? verbs[cause->kind] : "runs or waits";
}

static uint32_t find_activity(struct measuring *run, const struct cause *cause)
{
    struct study *study = run->study;
    const struct timeline *timeline = &run->profile->timeline;
    struct slice_names *names = &run->explanation->splitter->slice_names;
    char *place = name_place(&timeline->tasks.items[cause->task], cause);
    const char *peer = name_peer(timeline, cause), *verb = name_verb(cause, *peer);
    char *key = xasprintf("%s\n%s\n%s\n%d", slice_names_stem(names, place), verb,
                          slice_names_stem(names, peer), cause->inferred);
    uint32_t id = key_table_intern_text(&study->activity_ids, key);
    if (id == study->activities.count)
        VEC_PUSH(&study->activities,
                 (struct activity_name){key_table_keep(&study->names, place), verb,
                                        key_table_keep(&study->names, peer), cause->inferred});
    free(key);
    free(place);
    return id;
}

uint32_t measure_activity(struct measuring *run, const struct cause *cause)
{
    uint32_t id = cause_intern(&run->causes, 0, cause);
    if (id == run->activities.count)
        VEC_PUSH(&run->activities, find_activity(run, cause));
    return run->activities.items[id];
}

uint32_t measure_gpu_activity(const struct measuring *run)
{
    static const struct activity_name gpu = {"the GPU", "takes a further", .peer = ""};
    uint32_t id = key_table_intern_text(&run->study->activity_ids, gpu.place);
    if (id == run->study->activities.count)
        VEC_PUSH(&run->study->activities, gpu);
    return id;
}

uint32_t measure_scope(const struct measuring *run, uint32_t outer, uint32_t figure)
{
    struct study *study = run->study;
    uint32_t id = id_table_intern(&study->scope_ids, map_pair(outer, figure), study->scopes.count);
    if (id == study->scopes.count)
        VEC_PUSH(&study->scopes, (struct study_scope){outer, figure});
    return id;
}

void measure_add_part(const struct measuring *run, uint32_t scope, uint32_t activity, uint64_t ns)
{
    struct study *study = run->study;
    uint32_t id = id_table_intern(&study->part_ids, map_pair(scope, activity), study->parts.count);
    if (id == study->parts.count)
        VEC_PUSH(&study->parts, (struct study_part){.scope = scope, .activity = activity});
    study->parts.items[id].ns[run->side] += (double)ns;
}

void measure_walk(struct measuring *run, struct interval interval,
                  void (*visit)(void *context, const struct stretch *stretch), void *context)
{
    struct splitter *splitter = run->explanation->splitter;
    splitter->visit = visit;
    splitter->context = context;
    splitter_split(splitter, &run->scratch, interval.task, interval.start_ns, interval.end_ns);
}

struct span_walk {
    struct measuring *run;
    uint32_t scope;
    uint64_t seen_ns;
};

static void add_stretch(void *context, const struct stretch *stretch)
{
    struct span_walk *walk = context;
    uint64_t ns = stretch->end_ns - stretch->start_ns;
    measure_add_part(walk->run, walk->scope, measure_activity(walk->run, stretch->cause), ns);
    walk->seen_ns += ns;
}

void measure_split(struct measuring *run, const interval_list *intervals, uint32_t figure)
{
    run->study->figures.items[figure].split_spans[run->side]++;
    VEC_EACH (interval, intervals) {
        struct span_walk walk = {run, measure_scope(run, NOBODY, figure), 0};
        measure_walk(run, *interval, add_stretch, &walk);
        // The time before a thread's birth has no stretch.
        struct cause unborn = cause_blank(PART_NOT_STARTED, interval->task);
        if (walk.seen_ns < interval->end_ns - interval->start_ns)
            measure_add_part(run, walk.scope, measure_activity(run, &unborn),
                             interval->end_ns - interval->start_ns - walk.seen_ns);
    }
}

void measure_end_splits(struct measuring *run)
{
    split_free(&run->scratch);
    key_table_free(&run->causes);
    VEC_FREE(&run->activities);
}
