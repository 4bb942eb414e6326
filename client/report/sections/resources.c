// The report's resources section: the selected processes' memory, faults and I/O, and their threads' context
// switches and priorities.
#include "client/report/sections/parts.h"

// A process, or a thread.
struct holder {
    uint32_t pid, task;                                     // of a process, its main thread
    const struct counter *counters[RESOURCE(PRIORITY) + 1]; // NULL where there is no reading
    struct series_range ranges[RESOURCE(PRIORITY) + 1];
};
typedef VEC(struct holder) holder_list;

struct resource_facts {
    const struct timeline *timeline;
    holder_list processes, threads;
};

static bool is_count(size_t resource)
{
    return resource >= RESOURCE(MINOR_FAULTS) && resource != RESOURCE(PRIORITY);
}

// How much a count grew.
static uint64_t growth(const struct holder *holder, Perfd__Resource resource)
{
    return MAX(holder->ranges[resource].last - holder->ranges[resource].first, 0);
}

static uint64_t size_of(const struct holder *holder)
{
    return holder->ranges[RESOURCE(RESIDENT_BYTES)].max + growth(holder, RESOURCE(VOLUNTARY_SWITCHES)) +
           growth(holder, RESOURCE(INVOLUNTARY_SWITCHES));
}

static int compare_holders(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    return size_of(a) != size_of(b) ? COMPARE(size_of(b), size_of(a))
                                    : COMPARE(map_pair(a->pid, a->task), map_pair(b->pid, b->task));
}

// A last reading would otherwise hold for ever.
static bool is_selected_and_alive(const struct timeline *timeline, const struct counter *counter)
{
    if (counter->task == NOBODY)
        return timeline_selects_process(timeline, counter->pid) &&
               timeline->tasks.items[counter->leader].process_died_ns >= timeline->from_ns;
    const struct task *task = &timeline->tasks.items[counter->task];
    return task->selected && task->died_ns >= timeline->from_ns;
}

static void *gather(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_RESOURCES))
        return NULL;
    struct resource_facts *facts = NEW(struct resource_facts);
    facts->timeline = timeline;
    struct key_table process_keys = {0}, thread_keys = {0};
    VEC_EACH (counter, &timeline->counters) {
        bool of_thread = counter->task != NOBODY;
        struct series_range range;
        if (counter->kind != COUNTER_RESOURCE || !is_selected_and_alive(timeline, counter) ||
            !series_range(&counter->points, timeline->from_ns, timeline->to_ns, &range))
            continue;
        struct holder *holder = of_thread ? ROW_FOR(&facts->threads, &thread_keys, counter->task)
                                          : ROW_FOR(&facts->processes, &process_keys, counter->leader);
        holder->pid = counter->pid;
        holder->task = of_thread ? counter->task : counter->leader;
        holder->counters[counter->resource] = counter;
        holder->ranges[counter->resource] = range;
    }
    key_table_free(&process_keys);
    key_table_free(&thread_keys);
    VEC_SORT(&facts->processes, compare_holders);
    VEC_SORT(&facts->threads, compare_holders);
    return facts;
}

static char *headline(const void *gathered)
{
    const struct resource_facts *facts = gathered;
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
    return xasprintf("at most %s resident%s; " COUNTED " (%s major); %s context switch%s",
                     format_size(facts->processes.items[0].ranges[RESOURCE(RESIDENT_BYTES)].max).text,
                     facts->processes.count > 1 ? " in one process" : "", COUNT_OF_NOUN(faults, "page fault"),
                     format_count(major_faults).text, format_count(switches).text, switches == 1 ? "" : "es");
}

static void cell_reading(struct table *table, const struct holder *holder, Perfd__Resource resource,
                         struct formatted (*format)(uint64_t))
{
    uint64_t value = is_count(resource) ? growth(holder, resource) : (uint64_t)holder->ranges[resource].max;
    table_add_cell(table, holder->counters[resource] ? format(value).text : "-");
}

static void print(const void *gathered, struct section_page page)
{
    const struct resource_facts *facts = gathered;
    if (facts->processes.count)
        layout_paragraph(page.out, "",
                         "These are read about ten times a second, so a process that lives for less can be "
                         "missed. Read and Written include the children that a process has waited for.");
    struct table table =
        TABLE_OF("Peak RSS", "Anonymous", "Swap", "Minor faults", "Major", "Read", "Written", "Process<");
    for (size_t i = 0; i < page_rows(page, facts->processes.count); i++) {
        const struct holder *process = &facts->processes.items[i];
        for (Perfd__Resource resource = 0; resource <= RESOURCE(WRITTEN_BYTES); resource++)
            cell_reading(&table, process, resource,
                         resource == RESOURCE(MINOR_FAULTS) || resource == RESOURCE(MAJOR_FAULTS)
                             ? format_count
                             : format_size);
        cell_named_process(&table, facts->timeline->tasks.items[process->task].process_name, process->pid);
    }
    page_table(page, &table, facts->processes.count);

    table = TABLE_OF("Times blocked", "Preempted", "Priority", "Thread<");
    for (size_t i = 0; i < page_rows(page, facts->threads.count); i++) {
        const struct holder *thread = &facts->threads.items[i];
        const struct series_range *priority = &thread->ranges[RESOURCE(PRIORITY)];
        cell_reading(&table, thread, RESOURCE(VOLUNTARY_SWITCHES), format_count);
        cell_reading(&table, thread, RESOURCE(INVOLUNTARY_SWITCHES), format_count);
        if (priority->min == priority->max)
            cell_reading(&table, thread, RESOURCE(PRIORITY), format_count);
        else
            table_take_cell(&table, xasprintf("%d to %d", (int)priority->min, (int)priority->max));
        cell_task(&table, &facts->timeline->tasks.items[thread->task]);
    }
    page_table(page, &table, facts->threads.count);
}

static void set_readings(json_t *object, const struct timeline *timeline, const struct holder *holder)
{
    json_t *over_time = json_object();
    for (size_t resource = 0; resource < COUNT_OF(holder->counters); resource++) {
        const struct counter *counter = holder->counters[resource];
        if (!counter)
            continue;
        if (is_count(resource)) {
            set_number(object, counter->name, growth(holder, resource));
        } else {
            json_t *range = json_object();
            set_range(range, &holder->ranges[resource]);
            json_object_set_new(object, counter->name, range);
        }
        json_t *points = set_array(over_time, counter->name);
        VEC_EACH (point, &counter->points)
            if (timeline_selects(timeline, point->time_ns))
                json_array_append_new(
                    points, json_pack("[I,I]", (json_int_t)point->time_ns, (json_int_t)point->value));
    }
    json_object_set_new(object, "readings", over_time);
}

static json_t *json(const void *gathered)
{
    const struct resource_facts *facts = gathered;
    json_t *resources = json_object(), *array = set_array(resources, "processes");
    VEC_EACH (process, &facts->processes) {
        json_t *object = append_object(array);
        set_known_id(object, "pid", process->pid);
        set_known_text(object, "process", facts->timeline->tasks.items[process->task].process_name);
        set_readings(object, facts->timeline, process);
    }
    array = set_array(resources, "threads");
    VEC_EACH (thread, &facts->threads) {
        json_t *object = append_object(array);
        set_task(object, &facts->timeline->tasks.items[thread->task]);
        set_readings(object, facts->timeline, thread);
    }
    return resources;
}

static void release(void *gathered)
{
    struct resource_facts *facts = gathered;
    VEC_FREE(&facts->processes);
    VEC_FREE(&facts->threads);
    free(facts);
}

const struct section resources_section = {"resources", gather, headline, print, json, release};
