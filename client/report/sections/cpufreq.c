// The report's cpufreq section: each CPU's frequencies and limits, where the selected threads ran, and
// temperatures.
#include <math.h>
#include <string.h>

#include "client/analysis/residency.h"
#include "client/report/sections/section.h"
#include "common/base/text.h"

enum {
    COMMONEST_SHOWN = 3
};

struct idle_time {
    uint64_t idle_ns, known_ns;
};

struct cpu_row {
    uint32_t number;
    const struct timeline_cpu *cpu;
    struct residency residency;
    struct idle_time idle, cluster_idle; // the second only of a cluster's first CPU
};

struct zone {
    const char *name;
    struct series_range range;
};

struct cpufreq_facts {
    const struct timeline *timeline;
    VEC(struct cpu_row) cpus;
    VEC(struct zone) zones; // the hottest first
    uint64_t events;
    struct placement placement;
};

static int compare_zones(const void *left, const void *right)
{
    const struct zone *a = left, *b = right;
    return a->range.max != b->range.max ? COMPARE(b->range.max, a->range.max) : strcmp(a->name, b->name);
}

static struct formatted format_khz(double khz)
{
    struct formatted result = {"-"};
    if (khz > 0)
        snprintf(result.text, sizeof result.text, "%.0f MHz", khz / 1000);
    return result;
}

static bool is_known(const void *row, const void *context)
{
    (void)context;
    return ((const struct cpu_row *)row)->residency.known_ns;
}

// One row of text stands for a whole cluster.
static bool leads_cluster(const void *row, const void *context)
{
    const struct cpu_row *cpu = row;
    return cpu->cpu->cluster == cpu->number && is_known(row, context);
}

// "0-3", or "0,2,4".
static char *describe_cluster(const struct timeline *timeline, uint32_t leader)
{
    char *text = xstrdup("");
    const struct timeline_cpu *cpus = timeline->cpus.items;
    for (uint32_t first = leader, last; first < timeline->cpus.count; first = last + 1) {
        for (last = first; cpus[first].cluster == leader && last + 1 < timeline->cpus.count &&
                           cpus[last + 1].cluster == leader;)
            last++;
        if (cpus[first].cluster == leader)
            text_append(&text, "%s%u", first == leader ? "" : ",", first);
        if (last > first)
            text_append(&text, "-%u", last);
    }
    return text;
}

static char *headline(const struct cpufreq_facts *facts)
{
    char *line = xstrdup("");
    VEC_EACH (cpu, &facts->cpus) {
        if (!leads_cluster(cpu, NULL))
            continue;
        char *cluster = describe_cluster(facts->timeline, cpu->number);
        text_append(&line, "%s%s on CPU %s", *line ? ", " : "on average ",
                    format_khz(cpu->residency.average_khz).text, cluster);
        free(cluster);
    }
    if (!*line)
        text_append(&line, "no frequency is known");
    if (facts->placement.all.known_ns)
        text_append(&line, "; the selected threads ran at %s",
                    format_khz(facts->placement.all.average_khz).text);
    return line;
}

static int compare_by_time(const void *left, const void *right)
{
    const struct frequency_time *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->khz, b->khz);
}

static char *describe_commonest(const struct residency *residency, bool all)
{
    VEC(struct frequency_time) states = {0};
    VEC_EACH (state, &residency->states)
        VEC_PUSH(&states, *state);
    VEC_SORT(&states, compare_by_time);
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    for (size_t i = 0; i < states.count && (i < COMMONEST_SHOWN || all); i++)
        fprintf(out, "%s%s %s", i ? ", " : "", format_khz(states.items[i].khz).text,
                format_share(states.items[i].ns, residency->known_ns).text);
    fclose(out);
    VEC_FREE(&states);
    return text;
}

static void keep_lowest(void *context, int64_t khz, uint64_t ns)
{
    (void)ns;
    int64_t *lowest = context;
    *lowest = khz && (!*lowest || khz < *lowest) ? khz : *lowest;
}

// 0 if unknown.
static int64_t lowest_cap(const struct timeline *timeline, const struct timeline_cpu *cpu)
{
    int64_t lowest = 0;
    series_walk(&cpu->upper_limit, timeline->from_ns, timeline->to_ns, keep_lowest, &lowest);
    return lowest;
}

