#include "client/model/frame_terms.h"

#include "client/model/task_terms.h"
#include "client/text/layout.h"
#include "common/pairing/swap.h"

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const kinds[] = {"choreographer", "swap", "slice"};
    return kinds[kind];
}

static struct formatted format_percentile(const struct frame_group *group, unsigned percent)
{
    return format_duration(durations_percentile(&group->walls, percent));
}

static char *describe(const struct frame_group *group)
{
    bool same = group->budget_ns;
    return xasprintf("%s of %s frame%s over %s%s%s (p50 %s, p90 %s, p99 %s)",
                     format_count(group->over_budget).text, format_count(group->walls.count).text,
                     plural(group->walls.count), same ? "the " : "",
                     same ? format_duration(group->budget_ns).text : "", same ? " budget" : "budget",
                     format_percentile(group, 50).text, format_percentile(group, 90).text,
                     format_percentile(group, 99).text);
}

char *frame_group_headline(const struct frame_set *frames, const struct frame_group *group,
                           const struct timeline *timeline)
{
    char *figures = describe(group);
    if (frames->groups.count == 1)
        return figures;
    const struct task *task = &timeline->tasks.items[group->task];
    bool has_other_kind = false;
    VEC_EACH (other, &frames->groups)
        has_other_kind |= other->kind != group->kind && timeline->tasks.items[other->task].pid == task->pid;
    char *process = task_process_label(task);
    char *text = xasprintf("%s%s: %s", process,
                           has_other_kind && group->kind == FRAME_SWAP ? ", between swaps" : "", figures);
    free(process);
    free(figures);
    return text;
}

static bool shows_graphics(const struct timeline *timeline)
{
    VEC_EACH (task, &timeline->tasks)
        VEC_EACH (slice, &task->slices)
            if (swap_is_slice(slice->name) || slice_is_named(slice, "queueBuffer"))
                return true;
    return false;
}

static void note_left_out(const struct frame_set *frames, const struct profile *profile, string_list *notes)
{
    uint64_t paused_ns = 0;
    VEC_EACH (pause, &frames->pauses)
        paused_ns += frame_wall_ns(pause);
    if (frames->pauses.count)
        VEC_PUSH(notes,
                 xasprintf("Not counted as frames: %s pause%s between buffer swaps, %s in all, in which the "
                           "process was idle.",
                           format_count(frames->pauses.count).text, plural(frames->pauses.count),
                           format_duration(paused_ns).text));
    if (!frames->undrawn.count)
        return;
    // A game or a Flutter app has such doFrames, and shows its frames from another thread.
    bool may_swap_unseen = !frames->list.count && !shows_graphics(&profile->timeline);
    VEC_PUSH(notes,
             xasprintf("Not counted as frames: %s doFrame slice%s that drew nothing.%s",
                       format_count(frames->undrawn.count).text, plural(frames->undrawn.count),
                       may_swap_unseen ? " A game's or Flutter's frames need atrace's category gfx." : ""));
}

void frame_set_add_notes(const struct frame_set *frames, const struct profile *profile, string_list *notes)
{
    static const char *const origins[] = {[BUDGET_GIVEN] = "",
                                          [BUDGET_FROM_VSYNC] = " The budget comes from the vsync period.",
                                          [BUDGET_ASSUMED] =
                                              " No vsync was recorded, so the budget assumes 60 Hz."};
    bool late = false, inferred = false;
    VEC_EACH (group, &frames->groups) {
        late |= group->over_budget > 0;
        inferred |= group->inferred;
    }
    if (inferred)
        VEC_PUSH(notes, xstrdup("That these doFrame slices drew is inferred: the recording has no draw or "
                                "DrawFrame slice that would tell."));
    if (late || (frames->list.count && frames->budget_origin == BUDGET_ASSUMED))
        VEC_PUSH(notes, xasprintf("Over budget is an inference, not proof of a dropped frame.%s",
                                  origins[frames->budget_origin]));
    note_left_out(frames, profile, notes);
}

static int compare_slowest(const void *left, const void *right)
{
    const struct drawn_frame *a = *(const struct drawn_frame *const *)left;
    const struct drawn_frame *b = *(const struct drawn_frame *const *)right;
    return frame_wall_ns(a) != frame_wall_ns(b) ? COMPARE(frame_wall_ns(b), frame_wall_ns(a)) : COMPARE(a, b);
}

static void add_frame(json_t *object, const struct drawn_frame *frame, const struct task *task)
{
    set_known_id(object, "pid", task->pid);
    set_number(object, "tid", task->tid);
    set_text(object, "kind", frame_kind_name(frame->kind));
    set_number(object, "start_ns", frame->start_ns);
    set_number(object, "wall_ns", frame_wall_ns(frame));
    set_number(object, "ui_ns", frame->ui_ns);
    set_known_number(object, "ui_cpu_ns", frame->ui_cpu_known, frame->ui_cpu_ns);
    set_known_number(object, "render_ns", frame->render_task != NOBODY,
                     frame->render_end_ns - frame->render_start_ns);
    set_number(object, "budget_ns", frame->budget_ns);
    set_flag(object, "over_budget", frame_is_over_budget(frame));
    set_array(object, "jank");
}

// `task` is NULL where there is no group, and `group` is then empty.
static void add_group(json_t *object, const struct frame_group *group, const struct task *task)
{
    static const struct {
        const char *key;
        unsigned percent;
    } percentiles[] = {{"p50_ns", 50}, {"p90_ns", 90}, {"p99_ns", 99}, {"max_ns", 100}};
    set_known_id(object, "pid", task ? task->pid : 0);
    set_known_text(object, "process", task ? task->process_name : "");
    set_known_text(object, "kind", task ? frame_kind_name(group->kind) : "");
    set_number(object, "count", group->walls.count);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        set_known_number(object, percentiles[i].key, task,
                         durations_percentile(&group->walls, percentiles[i].percent));
    set_number(object, "over_budget", group->over_budget);
    set_number(object, "pauses", group->pauses);
    set_number(object, "paused_ns", group->paused_ns);
    set_flag(object, "inferred", group->inferred);
    // Only Android's frame timeline knows these.
    json_object_set_new(object, "app_missed", json_null());
    json_object_set_new(object, "dropped", json_null());
}

json_t *frame_set_json(const struct frame_set *frames, const struct profile *profile)
{
    static const char *const origins[] = {"given", "vsync", "assumed"};
    const struct task *tasks = profile->timeline.tasks.items;
    json_t *object = json_object();
    set_text(object, "from", "slices");
    if (frames->groups.count)
        add_group(object, frames->groups.items, &tasks[frames->groups.items->task]);
    else
        add_group(object, &(struct frame_group){0}, NULL);
    set_number(object, "budget_ns", frames->budget_ns);
    set_text(object, "budget_from", origins[frames->budget_origin]);
    set_number(object, "undrawn", frames->undrawn.count);
    json_t *groups = set_array(object, "groups"), *items = set_array(object, "items");
    VEC_EACH (group, &frames->groups)
        add_group(append_object(groups), group, &tasks[group->task]);

    VEC(const struct drawn_frame *) slowest = {0};
    VEC_EACH (frame, &frames->list)
        VEC_PUSH(&slowest, frame);
    VEC_SORT(&slowest, compare_slowest);
    VEC_EACH (frame, &slowest)
        add_frame(append_object(items), *frame, &tasks[(*frame)->task]);
    VEC_FREE(&slowest);
    return object;
}
