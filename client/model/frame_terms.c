#include "client/model/frame_terms.h"

#include "client/model/task_terms.h"
#include "common/base/text.h"
#include "common/pairing/swap.h"

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const kinds[] = {"choreographer", "swap", "slice", "timeline", "display"};
    return kinds[kind];
}

static bool is_named_by_window(const struct frame_group *group, const struct task *task)
{
    return !*task->process_name && group->layer && layer_activity(group->layer);
}

char *frame_group_process(const struct frame_group *group, const struct timeline *timeline)
{
    const struct task *task = &timeline->tasks.items[group->task];
    const char *activity = group->layer ? layer_activity(group->layer) : NULL;
    return *task->process_name ? xstrdup(task->process_name)
           : activity          ? xasprintf("%.*s", (int)strcspn(activity, "/"), activity)
                               : task_process_label(task);
}

static char *label_group(const struct frame_group *group, const struct timeline *timeline)
{
    const struct task *task = &timeline->tasks.items[group->task];
    if (!is_named_by_window(group, task))
        return process_label(task->process_name, task->pid);
    char *name = frame_group_process(group, timeline), *label = process_label(name, task->pid);
    free(name);
    return label;
}

static char *format_overrun(const struct drawn_frame *frame)
{
    int64_t ns = frame_overrun_ns(frame);
    return xasprintf("%s%s", ns < 0 ? "-" : "", format_duration(llabs(ns)).text);
}

char *frame_judgement(const struct drawn_frame *frame)
{
    static const char *const presents[] = {"not known to be shown", "shown on time", "shown late",
                                           "shown early",           "dropped",       "not known to be shown"};
    char *text = xstrdup(presents[frame->present]);
    if (frame_has_overrun(frame))
        text_append(&text, ", %s %s its deadline", format_duration(llabs(frame_overrun_ns(frame))).text,
                    frame_overrun_ns(frame) > 0 ? "past" : "before");
    if (frame->cause)
        text_append(&text, ", with jank from %s", jank_cause_words(frame->cause));
    if (frame->untimed)
        text_append(&text, ", of unknown length");
    return text;
}

static struct formatted format_percentile(const struct frame_group *group, unsigned percent)
{
    return format_duration(durations_percentile(&group->walls, percent));
}

static void describe_other_jank(char **text, const struct frame_group *group)
{
    size_t on_gpu = group->by_cause[JANK_CAUSE_APP_GPU];
    const char *before = group->kind == FRAME_DISPLAY ? ": " : "; other jank: ";
    if (on_gpu)
        text_append(text, ", %s of them on the GPU", format_count(on_gpu).text);
    for (enum jank_cause cause = JANK_CAUSE_APP; cause < JANK_CAUSE_COUNT; cause++) {
        size_t count = group->by_cause[cause] - (cause == JANK_CAUSE_APP ? group->app_missed - on_gpu : 0);
        if (!count || cause == JANK_CAUSE_APP_GPU)
            continue;
        text_append(text, "%s%s from %s", before, format_count(count).text,
                    cause == JANK_CAUSE_APP ? "the app's late start" : jank_cause_words(cause));
        before = ", ";
    }
    if (group->dropped)
        text_append(text, "; %s dropped", format_count(group->dropped).text);
}

static char *describe(const struct frame_set *frames, const struct frame_group *group)
{
    bool from_timeline = frame_kind_is_from_timeline(group->kind);
    size_t count = group->kind == FRAME_DISPLAY ? group->count - group->by_cause[JANK_CAUSE_NONE]
                   : from_timeline              ? group->app_missed
                                                : group->over_budget;
    char *text = xasprintf("%s of %s frame%s ", format_count(count).text, format_count(group->count).text,
                           plural(group->count));
    if (from_timeline)
        text_append(&text, "%s",
                    group->kind == FRAME_DISPLAY ? "of the display had jank" : "missed the app's deadline");
    else if (group->budget_ns)
        text_append(&text, "over the %s budget", format_duration(group->budget_ns).text);
    else
        text_append(&text, "over budget");
    if (group->walls.count)
        text_append(&text, " (p50 %s, p90 %s, p99 %s)", format_percentile(group, 50).text,
                    format_percentile(group, 90).text, format_percentile(group, 99).text);
    if (from_timeline)
        describe_other_jank(&text, group);
    if (from_timeline && frames->budget_origin == BUDGET_GIVEN)
        text_append(&text, "; %s over the %s budget", format_count(group->over_budget).text,
                    format_duration(group->budget_ns).text);
    return text;
}

