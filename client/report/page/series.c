#include "client/model/core_classes.h"
#include "client/report/page/tables.h"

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
    switch (counter->resource) {
    case RESOURCE(RESIDENT_BYTES):
    case RESOURCE(ANONYMOUS_BYTES):
    case RESOURCE(SWAP_BYTES):
    case RESOURCE(READ_BYTES):
    case RESOURCE(WRITTEN_BYTES):
        return "bytes";
    default:
        return "count";
    }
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
    bundle_set(bundle, "series", gathering.facts);
    bundle_add_table(bundle, &gathering.points);
}
