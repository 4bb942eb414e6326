#include "client/analysis/heap_sites.h"
#include "client/model/core_classes.h"
#include "client/report/page/tables.h"
#include "common/base/text.h"

enum {
    HEAP_STEPS = 400,
    // Each costs a walk over all the samples.
    MAX_HEAP_SERIES = 24,
};

struct gathering {
    uint64_t origin_ns;
    json_t *facts, *cpus;
    struct bundle_table points;
};

// Takes over `name`.
static void add_series(struct gathering *gathering, char *name, const char *unit, uint32_t pid, uint32_t most,
                       const series *points)
{
    VEC_EACH (point, points)
        BUNDLE_ROW(&gathering->points, json_array_size(gathering->facts),
                   point->time_ns - gathering->origin_ns, point->value);
    json_array_append_new(gathering->facts,
                          json_pack("{s:o,s:s,s:I,s:I}", "name", bundle_string(name), "unit", unit, "pid",
                                    (json_int_t)pid, "most", (json_int_t)most));
    free(name);
}

static bool is_ever_lowered(const struct timeline_cpu *cpu)
{
    VEC_EACH (point, &cpu->upper_limit)
        if (point->value && point->value < MAX(cpu->highest_khz, cpu->upper_limit.items[0].value))
            return true;
    return false;
}

// A cluster's CPUs share a frequency, so its first stands for it.
static void add_frequencies(struct gathering *gathering, const struct timeline *timeline)
{
    uint8_t *classes = core_classes_find(timeline);
    for (size_t first = 0, last; first < timeline->cpus.count; first = last + 1) {
        const struct timeline_cpu *cpu = &timeline->cpus.items[first];
        for (last = first;
             last + 1 < timeline->cpus.count && timeline->cpus.items[last + 1].cluster == cpu->cluster;)
            last++;
        char *cpus = first == last ? xasprintf("CPU %zu", first) : xasprintf("CPUs %zu-%zu", first, last);
        const char *class = core_class_name(classes[first]);
        for (size_t member = first; member <= last; member++)
            json_array_append_new(gathering->cpus,
                                  json_pack("{s:s,s:I}", "class", class ? class : "", "frequency",
                                            (json_int_t)json_array_size(gathering->facts)));
        add_series(gathering, xasprintf("%s%s", cpus, cpu->polled ? ", polled" : ""), "kHz", 0,
                   cpu->highest_khz, &cpu->frequency);
        if (is_ever_lowered(cpu))
            add_series(gathering, xasprintf("%s, limit", cpus), "kHz", 0, cpu->highest_khz,
                       &cpu->upper_limit);
        free(cpus);
    }
    free(classes);
}

static const char *unit_of(const struct counter *counter)
{
    if (counter->kind != COUNTER_RESOURCE)
        return counter->kind == COUNTER_TEMPERATURE ? "millicelsius" : "count";
    return text_ends_with(counter->name, "_bytes") ? "bytes" : "count";
}

static void add_heap_series(struct gathering *gathering, const struct heap_sites *sites, char *name,
                            uint32_t pid, uint32_t site)
{
    series points = heap_sites_over_time(sites, pid, site, HEAP_STEPS);
    add_series(gathering, name, "bytes", pid, 0, &points);
    VEC_FREE(&points);
}

static int compare_sites(const void *left, const void *right)
{
    return COMPARE((*(const struct heap_site *const *)right)->retained.bytes,
                   (*(const struct heap_site *const *)left)->retained.bytes);
}

// Each process's heap, and its stacks that keep growing; those that retained most.
static void add_heaps(struct gathering *gathering, const struct profile *profile, const struct map *pids)
{
    struct heap_sites sites = heap_sites_find(profile);
    VEC(const struct heap_site *) largest = {0};
    VEC_EACH (site, &sites.list)
        if (!site->is_java && map_get(pids, site->pid))
            VEC_PUSH(&largest, site);
    VEC_SORT(&largest, compare_sites);
    struct map added = {0};
    size_t growing = 0;
    VEC_EACH (each, &largest) {
        const struct heap_site *site = *each;
        if (added.count < MAX_HEAP_SERIES && !map_get(&added, site->pid)) {
            map_put(&added, site->pid, true);
            add_heap_series(gathering, &sites, xstrdup("live heap, sampled"), site->pid, NOBODY);
        }
        if (site->trend != HEAP_GROWING || growing++ >= MAX_HEAP_SERIES)
            continue;
        char *stack = profile_describe_stack(profile, site->stack, 2);
        add_heap_series(gathering, &sites, xasprintf("leak? %s", stack), site->pid, site - sites.list.items);
        free(stack);
    }
    map_free(&added);
    VEC_FREE(&largest);
    heap_sites_free(&sites);
}

void page_add_series(struct bundle *bundle, const struct profile *profile, const struct map *pids)
{
    const struct timeline *timeline = &profile->timeline;
    struct gathering gathering = {
        profile->start_ns, json_array(), json_array(), {.name = "points", .columns = "series start value"}};
    add_frequencies(&gathering, timeline);
    bundle_set(bundle, "cpus", gathering.cpus);
    VEC_EACH (counter, &timeline->counters) {
        const struct task *task = counter->task == NOBODY ? NULL : &timeline->tasks.items[counter->task];
        uint32_t pid = task ? task->pid : counter->pid;
        if (counter->kind == COUNTER_TEMPERATURE || (pid && map_get(pids, pid)))
            add_series(&gathering,
                       task ? xasprintf("%s, %s", counter->name, task->name) : xstrdup(counter->name),
                       unit_of(counter), pid, 0, &counter->points);
    }
    add_heaps(&gathering, profile, pids);
    bundle_set(bundle, "series", gathering.facts);
    bundle_add_table(bundle, &gathering.points);
}
