// The report's offcpu section: where the selected threads waited, and who woke them.
#include <string.h>

#include "client/model/time_view.h"
#include "client/report/sections/section.h"

enum {
    FUNCTIONS_SHOWN = 4
};

// One thread's waits with the same functions on the stack.
struct wait_sums {
    uint32_t task, stack;
    bool preempted;
    uint64_t samples, ns;
};

// One thread's sleeps that the same waker ended.
struct waker_sums {
    uint32_t task, waker; // NOBODY for an interrupt
    uint64_t count, ns;
};

struct offcpu_facts {
    const struct profile *profile;
    VEC(struct wait_sums) waits;
    VEC(struct waker_sums) wakers;
    uint64_t samples, blocked_ns, preempted_ns;
};

// For each stack, an id that is the same where only addresses differ.
static uint32_t *number_paths(const struct profile *profile)
{
    uint32_t *paths = xcalloc(profile->stacks.count, sizeof *paths);
    struct id_table known = {0};
    for (uint32_t stack = EMPTY_STACK + 1; stack < profile->stacks.count; stack++)
        paths[stack] = id_table_intern(
            &known, map_pair(paths[profile->stacks.items[stack].caller], profile_function_of(profile, stack)),
            stack);
    id_table_free(&known);
    return paths;
}

static void gather_waits(struct offcpu_facts *facts)
{
    const struct profile *profile = facts->profile;
    const struct profile_samples *samples = &profile->samples;
    uint32_t *paths = number_paths(profile);
    struct key_table keys = {0};
    for (size_t row = 0; row < samples->count; row++) {
        if (!profile->events.items[samples->event[row]].off_cpu)
            continue;
        uint32_t task = samples->thread[row];
        uint32_t stack = paths[time_view_own_stack(profile, samples->stack[row])];
        bool preempted = time_view_is_preempted(profile, row);
        struct wait_sums *sums = ROW_FOR(&facts->waits, &keys, task, stack, preempted);
        *sums =
            (struct wait_sums){task, stack, preempted, sums->samples + 1, sums->ns + samples->weight[row]};
        *(preempted ? &facts->preempted_ns : &facts->blocked_ns) += samples->weight[row];
        facts->samples++;
    }
    key_table_free(&keys);
    free(paths);
}

static void gather_wakers(struct offcpu_facts *facts)
{
    const struct timeline *timeline = &facts->profile->timeline;
    struct key_table keys = {0};
    for (uint32_t id = 0; id < timeline->tasks.count; id++) {
        const struct task *task = &timeline->tasks.items[id];
        if (!task->selected)
            continue;
        SPAN_EACH (span, &task->states, timeline->from_ns) {
            uint64_t ns = overlap_ns(span->start_ns, span->end_ns, timeline->from_ns, timeline->to_ns);
            if (!ns || (span->waker == NOBODY && !span->woken_by_interrupt))
                continue;
            struct waker_sums *sums = ROW_FOR(&facts->wakers, &keys, id, span->waker);
            *sums = (struct waker_sums){id, span->waker, sums->count + 1, sums->ns + ns};
        }
    }
    key_table_free(&keys);
}

static int compare_waits(const void *left, const void *right)
{
    const struct wait_sums *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns)
                          : COMPARE(map_pair(a->task, a->stack), map_pair(b->task, b->stack));
}

static int compare_wakers(const void *left, const void *right)
{
    const struct waker_sums *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns)
                          : COMPARE(map_pair(a->task, a->waker), map_pair(b->task, b->waker));
}

static char *headline(const struct offcpu_facts *facts)
{
    if (!facts->samples)
        return xstrdup("no waits");
    // Other tools' files may not tell the two apart.
    if (!facts->preempted_ns && facts->profile->origin.tool != TOOL_PERFD)
        return xasprintf("%s blocked or preempted, over all threads",
                         format_duration(facts->blocked_ns).text);
    return xasprintf("%s blocked and %s preempted, over all threads", format_duration(facts->blocked_ns).text,
                     format_duration(facts->preempted_ns).text);
}

