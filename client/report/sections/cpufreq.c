// The report's cpufreq section: each CPU's frequencies and limits, where the selected threads ran, and
// temperatures.
#include <math.h>
#include <string.h>

#include "client/analysis/residency.h"
#include "client/report/sections/parts.h"

enum {
    COMMONEST_SHOWN = 3
};

struct cpufreq_facts {
    const struct profile *profile;
    VEC(struct residency) cpus; // by number
    struct placement placement;
};

static void *gather(const struct profile *profile)
{
    if (!timeline_has(&profile->timeline, SOURCE_CPUFREQ))
        return NULL;
    struct cpufreq_facts *facts = NEW(struct cpufreq_facts);
    facts->profile = profile;
    for (uint32_t cpu = 0; cpu < profile->timeline.cpus.count; cpu++)
        VEC_PUSH(&facts->cpus, residency_of_cpu(profile, cpu));
    facts->placement = placement_find(profile);
    return facts;
}

static struct formatted format_khz(double khz)
{
    struct formatted result = {"-"};
    if (khz > 0)
        snprintf(result.text, sizeof result.text, "%.0f MHz", khz / 1000);
    return result;
}

// One row of text stands for a whole cluster.
static bool leads_cluster(const struct cpufreq_facts *facts, uint32_t cpu)
{
    return facts->profile->timeline.cpus.items[cpu].cluster == cpu && facts->cpus.items[cpu].known_ns;
}

// "0-3", or "0,2,4".
static void print_cluster(FILE *out, const struct timeline *timeline, uint32_t leader)
{
    const struct timeline_cpu *cpus = timeline->cpus.items;
    for (uint32_t first = leader, last; first < timeline->cpus.count; first = last + 1) {
        for (last = first; cpus[first].cluster == leader && last + 1 < timeline->cpus.count &&
                           cpus[last + 1].cluster == leader;)
            last++;
        if (cpus[first].cluster == leader)
            fprintf(out, "%s%u", first == leader ? "" : ",", first);
        if (last > first)
            fprintf(out, "-%u", last);
    }
}

static char *headline(const void *gathered)
{
    const struct cpufreq_facts *facts = gathered;
    char *line;
    size_t size;
    FILE *out = must_allocate(open_memstream(&line, &size));
    for (uint32_t cpu = 0; cpu < facts->cpus.count; cpu++) {
        if (!leads_cluster(facts, cpu))
            continue;
        fprintf(out, "%s%s on CPU ", ftell(out) ? ", " : "on average ",
                format_khz(facts->cpus.items[cpu].average_khz).text);
        print_cluster(out, &facts->profile->timeline, cpu);
    }
    if (!ftell(out))
        fputs("no frequency is known", out);
    if (facts->placement.all.known_ns)
        fprintf(out, "; the selected threads ran at %s", format_khz(facts->placement.all.average_khz).text);
    fclose(out);
    return line;
}

static int compare_by_time(const void *left, const void *right)
{
    const struct frequency_time *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->khz, b->khz);
}

static void cell_commonest(struct table *table, const struct residency *residency, struct section_page page)
{
    VEC(struct frequency_time) states = {0};
    VEC_EACH (state, &residency->states)
        VEC_PUSH(&states, *state);
    VEC_SORT(&states, compare_by_time);
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    for (size_t i = 0; i < states.count && (i < COMMONEST_SHOWN || !page.limit); i++)
        fprintf(out, "%s%s %s", i ? ", " : "", format_khz(states.items[i].khz).text,
                format_share(states.items[i].ns, residency->known_ns).text);
    fclose(out);
    table_take_cell(table, text);
    VEC_FREE(&states);
}

static void keep_lowest(void *context, int64_t khz, uint64_t ns)
{
    (void)ns;
    int64_t *lowest = context;
    *lowest = khz && (!*lowest || khz < *lowest) ? khz : *lowest;
}

// 0 if unknown.
static int64_t lowest_cap(const struct timeline *timeline, uint32_t cpu)
{
    int64_t lowest = 0;
    series_walk(&timeline->cpus.items[cpu].upper_limit, timeline->from_ns, timeline->to_ns, keep_lowest,
                &lowest);
    return lowest;
}

