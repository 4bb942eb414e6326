// The report's resources section: the selected processes' memory, faults and I/O, and their threads' context
// switches and priorities.
#include "client/model/counters.h"
#include "client/report/sections/section.h"
#include "common/base/text.h"

// Of a process, or of a thread.
struct usage {
    uint32_t pid, task;                             // of a process, its main thread
    const struct counter *counters[RESOURCE_COUNT]; // NULL where there is no reading
    struct series_range ranges[RESOURCE_COUNT];
};
typedef VEC(struct usage) usage_list;

struct resource_facts {
    usage_list processes, threads;
    bool has_counts; // other tools record only memory
};

// How much a count grew.
static uint64_t growth(const struct usage *usage, Perfd__Resource resource)
{
    return MAX(usage->ranges[resource].last - usage->ranges[resource].first, 0);
}

static uint64_t size_of(const struct usage *usage)
{
    return usage->ranges[RESOURCE(RESIDENT_BYTES)].max + growth(usage, RESOURCE(VOLUNTARY_SWITCHES)) +
           growth(usage, RESOURCE(INVOLUNTARY_SWITCHES));
}

static int compare_usages(const void *left, const void *right)
{
    const struct usage *a = left, *b = right;
    return size_of(a) != size_of(b) ? COMPARE(size_of(b), size_of(a))
                                    : COMPARE(map_pair(a->pid, a->task), map_pair(b->pid, b->task));
}

static char *headline(const struct resource_facts *facts)
{
    uint64_t faults = 0, major_faults = 0, switches = 0;
    VEC_EACH (process, &facts->processes) {
        major_faults += growth(process, RESOURCE(MAJOR_FAULTS));
        faults += growth(process, RESOURCE(MINOR_FAULTS)) + growth(process, RESOURCE(MAJOR_FAULTS));
    }
    VEC_EACH (thread, &facts->threads)
        switches += size_of(thread);
    if (!facts->processes.count)
        return facts->threads.count
                   ? xasprintf("%s context switch%s; memory, faults and I/O are known only of "
                               "whole processes",
                               format_count(switches).text, switches == 1 ? "" : "es")
                   : xstrdup("no process was read");
    const struct usage *largest = facts->processes.items;
    char *text = largest->counters[RESOURCE(RESIDENT_BYTES)]
                     ? xasprintf("at most %s resident%s",
                                 format_size(largest->ranges[RESOURCE(RESIDENT_BYTES)].max).text,
                                 facts->processes.count > 1 ? " in one process" : "")
                     : xstrdup("only parts of the processes' memory are known");
    if (facts->has_counts)
        text_append(&text, "; " COUNTED " (%s major); %s context switch%s",
                    COUNT_OF_NOUN(faults, "page fault"), format_count(major_faults).text,
                    format_count(switches).text, switches == 1 ? "" : "es");
    return text;
}

static struct value reading_of(const struct usage *usage, Perfd__Resource resource)
{
    return KNOWN_IF(usage->counters[resource], trace_resource_facts(resource)->is_count
                                                   ? growth(usage, resource)
                                                   : (uint64_t)usage->ranges[resource].max);
}

static struct value priority_of(const struct usage *thread)
{
    const struct series_range *range = &thread->ranges[RESOURCE(PRIORITY)];
    return range->min == range->max ? reading_of(thread, RESOURCE(PRIORITY))
                                    : TAKEN(xasprintf("%d to %d", (int)range->min, (int)range->max));
}

static json_t *readings_json(const struct timeline *timeline, const struct usage *usage)
{
    json_t *over_time = json_object();
    for (size_t resource = 0; resource < COUNT_OF(usage->counters); resource++) {
        const struct counter *counter = usage->counters[resource];
        if (!counter)
            continue;
        json_t *points = set_array(over_time, counter->name);
        VEC_EACH (point, &counter->points)
            if (timeline_selects(timeline, point->time_ns))
                json_array_append_new(
                    points, json_pack("[I,I]", (json_int_t)point->time_ns, (json_int_t)point->value));
    }
    return over_time;
}

// A key for each resource that was read.
static void reading_fields(struct cells *out, const void *row)
{
    const struct usage *usage = row;
    for (size_t resource = 0; out->has_row && resource < COUNT_OF(usage->counters); resource++) {
        const struct counter *counter = usage->counters[resource];
        if (counter && trace_resource_facts(resource)->is_count)
            FIELD(counter->name, UNIT_COUNT, growth(usage, resource));
        else if (counter)
            FIELD(counter->name, UNIT_JSON, row_json(range_columns, &usage->ranges[resource], NULL));
    }
    FIELD("readings", UNIT_JSON, readings_json(out->context, usage));
}

