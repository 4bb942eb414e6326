// Slices and async slices by name. Names that differ only in their numbers are one.
#include <string.h>

#include "client/analysis/diff/measure.h"
#include "client/model/lookup.h"
#include "client/model/platform_slices.h"

enum {
    // A recording's end cuts a healthy slice too. One hangs if it was by then this many times the longest
    // whole.
    HANG_FACTOR = 4,
};

struct named_slices {
    const char *stem, *label;
    bool is_own, has_unfinished;
    uint64_t longest_unfinished_ns;
    durations walls;
    uint64_t sum_ns; // in which one that lies inside another of its name does not count again
    uint32_t open_on;
    uint64_t open_until_ns;
    uint32_t figure;
    size_t split_count;
};

// The names that are open at once, so that a stretch costs one look-up however deep it is.
struct nesting {
    uint32_t outer, name;
    uint32_t scope; // the study's name for it
};

struct nested_time {
    uint32_t nesting, activity;
    uint64_t ns;
};

struct gathering {
    struct measuring *run;
    VEC(struct named_slices) names;
    VEC(struct nesting) nestings;
    VEC(struct nested_time) times;
    struct id_table by_stem, nesting_ids, time_ids;
    uint32_t *nesting_of_slice; // of the task at hand; NOBODY where none is open
    const struct task *task;
};

static struct named_slices *find_name(struct gathering *gathering, const char *name, bool may_be_own)
{
    struct slice_names *names = &gathering->run->explanation->splitter->slice_names;
    struct slice_subject subject = slice_names_subject(names, name);
    const char *stem = slice_names_stem(names, subject.label);
    uint32_t id = id_table_intern(&gathering->by_stem, (uintptr_t)stem, gathering->names.count);
    if (id == gathering->names.count)
        VEC_PUSH(&gathering->names, (struct named_slices){stem, subject.label, .open_on = NOBODY});
    gathering->names.items[id].is_own |= may_be_own && subject.is_section;
    return &gathering->names.items[id];
}

static uint32_t nest(struct gathering *gathering, uint32_t outer, const struct named_slices *named)
{
    uint32_t name = named - gathering->names.items;
    uint32_t id = id_table_intern(&gathering->nesting_ids, map_pair(outer, name), gathering->nestings.count);
    if (id == gathering->nestings.count)
        VEC_PUSH(&gathering->nestings, (struct nesting){outer, name, NOBODY});
    return id;
}

static void add_unfinished(struct named_slices *named, uint64_t ns)
{
    named->has_unfinished = true;
    named->longest_unfinished_ns = MAX(named->longest_unfinished_ns, ns);
}

// Its walls must be sorted.
static bool has_hung(const struct named_slices *named)
{
    return named->walls.count
               ? named->longest_unfinished_ns / HANG_FACTOR > named->walls.items[named->walls.count - 1]
               : named->has_unfinished;
}

// Returns the nesting inside it.
static uint32_t add_slice(struct gathering *gathering, uint32_t task, const struct slice *slice,
                          bool may_be_own)
{
    uint32_t outer = slice->parent == NOBODY ? NOBODY : gathering->nesting_of_slice[slice->parent];
    if (!timeline_selects(&gathering->run->profile->timeline, slice->start_ns))
        return outer;
    struct named_slices *named = find_name(gathering, slice->name, may_be_own);
    if (!slice->whole) {
        add_unfinished(named, slice->end_ns - slice->start_ns);
        return outer;
    }
    VEC_PUSH(&named->walls, slice->end_ns - slice->start_ns);
    if (named->open_on == task && slice->start_ns < named->open_until_ns)
        return outer;
    named->sum_ns += slice->end_ns - slice->start_ns;
    named->split_count++;
    named->open_on = task;
    named->open_until_ns = slice->end_ns;
    return nest(gathering, outer, named);
}

static void add_stretch(void *context, const struct stretch *stretch)
{
    struct gathering *gathering = context;
    uint32_t slice = task_slice_at(gathering->task, stretch->start_ns);
    uint32_t nesting = slice == NOBODY ? NOBODY : gathering->nesting_of_slice[slice];
    uint32_t activity = measure_activity(gathering->run, stretch->cause);
    uint32_t id = id_table_intern(&gathering->time_ids, map_pair(nesting, activity), gathering->times.count);
    if (id == gathering->times.count)
        VEC_PUSH(&gathering->times, (struct nested_time){nesting, activity, 0});
    gathering->times.items[id].ns += stretch->end_ns - stretch->start_ns;
}