static uint64_t time_in(const struct residency *residency)
{
    return residency->known_ns + residency->unknown_ns;
}

static void print_clusters(const struct cpufreq_facts *facts, struct section_page page)
{
    const struct timeline *timeline = &facts->profile->timeline;
    struct table table =
        TABLE_OF("CPU", "Average", "Lowest", "Highest", "Lowest cap", "Known", "By<", "Mostly at<");
    size_t rows = 0;
    for (uint32_t cpu = 0; cpu < facts->cpus.count; cpu++) {
        const struct residency *residency = &facts->cpus.items[cpu];
        if (!leads_cluster(facts, cpu))
            continue;
        char *cluster;
        size_t size;
        FILE *out = must_allocate(open_memstream(&cluster, &size));
        print_cluster(out, timeline, cpu);
        fclose(out);
        table_take_cell(&table, cluster);
        table_add_cell(&table, format_khz(residency->average_khz).text);
        table_add_cell(&table, format_khz(residency->states.items[0].khz).text);
        table_add_cell(&table, format_khz(residency->states.items[residency->states.count - 1].khz).text);
        table_add_cell(&table, format_khz((double)lowest_cap(timeline, cpu)).text);
        table_add_cell(&table, format_share(residency->known_ns, time_in(residency)).text);
        table_add_cell(&table, timeline->cpus.items[cpu].polled ? "polling" : "events");
        cell_commonest(&table, residency, page);
        rows++;
    }
    page_table((struct section_page){page.out, 0}, &table, rows);
}

static void print_placement(const struct placement *placement, struct section_page page)
{
    struct table table = TABLE_OF("Ran on CPU", "Share", placement->from_samples ? "Sampled time" : "Time",
                                  "Average", "Mostly at<");
    size_t rows = 0;
    VEC_EACH (cpu, &placement->cpus) {
        if (!time_in(cpu))
            continue;
        cell_count(&table, cpu - placement->cpus.items);
        table_add_cell(&table, format_share(time_in(cpu), time_in(&placement->all)).text);
        cell_duration(&table, time_in(cpu));
        table_add_cell(&table, format_khz(cpu->average_khz).text);
        cell_commonest(&table, cpu, page);
        rows++;
    }
    page_table((struct section_page){page.out, 0}, &table, rows);
}

struct zone {
    const char *name;
    struct series_range range;
};

static int compare_zones(const void *left, const void *right)
{
    const struct zone *a = left, *b = right;
    return a->range.max != b->range.max ? COMPARE(b->range.max, a->range.max) : strcmp(a->name, b->name);
}

typedef VEC(struct zone) zone_list;

// The hottest first.
static zone_list find_zones(const struct timeline *timeline)
{
    zone_list zones = {0};
    VEC_EACH (counter, &timeline->counters) {
        struct series_range range;
        if (counter->kind == COUNTER_TEMPERATURE &&
            series_range(&counter->points, timeline->from_ns, timeline->to_ns, &range))
            VEC_PUSH(&zones, (struct zone){counter->name, range});
    }
    VEC_SORT(&zones, compare_zones);
    return zones;
}

static void print(const void *gathered, struct section_page page)
{
    const struct cpufreq_facts *facts = gathered;
    print_clusters(facts, page);
    print_placement(&facts->placement, page);

    zone_list zones = find_zones(&facts->profile->timeline);
    struct table table = TABLE_OF("First", "Last", "Hottest", "Thermal zone<");
    for (size_t i = 0; i < page_rows(page, zones.count); i++) {
        const struct series_range *range = &zones.items[i].range;
        const int64_t readings[] = {range->first, range->last, range->max};
        for (size_t reading = 0; reading < COUNT_OF(readings); reading++)
            table_take_cell(&table, xasprintf("%.1f C", (double)readings[reading] / 1000));
        table_add_cell(&table, zones.items[i].name);
    }
    page_table(page, &table, zones.count);
    VEC_FREE(&zones);
}

