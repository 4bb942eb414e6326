#include "client/analysis/line_costs.h"

#include <string.h>

#include "client/text/names.h"

// Gives each frame of the function its row, counted from 1.
static uint32_t *add_rows(const struct profile *profile, const char *name, line_cost_list *lines)
{
    uint32_t *rows = xcalloc(profile->stack_frames.count + 1, sizeof *rows);
    struct key_table keys = {0};
    for (size_t id = 0; id < profile->stack_frames.count; id++) {
        const struct stack_frame *frame = &profile->stack_frames.items[id];
        if (!name_matches(profile->functions.items[frame->function].name, name))
            continue;
        const char *source = frame->line ? frame->source : "";
        const uint64_t key[] = {map_pair(frame->function, frame->line), text_key(source)};
        rows[id] = key_table_intern(&keys, key, sizeof key) + 1;
        if (rows[id] > lines->count)
            VEC_PUSH(lines,
                     (struct line_cost){.function = frame->function, .source = source, .line = frame->line});
    }
    key_table_free(&keys);
    return rows;
}

// A sample counts once for a line, however often recursion has put the line on its stack.
static void add_stacks(const struct profile *profile, const struct cost *costs, const uint32_t *rows,
                       line_cost_list *lines)
{
    const struct profile_stack *stacks = profile->stacks.items;
    // For each stack, the innermost part of it that ends in the function.
    uint32_t *nearest = xcalloc(profile->stacks.count, sizeof *nearest);
    uint32_t *counted_for = xcalloc(lines->count, sizeof *counted_for);
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        nearest[id] = rows[stacks[id].frame] ? id : nearest[stacks[id].caller];
        for (uint32_t at = nearest[id]; at && costs[id].samples; at = nearest[stacks[at].caller]) {
            size_t row = rows[stacks[at].frame] - 1;
            if (at == id)
                cost_add(&lines->items[row].self, costs[id]);
            if (counted_for[row] != id)
                cost_add(&lines->items[row].total, costs[id]);
            counted_for[row] = id;
        }
    }
    free(counted_for);
    free(nearest);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    int order = a->function != b->function ? COMPARE(a->function, b->function) : strcmp(a->source, b->source);
    return order ? order : COMPARE(a->line, b->line);
}

line_cost_list line_costs_tally(const struct profile *profile, uint32_t event, const char *name)
{
    line_cost_list lines = {0};
    uint32_t *rows = add_rows(profile, name, &lines);
    const struct profile_samples *samples = &profile->samples;
    struct cost *costs = xcalloc(profile->stacks.count, sizeof *costs);
    for (size_t i = 0; i < samples->count; i++)
        if (samples->event[i] == event)
            cost_add(&costs[samples->stack[i]], (struct cost){1, samples->weight[i]});
    if (lines.count)
        add_stacks(profile, costs, rows, &lines);
    free(costs);
    free(rows);

    size_t kept = 0;
    VEC_EACH (line, &lines)
        if (line->total.samples)
            lines.items[kept++] = *line;
    lines.count = kept;
    VEC_SORT(&lines, compare_lines);
    return lines;
}