static char *describe_wait(const struct profile *profile, const struct wait_sums *sums)
{
    char *functions = profile_describe_stack(profile, sums->stack, FUNCTIONS_SHOWN);
    // With no stack, the label is the only function.
    bool needs_label = sums->preempted && strcmp(functions, "[preempted]") != 0;
    char *text = xasprintf("%s%s", needs_label ? "preempted in " : "", functions);
    free(functions);
    return text;
}

static json_t *stack_json(const struct profile *profile, uint32_t stack)
{
    json_t *names = json_array();
    for (; stack != EMPTY_STACK; stack = profile->stacks.items[stack].caller)
        json_array_insert_new(names, 0,
                              json_text(profile->functions.items[profile_function_of(profile, stack)].name));
    return names;
}

static void wait_columns(struct cells *out, const void *row)
{
    const struct wait_sums *sums = row;
    const struct offcpu_facts *facts = out->context;
    COLUMNS_OF(task_columns, "Thread", &facts->profile->timeline.tasks.items[sums->task]);
    FIELD("preempted", UNIT_FLAG, sums->preempted);
    FIELD("samples", UNIT_COUNT, sums->samples);
    TEXT_COLUMN("Share", UNIT_NUMBER, format_share(sums->ns, facts->blocked_ns + facts->preempted_ns).text);
    COLUMN("total_ns", "Time", UNIT_NS, sums->ns);
    FIELD("frames", UNIT_JSON, stack_json(facts->profile, sums->stack));
    TEXT_COLUMN(out->title, UNIT_SUBJECT, TAKEN(describe_wait(facts->profile, sums)));
}

static void waker_columns(struct cells *out, const void *row)
{
    const struct waker_sums *sums = row;
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    COLUMNS_OF(task_columns, "Thread", &tasks[sums->task]);
    FIELD("waker", UNIT_JSON,
          KNOWN_IF(sums->waker != NOBODY, row_json(task_columns, &tasks[sums->waker], NULL)));
    TEXT_COLUMN(out->title, UNIT_SUBJECT,
                TAKEN(sums->waker == NOBODY ? xstrdup("a timer or another interrupt")
                                            : task_label(&tasks[sums->waker])));
    COLUMN("count", "Sleeps", UNIT_COUNT, sums->count);
    COLUMN("blocked_ns", "Blocked", UNIT_NS, sums->ns);
}

static void contents(struct cells *out, const void *gathered)
{
    const struct offcpu_facts *facts = gathered;
    FIELD("samples", UNIT_COUNT, facts->samples);
    FIELD("blocked_ns", UNIT_NS, facts->blocked_ns);
    FIELD("preempted_ns", UNIT_NS, facts->preempted_ns);
    if (facts->samples && facts->profile->origin.tool == TOOL_ART)
        PARAGRAPH("This is wall time less CPU time, so it includes waits for a CPU and ART's own pauses.");
    else if (facts->samples)
        PARAGRAPH(timeline_has(out->context, SOURCE_SCHEDULER)
                      ? "Here a wait includes the time from its wake-up until the thread had a CPU. The "
                        "table of wakers and the other sections count that as runnable."
                      : "Without the scheduler's events, wakers are unknown, and blocked time includes "
                        "the wait for a CPU after it.");
    TABLE("waits", "Waited in", ROWS(&facts->waits, wait_columns, facts));
    TABLE("wakers", "Woken by", ROWS(&facts->wakers, waker_columns));
}

void offcpu_section(const struct profile *profile, struct section_output *output)
{
    if (!timeline_has(&profile->timeline, SOURCE_OFFCPU))
        return;
    struct offcpu_facts facts = {.profile = profile};
    gather_waits(&facts);
    gather_wakers(&facts);
    VEC_SORT(&facts.waits, compare_waits);
    VEC_SORT(&facts.wakers, compare_wakers);
    section_write(output, headline(&facts), contents, &facts);
    VEC_FREE(&facts.waits);
    VEC_FREE(&facts.wakers);
}