static void set_residency(json_t *object, const struct residency *residency)
{
    set_known_number(object, "average_khz", residency->known_ns, llround(residency->average_khz));
    set_number(object, "known_ns", residency->known_ns);
    set_number(object, "unknown_ns", residency->unknown_ns);
    json_t *states = set_array(object, "time_in_state");
    VEC_EACH (state, &residency->states)
        json_array_append_new(
            states, json_pack("{s:I,s:I}", "khz", (json_int_t)state->khz, "ns", (json_int_t)state->ns));
}

// The value that held at the range's start, and each change in it.
static void set_changes(json_t *object, const char *key, const struct timeline *timeline,
                        const series *points)
{
    json_t *array = set_array(object, key);
    for (size_t i = series_place_at(points, timeline->from_ns);
         i < points->count && points->items[i].time_ns < timeline->to_ns; i++) {
        json_t *change = append_object(array);
        set_number(change, "time_ns", points->items[i].time_ns);
        set_known_number(change, "khz", points->items[i].value, points->items[i].value);
    }
}

static void set_cpu(json_t *object, const struct cpufreq_facts *facts, uint32_t number)
{
    const struct timeline *timeline = &facts->profile->timeline;
    const struct timeline_cpu *cpu = &timeline->cpus.items[number];
    set_number(object, "cpu", number);
    set_number(object, "cluster", cpu->cluster);
    set_residency(object, &facts->cpus.items[number]);
    set_flag(object, "polled", cpu->polled);
    set_known_number(object, "hardware_min_khz", cpu->lowest_khz, cpu->lowest_khz);
    set_known_number(object, "hardware_max_khz", cpu->highest_khz, cpu->highest_khz);
    set_changes(object, "frequency", timeline, &cpu->frequency);
    set_changes(object, "lower_limit", timeline, &cpu->lower_limit);
    set_changes(object, "upper_limit", timeline, &cpu->upper_limit);
}

static json_t *placement_json(const struct placement *placement)
{
    if (!time_in(&placement->all))
        return json_null();
    json_t *object = json_object();
    set_text(object, "from", placement->from_samples ? "samples" : "states");
    set_number(object, "running_ns", time_in(&placement->all));
    set_residency(object, &placement->all);
    json_t *cpus = set_array(object, "cpus");
    VEC_EACH (residency, &placement->cpus) {
        if (!time_in(residency))
            continue;
        json_t *cpu = append_object(cpus);
        set_number(cpu, "cpu", residency - placement->cpus.items);
        set_number(cpu, "running_ns", time_in(residency));
        set_residency(cpu, residency);
    }
    return object;
}

static json_t *json(const void *gathered)
{
    const struct cpufreq_facts *facts = gathered;
    const struct timeline *timeline = &facts->profile->timeline;
    json_t *cpufreq = json_object(), *cpus = set_array(cpufreq, "cpus");
    uint64_t events = 0;
    for (uint32_t cpu = 0; cpu < facts->cpus.count; cpu++) {
        events += timeline->cpus.items[cpu].frequency_events;
        if (facts->cpus.items[cpu].known_ns)
            set_cpu(append_object(cpus), facts, cpu);
    }
    set_number(cpufreq, "events", events);
    json_object_set_new(cpufreq, "target", placement_json(&facts->placement));

    zone_list zones = find_zones(timeline);
    json_t *temperatures = set_array(cpufreq, "temperatures");
    VEC_EACH (zone, &zones) {
        json_t *object = append_object(temperatures);
        set_text(object, "zone", zone->name);
        set_range(object, &zone->range);
    }
    VEC_FREE(&zones);
    return cpufreq;
}

static void release(void *gathered)
{
    struct cpufreq_facts *facts = gathered;
    VEC_EACH (cpu, &facts->cpus)
        VEC_FREE(&cpu->states);
    VEC_FREE(&facts->cpus);
    placement_free(&facts->placement);
    free(facts);
}

const struct section cpufreq_section = {"cpufreq", gather, headline, print, json, release};
