#include "client/report/stat_counts.h"

#include <string.h>

#include "client/text/layout.h"
#include "client/text/print.h"
#include "common/base/clock.h"
#include "common/base/text.h"

// Counters are read one after the other, so times that are this close are the same.
#define WHOLE_SHARE 0.9995

struct rate {
    double value;
    const char *unit; // NULL if there is no rate
};

// A count as a multiple of another's.
static const struct {
    const char *event, *base, *unit;
    double factor;
} ratios[] = {
    {"instructions", "cpu-cycles", "per cycle", 1},
    {"stalled-cycles-frontend", "cpu-cycles", "% of cycles", 100},
    {"stalled-cycles-backend", "cpu-cycles", "% of cycles", 100},
    {"branch-misses", "branch-instructions", "% of branches", 100},
    {"cache-misses", "cache-references", "% of references", 100},
};

bool stat_events_add(struct stat_events *events, const struct trace_event *row)
{
    // Each segment says them again.
    if ((uint64_t)row->counted_event.number < events->count)
        return true;
    if ((uint64_t)row->counted_event.number != events->count || events->count == STAT_MAX_EVENTS ||
        !row->name || !row->unit)
        return false;
    events->items[events->count++] = (struct stat_event){
        xstrdup(row->name), xstrdup(row->unit), row->counted_event.group, row->counted_event.unavailable};
    return true;
}

static struct stat_scope *get_scope(struct stat_counts *counts, uint32_t tid, int32_t cpu)
{
    struct stat_scope *scope = (struct stat_scope *)map_get(&counts->by_key, map_pair(tid, cpu));
    if (scope)
        return scope;
    scope = NEW(struct stat_scope);
    scope->tid = tid;
    scope->cpu = cpu;
    map_put(&counts->by_key, map_pair(tid, cpu), (uintptr_t)scope);
    VEC_PUSH(&counts->scopes, scope);
    return scope;
}

bool stat_counts_add(struct stat_counts *counts, const struct stat_events *events,
                     const struct trace_event *row)
{
    if ((uint64_t)row->count.event >= events->count)
        return false;
    struct stat_scope *scope = get_scope(counts, row->tid, row->cpu);
    struct stat_count *count = &scope->counts[row->count.event];
    count->count += row->count.count;
    count->enabled_ns += row->count.enabled_ns;
    count->running_ns += row->count.running_ns;
    scope->pid = row->count.pid;
    free(scope->thread_name);
    scope->thread_name = xstrdup(row->name ? row->name : "");
    return true;
}

// ---- What follows from the counts ----

static double counted_share(const struct stat_count *count)
{
    double share = count->enabled_ns ? (double)count->running_ns / (double)count->enabled_ns : 1;
    return share >= WHOLE_SHARE ? 1 : share;
}

static bool is_known(const struct stat_event *event, const struct stat_count *count)
{
    return !event->unavailable && counted_share(count) > 0;
}

// An event that had a counter for part of the time is taken to have gone on at the same rate.
static uint64_t estimate(const struct stat_count *count)
{
    double share = counted_share(count);
    return share == 1 ? count->count
                      : (uint64_t)MIN((double)count->count / share + 0.5, (double)(INT64_MAX / 2));
}

// Whether `name` is `bare` with `modifier`, such as ":u" or "".
static bool is_called(const char *name, const char *bare, const char *modifier)
{
    return text_starts_with(name, bare) && strcmp(name + strlen(bare), modifier) == 0;
}

static const char *modifier_of(const char *name)
{
    return text_ends_with(name, ":u") ? ":u" : text_ends_with(name, ":k") ? ":k" : "";
}

// One in the same group was counted at the same time, so it is preferred.
static struct rate ratio_to(const struct stat_scope *scope, const struct stat_events *events, size_t index,
                            const char *base, double factor, const char *unit)
{
    const struct stat_event *event = &events->items[index];
    struct rate rate = {0};
    for (size_t i = 0; i < events->count; i++) {
        const struct stat_count *count = &scope->counts[i];
        if (is_called(events->items[i].name, base, modifier_of(event->name)) &&
            is_known(&events->items[i], count) && count->count &&
            (!rate.unit || events->items[i].group == event->group))
            rate = (struct rate){factor * (double)estimate(&scope->counts[index]) / (double)estimate(count),
                                 unit};
    }
    return rate;
}

