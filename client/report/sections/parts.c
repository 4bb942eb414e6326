#include "client/report/sections/parts.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"

void *row_for(void *items, size_t *count, size_t item_size, struct key_table *keys, const uint64_t key[4])
{
    size_t place = key_table_intern(keys, key, 4 * sizeof *key);
    void *row = (char *)items + place * item_size;
    if (place == *count) {
        memset(row, 0, item_size);
        ++*count;
    }
    return row;
}

struct table table_of(const char *const *headings)
{
    struct table table = {0};
    for (; *headings; headings++) {
        bool of_names = text_ends_with(*headings, "<");
        char *heading = xstrndup(*headings, strlen(*headings) - of_names);
        table_add_column(&table, heading, of_names ? ALIGN_LEFT : ALIGN_RIGHT);
        free(heading);
    }
    return table;
}

void page_table(struct section_page page, struct table *table, size_t count)
{
    if (!count) {
        table_free(table);
        return;
    }
    fputc('\n', page.out);
    table_print(table, page.out);
    layout_left_out(page.out, count - page_rows(page, count));
}

void cell_count(struct table *table, uint64_t count)
{
    table_add_cell(table, format_count(count).text);
}

void cell_duration(struct table *table, uint64_t ns)
{
    table_add_cell(table, ns ? format_duration(ns).text : "0");
}

void cell_time(struct table *table, const struct profile *profile, uint64_t time_ns)
{
    double from_start_ns = (double)(int64_t)(time_ns - profile->start_ns);
    table_take_cell(table, xasprintf("%.3fs", from_start_ns / NS_PER_SECOND));
}

void cell_task(struct table *table, const struct task *task)
{
    table_take_cell(table, task_label(task));
}

void cell_named_process(struct table *table, const char *name, uint32_t pid)
{
    table_take_cell(table, pid ? xasprintf("%s (%u)", *name ? name : "process", pid) : xstrdup("unknown"));
}

void cell_process(struct table *table, const struct timeline *timeline, uint32_t pid)
{
    cell_named_process(table, timeline_process(timeline, pid).name, pid);
}

void set_state_times(json_t *object, const struct state_times *times)
{
    set_number(object, "cpu_ns", times->in[TASK_RUNNING]);
    set_number(object, "runnable_ns", times->in[TASK_RUNNABLE]);
    set_number(object, "blocked_ns", state_times_blocked(times));
    set_number(object, "unknown_ns", times->unknown);
}

void set_range(json_t *object, const struct series_range *range)
{
    set_known_number(object, "first", true, range->first);
    set_known_number(object, "last", true, range->last);
    set_known_number(object, "min", true, range->min);
    set_known_number(object, "max", true, range->max);
}