static uint64_t time_in(const struct residency *residency)
{
    return residency->known_ns + residency->unknown_ns;
}

static void add_idle_time(void *context, int64_t idleness, uint64_t ns)
{
    struct idle_time *sum = context;
    sum->idle_ns += idleness >= CPU_IDLE ? ns : 0;
    sum->known_ns += idleness != CPU_IDLENESS_UNKNOWN ? ns : 0;
}

static void frequency_time_columns(struct cells *out, const void *row)
{
    const struct frequency_time *state = row;
    FIELD("khz", UNIT_NUMBER, state->khz);
    FIELD("ns", UNIT_NS, state->ns);
}

static void residency_columns(struct cells *out, const void *row)
{
    const struct residency *residency = row;
    COLUMN("average_khz", "Average", UNIT_NUMBER,
           SHOWN_AS(KNOWN_IF(residency->known_ns, llround(residency->average_khz)),
                    format_khz(residency->average_khz).text));
    FIELD("known_ns", UNIT_NS, residency->known_ns);
    FIELD("unknown_ns", UNIT_NS, residency->unknown_ns);
    TABLE("time_in_state", NULL, ROWS(&residency->states, frequency_time_columns));
    TEXT_COLUMN("Mostly at", UNIT_SUBJECT, TAKEN(describe_commonest(residency, !out->limit)));
}

// The value that held at the range's start, and each change in it.
static json_t *changes_json(const struct timeline *timeline, const series *points)
{
    json_t *array = json_array();
    for (size_t i = series_place_at(points, timeline->from_ns);
         i < points->count && points->items[i].time_ns < timeline->to_ns; i++) {
        json_t *change = append_object(array);
        set_number(change, "time_ns", points->items[i].time_ns);
        set_known_number(change, "khz", points->items[i].value, points->items[i].value);
    }
    return array;
}

static bool has_idle_states(const struct timeline *timeline)
{
    VEC_EACH (cpu, &timeline->cpus)
        if (cpu->idleness.count)
            return true;
    return false;
}

static void cpu_columns(struct cells *out, const void *item)
{
    const struct cpu_row *row = item;
    const struct timeline *timeline = out->context;
    COLUMN("cpu", out->title, UNIT_NUMBER,
           SHOWN_AS(row->number, TAKEN(describe_cluster(timeline, row->number))));
    FIELD("cluster", UNIT_NUMBER, row->cpu->cluster);
    COLUMNS_OF(residency_columns, NULL, &row->residency);
    TEXT_COLUMN("Lowest", UNIT_NUMBER, format_khz(row->residency.states.items[0].khz).text);
    TEXT_COLUMN("Highest", UNIT_NUMBER,
                format_khz(row->residency.states.items[row->residency.states.count - 1].khz).text);
    TEXT_COLUMN("Lowest cap", UNIT_NUMBER, format_khz((double)lowest_cap(timeline, row->cpu)).text);
    FIELD("idle_ns", UNIT_NS, KNOWN_IF(row->idle.known_ns, row->idle.idle_ns));
    FIELD("awake_ns", UNIT_NS, KNOWN_IF(row->idle.known_ns, row->idle.known_ns - row->idle.idle_ns));
    if (has_idle_states(timeline))
        TEXT_COLUMN("Idle", UNIT_NUMBER,
                    row->cluster_idle.known_ns
                        ? format_share(row->cluster_idle.idle_ns, row->cluster_idle.known_ns).text
                        : "-");
    TEXT_COLUMN("Known", UNIT_NUMBER, format_share(row->residency.known_ns, time_in(&row->residency)).text);
    FIELD("polled", UNIT_FLAG, row->cpu->polled);
    TEXT_COLUMN("By", UNIT_WORDS, row->cpu->polled ? "polling" : "events");
    FIELD("hardware_min_khz", UNIT_NUMBER, NONZERO(row->cpu->lowest_khz));
    FIELD("hardware_max_khz", UNIT_NUMBER, NONZERO(row->cpu->highest_khz));
    FIELD("frequency", UNIT_JSON, changes_json(timeline, &row->cpu->frequency));
    FIELD("lower_limit", UNIT_JSON, changes_json(timeline, &row->cpu->lower_limit));
    FIELD("upper_limit", UNIT_JSON, changes_json(timeline, &row->cpu->upper_limit));
}

