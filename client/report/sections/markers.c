// The report's markers section: slices and async slices by name, counters, instants, and marks.
#include <inttypes.h>
#include <string.h>

#include "client/report/sections/parts.h"

// Of one name. Times are those of the whole ones.
struct slice_sums {
    const char *name;
    uint64_t count, cut, total_ns, self_ns, max_ns, slowest_start_ns;
    struct state_times times;
};
typedef VEC(struct slice_sums) sums_list;

struct counter_sums {
    const struct counter *counter;
    struct series_range range;
};

struct marker_facts {
    const struct profile *profile;
    sums_list slices, async_slices;
    VEC(struct counter_sums) counters;
    VEC(const struct instant *) instants, marks;
    uint64_t slice_count, cut_count, async_count;
};

static struct slice_sums *count_slice(sums_list *list, struct key_table *keys, const char *name,
                                      uint64_t start_ns, uint64_t end_ns, bool whole)
{
    struct slice_sums *sums = ROW_FOR(list, keys, text_key(name));
    uint64_t ns = whole ? end_ns - start_ns : 0;
    sums->name = name;
    sums->count++;
    sums->cut += !whole;
    sums->total_ns += ns;
    sums->self_ns += ns;
    sums->slowest_start_ns = ns > sums->max_ns || sums->count == 1 ? start_ns : sums->slowest_start_ns;
    sums->max_ns = MAX(sums->max_ns, ns);
    return sums;
}

static void gather_slices(struct marker_facts *facts, struct key_table *keys, const struct task *task)
{
    const struct timeline *timeline = &facts->profile->timeline;
    VEC_EACH (slice, &task->slices) {
        const struct slice *parent = slice->parent == NOBODY ? NULL : &task->slices.items[slice->parent];
        if (parent && parent->whole && timeline_selects(timeline, parent->start_ns))
            ROW_FOR(&facts->slices, keys, text_key(parent->name))->self_ns -= slice->end_ns - slice->start_ns;
        if (!timeline_selects(timeline, slice->start_ns))
            continue;
        struct slice_sums *sums =
            count_slice(&facts->slices, keys, slice->name, slice->start_ns, slice->end_ns, slice->whole);
        struct state_times times = task_state_times(task, slice->start_ns, slice->whole ? slice->end_ns : 0);
        state_times_add(&sums->times, &times);
        facts->slice_count++;
        facts->cut_count += !slice->whole;
    }
}

static int compare_sums(const void *left, const void *right)
{
    const struct slice_sums *a = left, *b = right;
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns) : strcmp(a->name, b->name);
}

static int compare_counters(const void *left, const void *right)
{
    const struct counter_sums *a = left, *b = right;
    return a->range.points != b->range.points ? COMPARE(b->range.points, a->range.points)
                                              : COMPARE(a->counter, b->counter);
}

static void gather_the_rest(struct marker_facts *facts)
{
    const struct timeline *timeline = &facts->profile->timeline;
    struct key_table keys = {0};
    VEC_EACH (slice, &timeline->async_slices) {
        if (!timeline_selects_process(timeline, slice->pid) || !timeline_selects(timeline, slice->start_ns))
            continue;
        count_slice(&facts->async_slices, &keys, slice->name, slice->start_ns, slice->end_ns, slice->whole);
        facts->async_count++;
    }
    key_table_free(&keys);
    VEC_EACH (counter, &timeline->counters) {
        struct series_range range;
        if (counter->kind == COUNTER_MARKER && timeline_selects_process(timeline, counter->pid) &&
            series_range(&counter->points, timeline->from_ns, timeline->to_ns, &range))
            VEC_PUSH(&facts->counters, (struct counter_sums){counter, range});
    }
    VEC_EACH (instant, &timeline->instants) {
        // A mark can come while the session still waits for its app.
        if (instant->task == NOBODY &&
            timeline_selects(timeline, MAX(instant->time_ns, facts->profile->start_ns)))
            VEC_PUSH(&facts->marks, instant);
        if (timeline_selects_task(timeline, instant->task, instant->time_ns))
            VEC_PUSH(&facts->instants, instant);
    }
}

static void *gather(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_MARKERS) && !timeline->instants.count)
        return NULL;
    struct marker_facts *facts = NEW(struct marker_facts);
    facts->profile = profile;
    struct key_table keys = {0};
    VEC_EACH (task, &timeline->tasks)
        if (task->selected)
            gather_slices(facts, &keys, task);
    key_table_free(&keys);
    gather_the_rest(facts);
    VEC_SORT(&facts->slices, compare_sums);
    VEC_SORT(&facts->async_slices, compare_sums);
    VEC_SORT(&facts->counters, compare_counters);
    return facts;
}

static char *headline(const void *gathered)
{
    const struct marker_facts *facts = gathered;
    if (!timeline_has(&facts->profile->timeline, SOURCE_MARKERS))
        return xasprintf(COUNTED, COUNT_OF_NOUN(facts->marks.count, "mark"));
    char cut[64] = "";
    if (facts->cut_count)
        snprintf(cut, sizeof cut, " (%s with no end)", format_count(facts->cut_count).text);
    return xasprintf(
        COUNTED "%s, " COUNTED ", " COUNTED ", " COUNTED ", " COUNTED,
        COUNT_OF_NOUN(facts->slice_count, "slice"), cut, COUNT_OF_NOUN(facts->async_count, "async slice"),
        COUNT_OF_NOUN(facts->counters.count, "counter"), COUNT_OF_NOUN(facts->instants.count, "instant"),
        COUNT_OF_NOUN(facts->marks.count, "mark"));
}