static void process_columns(struct cells *out, const void *row)
{
    const struct usage *process = row;
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    FIELD("pid", UNIT_NUMBER, NONZERO(process->pid));
    COLUMN("process", out->title, UNIT_SUBJECT,
           SHOWN_AS(NONEMPTY(tasks[process->task].process_name),
                    TAKEN(process_label(tasks[process->task].process_name, process->pid))));
    static const struct {
        const char *heading;
        Perfd__Resource resource;
    } columns[] = {
        {"Peak RSS", RESOURCE(RESIDENT_BYTES)}, {"Anonymous", RESOURCE(ANONYMOUS_BYTES)},
        {"File", RESOURCE(FILE_BYTES)},         {"Shared", RESOURCE(SHARED_BYTES)},
        {"Swap", RESOURCE(SWAP_BYTES)},         {"DMA", RESOURCE(DMA_BUFFER_BYTES)},
        {"GPU", RESOURCE(GPU_BYTES)},           {"Minor faults", RESOURCE(MINOR_FAULTS)},
        {"Major", RESOURCE(MAJOR_FAULTS)},      {"Read", RESOURCE(READ_BYTES)},
        {"Written", RESOURCE(WRITTEN_BYTES)},
    };
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        Perfd__Resource resource = columns[i].resource;
        bool of_faults = resource == RESOURCE(MINOR_FAULTS) || resource == RESOURCE(MAJOR_FAULTS);
        TEXT_COLUMN(columns[i].heading, of_faults ? UNIT_COUNT : UNIT_BYTES, reading_of(process, resource));
    }
    FIELDS_OF(reading_fields, process);
}

static void thread_columns(struct cells *out, const void *row)
{
    const struct usage *thread = row;
    const struct timeline *timeline = out->context;
    COLUMNS_OF(task_columns, out->title, &timeline->tasks.items[thread->task]);
    TEXT_COLUMN("Times blocked", UNIT_COUNT, reading_of(thread, RESOURCE(VOLUNTARY_SWITCHES)));
    TEXT_COLUMN("Preempted", UNIT_COUNT, reading_of(thread, RESOURCE(INVOLUNTARY_SWITCHES)));
    TEXT_COLUMN("Priority", UNIT_COUNT, priority_of(thread));
    FIELDS_OF(reading_fields, thread);
}

static void contents(struct cells *out, const void *gathered)
{
    const struct resource_facts *facts = gathered;
    if (facts->processes.count && facts->has_counts)
        PARAGRAPH("These are read about ten times a second, so a process that lives for less can be "
                  "missed. Read and Written include the children that a process has waited for.");
    TABLE("processes", "Process", ROWS(&facts->processes, process_columns));
    TABLE("threads", "Thread", ROWS(&facts->threads, thread_columns));
}

void resources_section(const struct profile *profile, struct section_output *output)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_RESOURCES))
        return;
    struct resource_facts facts = {.has_counts = profile->origin.tool == TOOL_PERFD};
    struct key_table process_keys = {0}, thread_keys = {0};
    VEC_EACH (counter, &timeline->counters) {
        bool of_thread = counter->task != NOBODY;
        struct series_range range;
        if (counter->kind != COUNTER_RESOURCE || !counter_is_selected(timeline, counter) ||
            !series_range(&counter->points, timeline->from_ns, timeline->to_ns, &range))
            continue;
        struct usage *usage = of_thread ? ROW_FOR(&facts.threads, &thread_keys, counter->task)
                                        : ROW_FOR(&facts.processes, &process_keys, counter->leader);
        usage->pid = counter->pid;
        usage->task = of_thread ? counter->task : counter->leader;
        usage->counters[counter->resource] = counter;
        usage->ranges[counter->resource] = range;
    }
    key_table_free(&process_keys);
    key_table_free(&thread_keys);
    VEC_SORT(&facts.processes, compare_usages);
    VEC_SORT(&facts.threads, compare_usages);
    section_write(output, headline(&facts), contents, &facts);
    VEC_FREE(&facts.processes);
    VEC_FREE(&facts.threads);
}