static bool was_run_on(const void *residency, const void *placement)
{
    (void)placement;
    return time_in(residency);
}

static void ran_on_columns(struct cells *out, const void *row)
{
    const struct residency *cpu = row;
    const struct placement *placement = out->context;
    COLUMN("cpu", out->title, UNIT_COUNT, cpu - placement->cpus.items);
    TEXT_COLUMN("Share", UNIT_NUMBER, format_share(time_in(cpu), time_in(&placement->all)).text);
    COLUMN("running_ns", placement->from_samples ? "Sampled time" : "Time", UNIT_NS, time_in(cpu));
    residency_columns(out, cpu);
}

static char *describe_temperature(int64_t millidegrees)
{
    return xasprintf("%.1f C", (double)millidegrees / 1000);
}

static void zone_columns(struct cells *out, const void *row)
{
    const struct zone *zone = row;
    COLUMN("zone", out->title, UNIT_SUBJECT, zone->name);
    FIELDS_OF(range_columns, &zone->range);
    TEXT_COLUMN("First", UNIT_NUMBER, TAKEN(describe_temperature(zone->range.first)));
    TEXT_COLUMN("Last", UNIT_NUMBER, TAKEN(describe_temperature(zone->range.last)));
    TEXT_COLUMN("Hottest", UNIT_NUMBER, TAKEN(describe_temperature(zone->range.max)));
}

static void placement_fields(struct cells *out, const void *row)
{
    const struct placement *placement = row;
    FIELD("from", UNIT_WORDS, placement->from_samples ? "samples" : "states");
    FIELD("running_ns", UNIT_NS, time_in(&placement->all));
    FIELDS_OF(residency_columns, &placement->all);
    TABLE("cpus", NULL, ROWS(&placement->cpus, ran_on_columns, placement, .where = was_run_on));
}

static void contents(struct cells *out, const void *gathered)
{
    const struct cpufreq_facts *facts = gathered;
    const struct placement *placement = &facts->placement;
    TABLE("cpus", "CPU",
          ROWS(&facts->cpus, cpu_columns, .where = out->is_text ? leads_cluster : is_known, .whole = true));
    FIELD("events", UNIT_COUNT, facts->events);
    FIELD("target", UNIT_JSON,
          KNOWN_IF(time_in(&placement->all), row_json(placement_fields, placement, NULL)));
    TABLE(NULL, "Ran on CPU",
          ROWS(&placement->cpus, ran_on_columns, placement, .where = was_run_on, .whole = true));
    TABLE("temperatures", "Thermal zone", ROWS(&facts->zones, zone_columns));
}

void cpufreq_section(const struct profile *profile, struct section_output *output)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_CPUFREQ))
        return;
    struct cpufreq_facts facts = {.timeline = timeline};
    VEC_EACH (cpu, &timeline->cpus) {
        uint32_t number = cpu - timeline->cpus.items;
        VEC_PUSH(&facts.cpus, (struct cpu_row){number, cpu, .residency = residency_of_cpu(profile, number)});
        uint64_t to_ns = MIN(timeline->to_ns, profile->end_ns);
        series_walk(&cpu->idleness, timeline->from_ns, to_ns, add_idle_time, &facts.cpus.items[number].idle);
        series_walk(&cpu->idleness, timeline->from_ns, to_ns, add_idle_time,
                    &facts.cpus.items[cpu->cluster].cluster_idle);
        facts.events += cpu->frequency_events;
    }
    VEC_EACH (counter, &timeline->counters) {
        struct series_range range;
        if (counter->kind == COUNTER_TEMPERATURE &&
            series_range(&counter->points, timeline->from_ns, timeline->to_ns, &range))
            VEC_PUSH(&facts.zones, (struct zone){counter->name, range});
    }
    VEC_SORT(&facts.zones, compare_zones);
    facts.placement = placement_find(profile);
    section_write(output, headline(&facts), contents, &facts);
    VEC_EACH (cpu, &facts.cpus)
        VEC_FREE(&cpu->residency.states);
    VEC_FREE(&facts.zones);
    VEC_FREE(&facts.cpus);
    placement_free(&facts.placement);
}
