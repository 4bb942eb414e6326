// The report's offcpu section: where the selected threads waited, and who woke them.
#include <string.h>

#include "client/model/time_view.h"
#include "client/report/sections/parts.h"

enum {
    FRAMES_SHOWN = 4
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
        uint32_t task = profile->timeline.task_of_thread.items[samples->thread[row]];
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
        for (size_t i = 0; task->selected && i < task->states.count; i++) {
            const struct state_span *span = &task->states.items[i];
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

static void *gather(const struct profile *profile)
{
    if (!timeline_has(&profile->timeline, SOURCE_OFFCPU))
        return NULL;
    struct offcpu_facts *facts = NEW(struct offcpu_facts);
    facts->profile = profile;
    gather_waits(facts);
    gather_wakers(facts);
    VEC_SORT(&facts->waits, compare_waits);
    VEC_SORT(&facts->wakers, compare_wakers);
    return facts;
}

static char *headline(const void *gathered)
{
    const struct offcpu_facts *facts = gathered;
    if (!facts->samples)
        return xstrdup("no waits");
    return xasprintf("%s blocked and %s preempted, over all threads", format_duration(facts->blocked_ns).text,
                     format_duration(facts->preempted_ns).text);
}

static void print(const void *gathered, struct section_page page)
{
    const struct offcpu_facts *facts = gathered;
    const struct task *tasks = facts->profile->timeline.tasks.items;
    if (facts->samples)
        layout_paragraph(
            page.out, "",
            timeline_has(&facts->profile->timeline, SOURCE_SCHEDULER)
                ? "Here a wait includes the time from its wake-up until the thread had a CPU. The "
                  "table of wakers and the other sections count that as runnable."
                : "Without the scheduler's events, wakers are unknown, and blocked time includes "
                  "the wait for a CPU after it.");
    struct table table = TABLE_OF("Share", "Time", "Thread<", "Waited in<");
    for (size_t i = 0; i < page_rows(page, facts->waits.count); i++) {
        const struct wait_sums *sums = &facts->waits.items[i];
        table_add_cell(&table, format_share(sums->ns, facts->blocked_ns + facts->preempted_ns).text);
        cell_duration(&table, sums->ns);
        cell_task(&table, &tasks[sums->task]);
        char *frames = profile_describe_stack(facts->profile, sums->stack, FRAMES_SHOWN);
        // With no stack, the label is the only frame.
        bool needs_label = sums->preempted && strcmp(frames, "[preempted]") != 0;
        table_take_cell(&table, xasprintf("%s%s", needs_label ? "preempted in " : "", frames));
        free(frames);
    }
    page_table(page, &table, facts->waits.count);

    table = TABLE_OF("Sleeps", "Blocked", "Thread<", "Woken by<");
    for (size_t i = 0; i < page_rows(page, facts->wakers.count); i++) {
        const struct waker_sums *sums = &facts->wakers.items[i];
        cell_count(&table, sums->count);
        cell_duration(&table, sums->ns);
        cell_task(&table, &tasks[sums->task]);
        table_take_cell(&table, sums->waker == NOBODY ? xstrdup("a timer or another interrupt")
                                                      : task_label(&tasks[sums->waker]));
    }
    page_table(page, &table, facts->wakers.count);
}

static json_t *json(const void *gathered)
{
    const struct offcpu_facts *facts = gathered;
    const struct profile *profile = facts->profile;
    const struct task *tasks = profile->timeline.tasks.items;
    json_t *offcpu = json_object();
    set_number(offcpu, "samples", facts->samples);
    set_number(offcpu, "blocked_ns", facts->blocked_ns);
    set_number(offcpu, "preempted_ns", facts->preempted_ns);
    json_t *array = set_array(offcpu, "waits");
    VEC_EACH (sums, &facts->waits) {
        json_t *object = append_object(array);
        set_task(object, &tasks[sums->task]);
        set_flag(object, "preempted", sums->preempted);
        set_number(object, "samples", sums->samples);
        set_number(object, "total_ns", sums->ns);
        json_t *frames = set_array(object, "frames");
        for (uint32_t stack = sums->stack; stack != EMPTY_STACK; stack = profile->stacks.items[stack].caller)
            json_array_insert_new(
                frames, 0, json_text(profile->functions.items[profile_function_of(profile, stack)].name));
    }
    array = set_array(offcpu, "wakers");
    VEC_EACH (sums, &facts->wakers) {
        json_t *object = append_object(array), *waker = sums->waker == NOBODY ? json_null() : json_object();
        set_task(object, &tasks[sums->task]);
        if (sums->waker != NOBODY)
            set_task(waker, &tasks[sums->waker]);
        json_object_set_new(object, "waker", waker);
        set_number(object, "count", sums->count);
        set_number(object, "blocked_ns", sums->ns);
    }
    return offcpu;
}

static void release(void *gathered)
{
    struct offcpu_facts *facts = gathered;
    VEC_FREE(&facts->waits);
    VEC_FREE(&facts->wakers);
    free(facts);
}

const struct section offcpu_section = {"offcpu", gather, headline, print, json, release};