static void add_task(struct gathering *gathering, uint32_t id)
{
    const struct task *task = gathering->task = &gathering->run->profile->timeline.tasks.items[id];
    bool may_be_own = !thread_name_is_platforms(task->name);
    gathering->nesting_of_slice = xcalloc(task->slices.count + 1, sizeof *gathering->nesting_of_slice);
    for (size_t i = 0; i < task->slices.count; i++)
        gathering->nesting_of_slice[i] = add_slice(gathering, id, &task->slices.items[i], may_be_own);
    uint64_t walked_ns = 0;
    for (size_t i = 0; gathering->run->study->with_splits && i < task->slices.count; i++) {
        const struct slice *slice = &task->slices.items[i];
        if (slice->start_ns < walked_ns || gathering->nesting_of_slice[i] == NOBODY)
            continue;
        measure_walk(gathering->run, (struct interval){slice->start_ns, slice->end_ns, id}, add_stretch,
                     gathering);
        walked_ns = slice->end_ns;
    }
    free(gathering->nesting_of_slice);
}

// They belong to no thread, and so have no split.
static void add_async_slices(struct gathering *gathering, const struct map *examined_pids)
{
    const struct timeline *timeline = &gathering->run->profile->timeline;
    VEC_EACH (slice, &timeline->async_slices) {
        if (!map_get(examined_pids, slice->pid) || !timeline_selects(timeline, slice->start_ns))
            continue;
        struct named_slices *named = find_name(gathering, slice->name, true);
        if (slice->whole) {
            VEC_PUSH(&named->walls, slice->end_ns - slice->start_ns);
            named->sum_ns += slice->end_ns - slice->start_ns;
        } else {
            add_unfinished(named, slice->end_ns - slice->start_ns);
        }
    }
}

// A number that is the same in every run, as in "sha256", stays in the name.
static void observe(const struct measuring *run, struct named_slices *named)
{
    struct study *study = run->study;
    size_t known = study->figures.count;
    named->figure = named->walls.count
                        ? measure_repeated(run, FIGURE_SECTION, named->stem, &named->walls, named->sum_ns)
                        : measure_add_repeated(study, FIGURE_SECTION, named->stem);
    struct figure *sum = &study->figures.items[named->figure];
    bool keeps_label = named->figure >= known || strcmp(sum->name, named->label) == 0;
    const char *name = key_table_keep(&study->names, keeps_label ? named->label : named->stem);
    for (struct figure *figure = sum; figure < sum + REPEATED_MEASURES; figure++) {
        figure->name = name;
        figure->is_own |= named->is_own;
    }
    sum->unfinished_runs[run->side] += has_hung(named);
    sum->split_spans[run->side] += (double)named->split_count;
}

static void add_parts(struct gathering *gathering)
{
    struct nesting *nestings = gathering->nestings.items;
    if (!gathering->times.count)
        return;
    VEC_EACH (nesting, &gathering->nestings)
        nesting->scope =
            measure_scope(gathering->run, nesting->outer == NOBODY ? NOBODY : nestings[nesting->outer].scope,
                          gathering->names.items[nesting->name].figure);
    VEC_EACH (time, &gathering->times)
        if (time->nesting != NOBODY)
            measure_add_part(gathering->run, nestings[time->nesting].scope, time->activity, time->ns);
}

void measure_sections(struct measuring *run)
{
    const struct timeline *timeline = &run->profile->timeline;
    struct gathering gathering = {.run = run};
    struct map examined_pids = {0};
    if (timeline_has(timeline, SOURCE_MARKERS))
        measure_has_source(run, FIGURE_SECTION);
    for (uint32_t id = 0; id < timeline->tasks.count; id++) {
        if (!run->explanation->is_examined[id])
            continue;
        map_put(&examined_pids, timeline->tasks.items[id].pid, true);
        add_task(&gathering, id);
    }
    add_async_slices(&gathering, &examined_pids);
    VEC_EACH (named, &gathering.names) {
        observe(run, named);
        VEC_FREE(&named->walls);
    }
    add_parts(&gathering);

    map_free(&examined_pids);
    VEC_FREE(&gathering.names);
    VEC_FREE(&gathering.nestings);
    VEC_FREE(&gathering.times);
    id_table_free(&gathering.by_stem);
    id_table_free(&gathering.nesting_ids);
    id_table_free(&gathering.time_ids);
}