static void print_slices(const struct marker_facts *facts, const sums_list *list, struct section_page page)
{
    bool async = list == &facts->async_slices;
    struct table table = async ? TABLE_OF("Count", "Total", "Longest", "At", "Async slice<")
                               : TABLE_OF("Count", "Total", "Self", "CPU", "Longest", "At", "Slice<");
    for (size_t i = 0; i < page_rows(page, list->count); i++) {
        const struct slice_sums *sums = &list->items[i];
        cell_count(&table, sums->count);
        cell_duration(&table, sums->total_ns);
        if (!async) {
            cell_duration(&table, sums->self_ns);
            table_take_cell(&table, sums->times.unknown == sums->total_ns
                                        ? xstrdup("-")
                                        : xasprintf("%s%s", sums->times.unknown ? ">" : "",
                                                    format_duration(sums->times.in[TASK_RUNNING]).text));
        }
        cell_duration(&table, sums->max_ns);
        cell_time(&table, facts->profile, sums->slowest_start_ns);
        table_add_cell(&table, sums->name);
    }
    page_table(page, &table, list->count);
}

static void print_counters(const struct marker_facts *facts, struct section_page page)
{
    struct table table = TABLE_OF("Values", "Lowest", "Highest", "Last", "Process<", "Counter<");
    for (size_t i = 0; i < page_rows(page, facts->counters.count); i++) {
        const struct counter_sums *sums = &facts->counters.items[i];
        cell_count(&table, sums->range.points);
        const int64_t values[] = {sums->range.min, sums->range.max, sums->range.last};
        for (size_t value = 0; value < COUNT_OF(values); value++)
            table_take_cell(&table, xasprintf("%" PRId64, values[value]));
        cell_process(&table, &facts->profile->timeline, sums->counter->pid);
        table_add_cell(&table, sums->counter->name);
    }
    page_table(page, &table, facts->counters.count);
}

static void print_moments(const struct marker_facts *facts, const struct instant *const *moments,
                          size_t count, struct table table, struct section_page page)
{
    for (size_t i = 0; i < page_rows(page, count); i++) {
        cell_time(&table, facts->profile, moments[i]->time_ns);
        if (moments[i]->task != NOBODY)
            cell_task(&table, &facts->profile->timeline.tasks.items[moments[i]->task]);
        table_add_cell(&table, moments[i]->name);
    }
    page_table(page, &table, count);
}

static void print(const void *gathered, struct section_page page)
{
    const struct marker_facts *facts = gathered;
    print_moments(facts, facts->marks.items, facts->marks.count, TABLE_OF("At", "Mark<"), page);
    print_slices(facts, &facts->slices, page);
    print_slices(facts, &facts->async_slices, page);
    print_counters(facts, page);
    print_moments(facts, facts->instants.items, facts->instants.count, TABLE_OF("At", "Thread<", "Instant<"),
                  page);
}

static void add_slices(json_t *array, const sums_list *list, bool async)
{
    VEC_EACH (sums, list) {
        json_t *object = append_object(array);
        set_text(object, "name", sums->name);
        set_number(object, "count", sums->count);
        set_number(object, "unfinished", sums->cut);
        set_number(object, "total_ns", sums->total_ns);
        set_number(object, "max_ns", sums->max_ns);
        set_number(object, "max_start_ns", sums->slowest_start_ns);
        if (async)
            continue;
        set_number(object, "self_ns", sums->self_ns);
        set_state_times(object, &sums->times);
    }
}

static json_t *json(const void *gathered)
{
    const struct marker_facts *facts = gathered;
    const struct timeline *timeline = &facts->profile->timeline;
    json_t *markers = json_object();
    set_number(markers, "count", facts->slice_count);
    set_number(markers, "unfinished", facts->cut_count);
    add_slices(set_array(markers, "slices"), &facts->slices, false);
    add_slices(set_array(markers, "async_slices"), &facts->async_slices, true);
    json_t *array = set_array(markers, "counters");
    VEC_EACH (sums, &facts->counters) {
        json_t *object = append_object(array);
        set_text(object, "name", sums->counter->name);
        set_known_id(object, "pid", sums->counter->pid);
        set_number(object, "count", sums->range.points);
        set_range(object, &sums->range);
    }
    array = set_array(markers, "instants");
    VEC_EACH (instant, &facts->instants) {
        json_t *object = append_object(array);
        set_text(object, "name", (*instant)->name);
        set_known_text(object, "track", (*instant)->track);
        set_number(object, "time_ns", (*instant)->time_ns);
        set_task(object, &timeline->tasks.items[(*instant)->task]);
    }
    array = set_array(markers, "marks");
    VEC_EACH (mark, &facts->marks) {
        json_t *object = append_object(array);
        set_text(object, "text", (*mark)->name);
        set_number(object, "time_ns", (*mark)->time_ns);
    }
    return markers;
}

static void release(void *gathered)
{
    struct marker_facts *facts = gathered;
    VEC_FREE(&facts->slices);
    VEC_FREE(&facts->async_slices);
    VEC_FREE(&facts->counters);
    VEC_FREE(&facts->instants);
    VEC_FREE(&facts->marks);
    free(facts);
}

const struct section markers_section = {"markers", gather, headline, print, json, release};