static struct rate ratio_of(const struct stat_scope *scope, const struct stat_events *events, size_t index)
{
    const char *name = events->items[index].name, *misses = strstr(name, "-misses");
    for (size_t i = 0; i < COUNT_OF(ratios); i++)
        if (is_called(name, ratios[i].event, modifier_of(name)))
            return ratio_to(scope, events, index, ratios[i].base, ratios[i].factor, ratios[i].unit);
    if (!misses)
        return (struct rate){0};
    // L1-dcache-load-misses go with L1-dcache-loads.
    char *base = xasprintf("%.*s%s", (int)(misses - name), name, strstr(name, "prefetch") ? "es" : "s");
    struct rate rate = ratio_to(scope, events, index, base, 100, "% of accesses");
    free(base);
    return rate;
}

// Rates are by the time that the event was counted, which for a thread is time on a CPU.
static struct rate rate_of(const struct stat_counts *counts, const struct stat_scope *scope,
                           const struct stat_events *events, size_t index)
{
    const struct stat_event *event = &events->items[index];
    const struct stat_count *count = &scope->counts[index];
    if (!is_known(event, count) || !count->running_ns)
        return (struct rate){0};
    if (strcmp(event->unit, "ns") == 0)
        return counts->to_ns > counts->from_ns
                   ? (struct rate){(double)estimate(count) / (double)(counts->to_ns - counts->from_ns),
                                   "CPUs"}
                   : (struct rate){0};
    struct rate ratio = ratio_of(scope, events, index);
    double per_ns = (double)count->count / (double)count->running_ns;
    // Cycles of user code alone, over all the time, are no frequency.
    return ratio.unit                               ? ratio
           : strcmp(event->name, "cpu-cycles") == 0 ? (struct rate){per_ns, "GHz"}
                                                    : (struct rate){per_ns * NS_PER_SECOND, "per CPU second"};
}

static int compare_scopes(const void *left, const void *right)
{
    const struct stat_scope *a = *(struct stat_scope *const *)left, *b = *(struct stat_scope *const *)right;
    int order = a->tid || b->tid ? COMPARE(b->counts[0].count, a->counts[0].count) : 0;
    return order ? order : a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->cpu, b->cpu);
}

// A target that never ran has no rows, and its counts are 0.
static void arrange(struct stat_counts *counts)
{
    if (!counts->scopes.count)
        get_scope(counts, 0, TRACE_NO_CPU);
    VEC_SORT(&counts->scopes, compare_scopes);
}

// ---- Text and JSON ----

static char *describe_count(const struct stat_event *event, const struct stat_count *count)
{
    if (!is_known(event, count))
        return xstrdup(event->unavailable ? "unavailable" : "not counted");
    const char *mark = counted_share(count) < 1 ? "~" : "";
    uint64_t value = estimate(count);
    return strcmp(event->unit, "ns") == 0
               ? xasprintf("%s%s.%03u ms", mark, format_count(value / NS_PER_MS).text,
                           (unsigned)(value % NS_PER_MS / NS_PER_US))
               : xasprintf("%s%s", mark, format_count(value).text);
}

static char *describe_rate(struct rate rate)
{
    if (!rate.unit)
        return xstrdup("");
    const char *space = *rate.unit == '%' ? "" : " ";
    return rate.value >= 1000
               ? xasprintf("%s%s%s", format_count((uint64_t)(rate.value + 0.5)).text, space, rate.unit)
               : xasprintf("%.*f%s%s", rate.value >= 10 ? 1 : 3, rate.value, space, rate.unit);
}

static bool is_multiplexed(const struct stat_counts *counts, const struct stat_events *events)
{
    VEC_EACH (scope, &counts->scopes)
        for (size_t i = 0; i < events->count; i++)
            if (counted_share(&(*scope)->counts[i]) < 1)
                return true;
    return false;
}

