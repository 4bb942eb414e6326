// The report's markers section: slices and async slices by name, counters, instants, and marks.
#include <string.h>

#include "client/model/frame_budget.h"
#include "client/model/slice_terms.h"
#include "client/report/sections/section.h"

// Of one name. Times are those of the whole ones.
struct slice_sums {
    const char *name;
    uint64_t count, cut, total_ns, self_ns, max_ns, slowest_start_ns;
    struct state_times times;
    durations walls; // sorted, once all are there
};
typedef VEC(struct slice_sums) sums_list;

struct counter_sums {
    const struct counter *counter;
    struct series_range range;
};

struct marker_facts {
    const struct profile *profile;
    sums_list slices, async_slices;
    struct key_table slice_keys;
    VEC(struct counter_sums) counters;
    VEC(struct instant) instants, marks;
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
    if (whole)
        VEC_PUSH(&sums->walls, ns);
    sums->slowest_start_ns = ns > sums->max_ns || sums->count == 1 ? start_ns : sums->slowest_start_ns;
    sums->max_ns = MAX(sums->max_ns, ns);
    return sums;
}

static void gather_slice(void *context, const struct listed_slice *listed)
{
    struct marker_facts *facts = context;
    const struct slice *slice = listed->slice;
    struct slice_sums *sums = count_slice(&facts->slices, &facts->slice_keys, slice->name, slice->start_ns,
                                          slice->end_ns, slice->whole);
    struct state_times times =
        task_state_times(listed->task, slice->start_ns, slice->whole ? slice->end_ns : 0);
    state_times_add(&sums->times, &times);
    sums->self_ns += listed->self_ns;
    facts->slice_count++;
    facts->cut_count += !slice->whole;
}

static int compare_sums(const void *left, const void *right)
{
    const struct slice_sums *a = left, *b = right;
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns) : strcmp(a->name, b->name);
}

static void sort_sums(sums_list *list)
{
    VEC_EACH (sums, list)
        VEC_SORT(&sums->walls, compare_times);
    VEC_SORT(list, compare_sums);
}

static void free_sums(sums_list *list)
{
    VEC_EACH (sums, list)
        VEC_FREE(&sums->walls);
    VEC_FREE(list);
}

static int compare_counters(const void *left, const void *right)
{
    const struct counter_sums *a = left, *b = right;
    return a->range.points != b->range.points ? COMPARE(b->range.points, a->range.points)
                                              : COMPARE(a->counter, b->counter);
}

static void gather_other_markers(struct marker_facts *facts)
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
            VEC_PUSH(&facts->marks, *instant);
        if (timeline_selects_task(timeline, instant->task, instant->time_ns))
            VEC_PUSH(&facts->instants, *instant);
    }
}

static char *headline(const struct marker_facts *facts)
{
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

static char *describe_cpu(const struct state_times *times)
{
    return xasprintf("%s%s", times->unknown ? ">" : "", format_duration(times->in[TASK_RUNNING]).text);
}

static struct value percentile(const struct slice_sums *sums, unsigned percent)
{
    return KNOWN_IF(sums->walls.count, durations_percentile(&sums->walls, percent));
}

static void async_slice_columns(struct cells *out, const void *row)
{
    const struct slice_sums *sums = row;
    COLUMN("name", out->title, UNIT_SUBJECT, sums->name);
    COLUMN("count", "Count", UNIT_COUNT, sums->count);
    FIELD("unfinished", UNIT_COUNT, sums->cut);
    COLUMN("total_ns", "Total", UNIT_NS, sums->total_ns);
    TEXT_COLUMN(out->in_full ? "Self" : NULL, UNIT_NS, sums->self_ns);
    TEXT_COLUMN(out->in_full ? "CPU" : NULL, UNIT_NS,
                KNOWN_IF(sums->times.unknown != sums->total_ns, TAKEN(describe_cpu(&sums->times))));
    COLUMN("p50_ns", "p50", UNIT_NS, percentile(sums, 50));
    FIELD("p90_ns", UNIT_NS, percentile(sums, 90));
    COLUMN("p95_ns", "p95", UNIT_NS, percentile(sums, 95));
    FIELD("p99_ns", UNIT_NS, percentile(sums, 99));
    COLUMN("max_ns", "Longest", UNIT_NS, sums->max_ns);
    COLUMN("max_start_ns", "At", UNIT_TIME, sums->slowest_start_ns);
}

static void slice_columns(struct cells *out, const void *row)
{
    const struct slice_sums *sums = row;
    async_slice_columns(out, row);
    FIELD("self_ns", UNIT_NS, sums->self_ns);
    FIELDS_OF(state_columns, &sums->times);
}

static void counter_columns(struct cells *out, const void *row)
{
    const struct counter_sums *sums = row;
    COLUMN("name", out->title, UNIT_SUBJECT, sums->counter->name);
    FIELD("pid", UNIT_NUMBER, NONZERO(sums->counter->pid));
    TEXT_COLUMN(
        "Process", UNIT_WORDS,
        TAKEN(process_label(timeline_process(out->context, sums->counter->pid).name, sums->counter->pid)));
    COLUMN("count", "Values", UNIT_COUNT, sums->range.points);
    COLUMNS_OF(range_columns, NULL, &sums->range);
}

static void instant_columns(struct cells *out, const void *row)
{
    const struct instant *instant = row;
    const struct timeline *timeline = out->context;
    COLUMN("name", out->title, UNIT_SUBJECT, instant->name);
    FIELD("track", UNIT_WORDS, NONEMPTY(instant->track));
    COLUMN("time_ns", "At", UNIT_TIME, instant->time_ns);
    COLUMNS_OF(task_columns, "Thread", &timeline->tasks.items[instant->task]);
}

static void mark_columns(struct cells *out, const void *row)
{
    const struct instant *mark = row;
    COLUMN("text", out->title, UNIT_SUBJECT, mark->name);
    COLUMN("time_ns", "At", UNIT_TIME, mark->time_ns);
}

static void contents(struct cells *out, const void *gathered)
{
    const struct marker_facts *facts = gathered;
    FIELD("count", UNIT_COUNT, facts->slice_count);
    FIELD("unfinished", UNIT_COUNT, facts->cut_count);
    TABLE(NULL, "Mark", ROWS(&facts->marks, mark_columns));
    TABLE("slices", "Slice", ROWS(&facts->slices, slice_columns, .in_full = true));
    TABLE("async_slices", "Async slice", ROWS(&facts->async_slices, async_slice_columns));
    TABLE("counters", "Counter", ROWS(&facts->counters, counter_columns));
    TABLE("instants", "Instant", ROWS(&facts->instants, instant_columns));
    TABLE("marks", NULL, ROWS(&facts->marks, mark_columns));
}

void markers_section(const struct profile *profile, struct section_output *output)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_MARKERS) && !timeline->instants.count)
        return;
    struct marker_facts facts = {.profile = profile};
    slices_visit(timeline, gather_slice, &facts);
    key_table_free(&facts.slice_keys);
    gather_other_markers(&facts);
    sort_sums(&facts.slices);
    sort_sums(&facts.async_slices);
    VEC_SORT(&facts.counters, compare_counters);
    section_write(output, headline(&facts), contents, &facts);
    free_sums(&facts.slices);
    free_sums(&facts.async_slices);
    VEC_FREE(&facts.counters);
    VEC_FREE(&facts.instants);
    VEC_FREE(&facts.marks);
}
