#include "client/model/frame_terms.h"

#include "client/model/task_terms.h"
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

static void frame_columns(struct cells *out, const void *row)
{
    const struct drawn_frame *frame = row;
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    FIELD("pid", UNIT_NUMBER, NONZERO(tasks[frame->task].pid));
    FIELD("tid", UNIT_NUMBER, tasks[frame->task].tid);
    FIELD("kind", UNIT_WORDS, frame_kind_name(frame->kind));
    FIELD("start_ns", UNIT_TIME, frame->start_ns);
    FIELD("wall_ns", UNIT_NS, frame_wall_ns(frame));
    FIELD("ui_ns", UNIT_NS, frame->ui_ns);
    FIELD("ui_cpu_ns", UNIT_NS, KNOWN_IF(frame->ui_cpu_known, frame->ui_cpu_ns));
    FIELD("render_ns", UNIT_NS,
          KNOWN_IF(frame->render_task != NOBODY, frame->render_end_ns - frame->render_start_ns));
    FIELD("budget_ns", UNIT_NS, frame->budget_ns);
    FIELD("over_budget", UNIT_FLAG, frame_is_over_budget(frame));
    FIELD("jank", UNIT_JSON, json_array());
}

static json_t *slowest_first_json(const struct frame_set *frames, const struct timeline *timeline)
{
    VEC(const struct drawn_frame *) slowest = {0};
    VEC_EACH (frame, &frames->list)
        VEC_PUSH(&slowest, frame);
    VEC_SORT(&slowest, compare_slowest);
    json_t *array = json_array();
    VEC_EACH (frame, &slowest)
        json_array_append_new(array, row_json(frame_columns, *frame, timeline));
    VEC_FREE(&slowest);
    return array;
}

// A set without frames has the figures of a group that belongs to nobody.
static const struct frame_group no_group = {.task = NOBODY};

static struct value percentile(const struct frame_group *group, unsigned percent)
{
    return KNOWN_IF(group != &no_group, durations_percentile(&group->walls, percent));
}

static void group_columns(struct cells *out, const void *row)
{
    const struct frame_group *group = row;
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    bool known = group != &no_group;
    FIELD("pid", UNIT_NUMBER, KNOWN_IF(known, NONZERO(tasks[group->task].pid)));
    FIELD("process", UNIT_WORDS, KNOWN_IF(known, NONEMPTY(tasks[group->task].process_name)));
    TEXT_COLUMN("Process", UNIT_WORDS,
                TAKEN(process_label(tasks[group->task].process_name, tasks[group->task].pid)));
    COLUMN("kind", out->title, UNIT_WORDS, KNOWN_IF(known, frame_kind_name(group->kind)));
    COLUMN("count", "Frames", UNIT_COUNT, group->walls.count);
    TEXT_COLUMN("Over budget", UNIT_COUNT, group->over_budget);
    COLUMN("p50_ns", "p50", UNIT_NS, percentile(group, 50));
    COLUMN("p90_ns", "p90", UNIT_NS, percentile(group, 90));
    COLUMN("p99_ns", "p99", UNIT_NS, percentile(group, 99));
    COLUMN("max_ns", "Longest", UNIT_NS, percentile(group, 100));
    FIELD("over_budget", UNIT_COUNT, group->over_budget);
    FIELD("pauses", UNIT_COUNT, group->pauses);
    FIELD("paused_ns", UNIT_NS, group->paused_ns);
    FIELD("inferred", UNIT_FLAG, group->inferred);
    // Only Android's frame timeline knows these.
    FIELD("app_missed", UNIT_COUNT, json_null());
    FIELD("dropped", UNIT_COUNT, json_null());
}

void frame_set_fields(struct cells *out, const void *row)
{
    static const char *const origins[] = {"given", "vsync", "assumed"};
    const struct frame_set *frames = row;
    FIELD("from", UNIT_WORDS, "slices");
    FIELDS_OF(group_columns, frames->groups.count ? frames->groups.items : &no_group);
    FIELD("budget_ns", UNIT_NS, frames->budget_ns);
    FIELD("budget_from", UNIT_WORDS, origins[frames->budget_origin]);
    FIELD("undrawn", UNIT_COUNT, frames->undrawn.count);
    TABLE("groups", frames->groups.count > 1 ? "Kind" : NULL, ROWS(&frames->groups, group_columns));
    FIELD("items", UNIT_JSON, slowest_first_json(frames, out->context));
}