void stat_counts_print(FILE *out, struct stat_counts *counts, const struct stat_events *events,
                       bool with_time)
{
    arrange(counts);
    bool by_thread = counts->scopes.items[0]->tid, by_cpu = counts->scopes.items[0]->cpu != TRACE_NO_CPU;
    bool multiplexed = is_multiplexed(counts, events);
    struct table table = {0};
    if (with_time)
        table_add_column(&table, "Time", ALIGN_RIGHT);
    if (by_thread) {
        table_add_column(&table, "TID", ALIGN_RIGHT);
        table_add_column(&table, "Thread", ALIGN_LEFT);
    }
    if (by_cpu)
        table_add_column(&table, "CPU", ALIGN_RIGHT);
    table_add_column(&table, "Count", ALIGN_RIGHT);
    if (multiplexed)
        table_add_column(&table, "Counted", ALIGN_RIGHT);
    table_add_column(&table, "Event", ALIGN_LEFT_WHOLE);
    table_add_column(&table, "Rate", ALIGN_LEFT_WHOLE);

    VEC_EACH (each, &counts->scopes) {
        const struct stat_scope *scope = *each;
        for (size_t i = 0; i < events->count; i++) {
            const struct stat_count *count = &scope->counts[i];
            if (events->items[i].unavailable && (with_time || by_thread || by_cpu))
                continue;
            if (with_time)
                table_take_cell(&table, xasprintf("%.3f s", (double)counts->to_ns / NS_PER_SECOND));
            if (by_thread) {
                table_take_cell(&table, xasprintf("%u", scope->tid));
                table_add_cell(&table, scope->thread_name);
            }
            if (by_cpu)
                table_take_cell(&table, xasprintf("%d", scope->cpu));
            table_take_cell(&table, describe_count(&events->items[i], count));
            if (multiplexed)
                table_add_cell(&table, counted_share(count) < 1
                                           ? format_share(count->running_ns, count->enabled_ns).text
                                           : "");
            table_add_cell(&table, events->items[i].name);
            table_take_cell(&table, describe_rate(rate_of(counts, scope, events, i)));
        }
    }
    table_print(&table, out);
    if (multiplexed && !with_time)
        layout_paragraph(
            out, "~ ",
            "is an estimate: the events took turns on the processor's counters, and each is scaled up "
            "from the share of the time that it was counted");
}

static json_t *count_json(const struct stat_counts *counts, const struct stat_scope *scope,
                          const struct stat_events *events, size_t index)
{
    const struct stat_event *event = &events->items[index];
    const struct stat_count *count = &scope->counts[index];
    struct rate rate = rate_of(counts, scope, events, index);
    json_t *object = json_pack(
        "{s:o, s:o, s:I, s:b, s:o, s:b, s:I, s:I, s:I, s:o}", "event", json_text(event->name), "unit",
        json_text(event->unit), "group", (json_int_t)event->group, "available", !event->unavailable, "count",
        is_known(event, count) ? json_integer(estimate(count)) : json_null(), "estimated",
        counted_share(count) < 1, "raw_count", (json_int_t)count->count, "enabled_ns",
        (json_int_t)count->enabled_ns, "running_ns", (json_int_t)count->running_ns, "rate",
        rate.unit ? json_pack("{s:f, s:s}", "value", rate.value, "unit", rate.unit) : json_null());
    if (scope->tid) {
        json_object_set_new(object, "pid", json_integer(scope->pid));
        json_object_set_new(object, "tid", json_integer(scope->tid));
        json_object_set_new(object, "thread", json_text(scope->thread_name));
    }
    if (scope->cpu != TRACE_NO_CPU)
        json_object_set_new(object, "cpu", json_integer(scope->cpu));
    return object;
}

json_t *stat_counts_json(struct stat_counts *counts, const struct stat_events *events)
{
    arrange(counts);
    json_t *rows = json_array();
    VEC_EACH (scope, &counts->scopes)
        for (size_t i = 0; i < events->count; i++)
            json_array_append_new(rows, count_json(counts, *scope, events, i));
    return json_pack("{s:I, s:I, s:o}", "start_ns", (json_int_t)counts->from_ns, "elapsed_ns",
                     (json_int_t)(counts->to_ns - MIN(counts->from_ns, counts->to_ns)), "counts", rows);
}

void stat_counts_clear(struct stat_counts *counts)
{
    VEC_EACH (scope, &counts->scopes) {
        free((*scope)->thread_name);
        free(*scope);
    }
    VEC_FREE(&counts->scopes);
    map_free(&counts->by_key);
}

void stat_events_free(struct stat_events *events)
{
    for (size_t i = 0; i < events->count; i++) {
        free(events->items[i].name);
        free(events->items[i].unit);
    }
}