char *frame_group_headline(const struct frame_set *frames, const struct frame_group *group,
                           const struct timeline *timeline)
{
    char *figures = describe(frames, group);
    if (frames->groups.count == 1)
        return figures;
    const struct task *task = &timeline->tasks.items[group->task];
    bool has_other_kind = false;
    VEC_EACH (other, &frames->groups)
        has_other_kind |= other->kind != group->kind && timeline->tasks.items[other->task].pid == task->pid;
    char *process = *task->process_name || is_named_by_window(group, task) ? label_group(group, timeline)
                                                                           : task_process_label(task);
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
            if (swap_is_slice(slice->name) || marker_is_named(slice->name, "queueBuffer"))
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

static void note_timeline(const struct frame_set *frames, string_list *notes)
{
    size_t untimed = 0, on_gpu = 0;
    VEC_EACH (group, &frames->groups) {
        untimed += group->count - group->walls.count;
        on_gpu += group->by_cause[JANK_CAUSE_APP_GPU];
    }
    if (untimed)
        VEC_PUSH(notes,
                 xasprintf("Not in the percentiles: %s frame%s whose start or end the frame timeline lacks.",
                           format_count(untimed).text, plural(untimed)));
    if (on_gpu)
        VEC_PUSH(notes,
                 xstrdup("That a frame was late on the GPU is inferred: the app's threads were done in time, "
                         "and most of the frame came after that."));
    if (frames->not_in_timeline)
        VEC_PUSH(notes,
                 xasprintf("Not counted as frames: %s doFrame slice%s that drew, but that the frame "
                           "timeline lacks.",
                           format_count(frames->not_in_timeline).text, plural(frames->not_in_timeline)));
}

static void note_fallback(const struct profile *profile, string_list *notes)
{
    if (profile->timeline.actual_frames.count)
        VEC_PUSH(notes,
                 xstrdup("Frames of the kinds choreographer and swap are inferred from slices, since the "
                         "frame timeline does not cover them."));
    else if (profile->origin.tool == TOOL_PERFETTO)
        VEC_PUSH(notes, xstrdup("Frames are inferred from slices. From Android 12, the data source "
                                "android.surfaceflinger.frametimeline says which were late, and why."));
}

void frame_set_add_notes(const struct frame_set *frames, const struct profile *profile, string_list *notes)
{
    static const char *const origins[] = {[BUDGET_GIVEN] = "",
                                          [BUDGET_FROM_VSYNC] = " The budget comes from the vsync period.",
                                          [BUDGET_ASSUMED] =
                                              " No vsync was recorded, so the budget assumes 60 Hz."};
    bool from_slices = false, late = false, inferred = false;
    VEC_EACH (group, &frames->groups) {
        if (frame_kind_is_from_timeline(group->kind))
            continue;
        from_slices = true;
        late |= group->over_budget > 0;
        inferred |= group->inferred;
    }
    note_timeline(frames, notes);
    if (from_slices && !profile->framing.slice)
        note_fallback(profile, notes);
    if (inferred)
        VEC_PUSH(notes, xstrdup("That these doFrame slices drew is inferred: the recording has no draw or "
                                "DrawFrame slice that would tell."));
    if (late || (from_slices && frames->budget_origin == BUDGET_ASSUMED))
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

static bool has_ui_part(const struct drawn_frame *frame)
{
    return frame->slice != NOBODY || frame->kind == FRAME_SWAP;
}

static json_t *jank_json(uint32_t jank)
{
    json_t *names = json_array();
    for (unsigned kind = 0; kind < JANK_KIND_COUNT; kind++)
        if (jank_has_kind(jank, kind))
            json_array_append_new(names, json_string(jank_kind_name(kind)));
    return names;
}

static void timeline_frame_fields(struct cells *out, const struct drawn_frame *frame)
{
    FIELD("vsync_id", UNIT_NUMBER, frame->vsync_id);
    FIELD("layer", UNIT_WORDS, NONEMPTY(frame->layer));
    FIELD("layers", UNIT_COUNT, frame->layers);
    FIELD("expected_start_ns", UNIT_TIME, KNOWN_IF(frame->deadline_ns, frame->expected_start_ns));
    FIELD("deadline_ns", UNIT_TIME, NONZERO(frame->deadline_ns));
    FIELD("overrun_ns", UNIT_NUMBER, KNOWN_IF(frame_has_overrun(frame), frame_overrun_ns(frame)));
    FIELD("present", UNIT_WORDS, frame_present_name(frame->present));
    FIELD("cause", UNIT_WORDS, jank_cause_name(frame->cause));
}

static void frame_columns(struct cells *out, const void *row)
{
    const struct drawn_frame *frame = row;
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    FIELD("pid", UNIT_NUMBER, NONZERO(tasks[frame->task].pid));
    FIELD("tid", UNIT_NUMBER, tasks[frame->task].tid);
    COLUMN("kind", "Kind", UNIT_WORDS, frame_kind_name(frame->kind));
    COLUMN("start_ns", "At", UNIT_TIME, frame->start_ns);
    COLUMN("wall_ns", "Wall", UNIT_NS, KNOWN_IF(!frame->untimed, frame_wall_ns(frame)));
    COLUMN("ui_ns", "UI", UNIT_NS, KNOWN_IF(has_ui_part(frame), frame->ui_ns));
    FIELD("ui_cpu_ns", UNIT_NS, KNOWN_IF(has_ui_part(frame) && frame->ui_cpu_known, frame->ui_cpu_ns));
    COLUMN("render_ns", "Render", UNIT_NS,
           KNOWN_IF(frame->render_task != NOBODY, frame->render_end_ns - frame->render_start_ns));
    COLUMN("budget_ns", "Budget", UNIT_NS, frame->budget_ns);
    FIELD("over_budget", UNIT_FLAG, frame->over_budget);
    FIELD("jank", UNIT_JSON, jank_json(frame->jank));
    if (!out->has_row || frame_kind_is_from_timeline(frame->kind))
        timeline_frame_fields(out, frame);
}

void listed_frame_columns(struct cells *out, const void *row)
{
    const struct drawn_frame *frame = row;
    const struct task *tasks = ((const struct timeline *)out->context)->tasks.items;
    FIELDS_OF(task_columns, &tasks[frame->task]);
    TEXT_COLUMN("Process", UNIT_SUBJECT,
                TAKEN(process_label(tasks[frame->task].process_name, tasks[frame->task].pid)));
    FIELD("slow", UNIT_FLAG, frame->slow);
    FIELD("app_missed", UNIT_FLAG,
          KNOWN_IF(frame_kind_is_from_timeline(frame->kind), (frame->jank & JANK(APP_DEADLINE_MISSED)) != 0));
    FIELD("inferred", UNIT_FLAG, frame->inferred);
    frame_columns(out, frame);
}

static void janky_frame_columns(struct cells *out, const void *row)
{
    const struct drawn_frame *frame = row;
    TEXT_COLUMN("At", UNIT_TIME, frame->start_ns);
    TEXT_COLUMN("Wall", UNIT_NS, KNOWN_IF(!frame->untimed, frame_wall_ns(frame)));
    TEXT_COLUMN("Overrun", UNIT_NS, KNOWN_IF(frame_has_overrun(frame), TAKEN(format_overrun(frame))));
    TEXT_COLUMN("Shown", UNIT_WORDS,
                frame->present == FRAME_PRESENT(DROPPED) ? "never" : frame_present_name(frame->present));
    TEXT_COLUMN("Jank", UNIT_SUBJECT, TAKEN(jank_describe(frame->jank)));
}

static int64_t lateness_ns(const struct drawn_frame *frame)
{
    return frame_has_overrun(frame) ? frame_overrun_ns(frame)
                                    : (int64_t)(frame_wall_ns(frame) - frame->budget_ns);
}

static int compare_latest(const void *left, const void *right)
{
    const struct drawn_frame *a = left, *b = right;
    return lateness_ns(a) != lateness_ns(b) ? COMPARE(lateness_ns(b), lateness_ns(a))
                                            : COMPARE(a->vsync_id, b->vsync_id);
}

// Those of the first group.
static void janky_frames_table(struct cells *out, const struct frame_set *frames)
{
    drawn_frame_list janky = {0};
    VEC_EACH (frame, &frames->list)
        if (!frame->group && (frame->cause || frame->present == FRAME_PRESENT(DROPPED)))
            VEC_PUSH(&janky, *frame);
    VEC_SORT(&janky, compare_latest);
    TABLE(NULL, "", ROWS(&janky, janky_frame_columns));
    VEC_FREE(&janky);
}

static void slowest_frame_columns(struct cells *out, const void *row)
{
    COLUMNS_OF(out->is_text ? listed_frame_columns : frame_columns, NULL,
               *(const struct drawn_frame *const *)row);
}

static void slowest_frames_table(struct cells *out, const struct frame_set *frames)
{
    VEC(const struct drawn_frame *) slowest = {0};
    VEC_EACH (frame, &frames->list)
        VEC_PUSH(&slowest, frame);
    VEC_SORT(&slowest, compare_slowest);
    TABLE("items", "", ROWS(&slowest, slowest_frame_columns));
    VEC_FREE(&slowest);
}

// A set without frames has the figures of a group that belongs to nobody.
static const struct frame_group no_group = {.task = NOBODY};

static struct value percentile(const struct frame_group *group, unsigned percent)
{
    return KNOWN_IF(group->walls.count, durations_percentile(&group->walls, percent));
}

static struct value overrun_percentile(const struct frame_group *group, unsigned percent)
{
    size_t count = group->overruns.count;
    return KNOWN_IF(count, group->overruns.items[percentile_place(count, percent)]);
}

static json_t *jank_counts_json(const struct frame_group *group)
{
    json_t *counts = json_object();
    for (unsigned kind = 0; kind < JANK_KIND_COUNT; kind++)
        if (group->by_kind[kind])
            set_number(counts, jank_kind_name(kind), group->by_kind[kind]);
    return counts;
}

static json_t *cause_counts_json(const struct frame_group *group)
{
    json_t *counts = json_object();
    for (enum jank_cause cause = JANK_CAUSE_APP; cause < JANK_CAUSE_COUNT; cause++)
        if (group->by_cause[cause])
            set_number(counts, jank_cause_name(cause), group->by_cause[cause]);
    return counts;
}

static void timeline_group_fields(struct cells *out, const struct frame_group *group)
{
    FIELD("late", UNIT_COUNT, group->late);
    FIELD("overrun_p50_ns", UNIT_NUMBER, overrun_percentile(group, 50));
    FIELD("overrun_p90_ns", UNIT_NUMBER, overrun_percentile(group, 90));
    FIELD("overrun_p99_ns", UNIT_NUMBER, overrun_percentile(group, 99));
    FIELD("jank", UNIT_JSON, jank_counts_json(group));
    FIELD("causes", UNIT_JSON, cause_counts_json(group));
}

static void group_columns(struct cells *out, const void *row)
{
    const struct frame_group *group = row;
    const struct timeline *timeline = out->context;
    const struct task *tasks = timeline->tasks.items;
    bool known = group != &no_group, from_timeline = out->has_row && frame_kind_is_from_timeline(group->kind);
    FIELD("from", UNIT_WORDS, from_timeline ? "frame_timeline" : "slices");
    FIELD("pid", UNIT_NUMBER, KNOWN_IF(known, NONZERO(tasks[group->task].pid)));
    FIELD("process", UNIT_WORDS, KNOWN_IF(known, NONEMPTY(tasks[group->task].process_name)));
    TEXT_COLUMN("Process", UNIT_WORDS, TAKEN(label_group(group, timeline)));
    COLUMN("kind", out->title, UNIT_WORDS, KNOWN_IF(known, frame_kind_name(group->kind)));
    COLUMN("count", "Frames", UNIT_COUNT, group->count);
    TEXT_COLUMN(timeline->actual_frames.count ? "Missed" : "Over budget", UNIT_COUNT,
                from_timeline ? group->app_missed : group->over_budget);
    COLUMN("p50_ns", "p50", UNIT_NS, percentile(group, 50));
    COLUMN("p90_ns", "p90", UNIT_NS, percentile(group, 90));
    COLUMN("p99_ns", "p99", UNIT_NS, percentile(group, 99));
    COLUMN("max_ns", "Longest", UNIT_NS, percentile(group, 100));
    FIELD("over_budget", UNIT_COUNT, group->over_budget);
    FIELD("pauses", UNIT_COUNT, group->pauses);
    FIELD("paused_ns", UNIT_NS, group->paused_ns);
    FIELD("inferred", UNIT_FLAG, group->inferred);
    FIELD("app_missed", UNIT_COUNT, KNOWN_IF(from_timeline, group->app_missed));
    FIELD("dropped", UNIT_COUNT, KNOWN_IF(from_timeline, group->dropped));
    if (from_timeline)
        timeline_group_fields(out, group);
}

void frame_set_fields(struct cells *out, const void *row)
{
    static const char *const origins[] = {"given", "vsync", "assumed"};
    const struct frame_set *frames = row;
    const struct frame_group *first = frames->groups.count ? frames->groups.items : &no_group;
    bool has_deadlines = first->usual_budget_ns && frames->budget_origin != BUDGET_GIVEN;
    FIELDS_OF(group_columns, first);
    FIELD("budget_ns", UNIT_NS, has_deadlines ? first->usual_budget_ns : frames->budget_ns);
    FIELD("budget_from", UNIT_WORDS, has_deadlines ? "frame_timeline" : origins[frames->budget_origin]);
    FIELD("not_in_timeline", UNIT_COUNT, frames->not_in_timeline);
    FIELD("undrawn", UNIT_COUNT, frames->undrawn.count);
    if (out->is_text)
        janky_frames_table(out, frames);
    TABLE("groups", frames->groups.count > 1 ? "Kind" : NULL, ROWS(&frames->groups, group_columns));
    if (!out->is_text || out->in_full)
        slowest_frames_table(out, frames);
}
