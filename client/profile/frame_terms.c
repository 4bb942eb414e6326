#include "client/profile/frame_terms.h"

#include "client/profile/layout.h"

char *frame_set_describe(const struct frame_set *frames)
{
    uint64_t budget_ns = frames->list.count ? frames->list.items[0].budget_ns : frames->budget_ns;
    bool same = true;
    VEC_EACH (frame, &frames->list)
        same = same && frame->budget_ns == budget_ns;
    return xasprintf("%s of %s frame%s over %s%s%s (p50 %s, p90 %s, p99 %s)",
                     format_count(frames->over_budget).text, format_count(frames->list.count).text,
                     plural(frames->list.count), same ? "the " : "",
                     same ? format_duration(budget_ns).text : "", same ? " budget" : "budget",
                     format_duration(frames->p50_ns).text, format_duration(frames->p90_ns).text,
                     format_duration(frames->p99_ns).text);
}

void frame_set_add_notes(const struct frame_set *frames, string_list *notes)
{
    static const char *const origins[] = {[BUDGET_GIVEN] = "",
                                          [BUDGET_FROM_VSYNC] = " The budget comes from the vsync period.",
                                          [BUDGET_ASSUMED] =
                                              " No vsync was recorded, so the budget assumes 60 Hz."};
    if (frames->over_budget || frames->budget_origin == BUDGET_ASSUMED)
        VEC_PUSH(notes, xasprintf("Over budget is an inference, not proof of a dropped frame.%s",
                                  origins[frames->budget_origin]));
    if (frames->pauses)
        VEC_PUSH(notes,
                 xasprintf("Not counted as frames: %s pause%s between buffer swaps, %s in all, in which the "
                           "process was idle.",
                           format_count(frames->pauses).text, plural(frames->pauses),
                           format_duration(frames->paused_ns).text));
}

static int compare_slowest(const void *left, const void *right)
{
    const struct drawn_frame *a = *(const struct drawn_frame *const *)left;
    const struct drawn_frame *b = *(const struct drawn_frame *const *)right;
    return frame_wall_ns(a) != frame_wall_ns(b) ? COMPARE(frame_wall_ns(b), frame_wall_ns(a)) : COMPARE(a, b);
}

static json_t *frame_json(const struct drawn_frame *frame, const struct timeline *timeline)
{
    static const char *const kinds[] = {"choreographer", "swap", "slice"};
    const struct task *task = &timeline->tasks.items[frame->task];
    return json_pack(
        "{s:I,s:I,s:s,s:I,s:I,s:I,s:o,s:o,s:I,s:b}", "pid", (json_int_t)task->pid, "tid",
        (json_int_t)task->tid, "kind", kinds[frame->kind], "start_ns", (json_int_t)frame->start_ns, "wall_ns",
        (json_int_t)frame_wall_ns(frame), "ui_ns", (json_int_t)frame->ui_ns, "ui_cpu_ns",
        frame->ui_cpu_known ? json_integer(frame->ui_cpu_ns) : json_null(), "render_ns",
        frame->render_task == NOBODY ? json_null()
                                     : json_integer(frame->render_end_ns - frame->render_start_ns),
        "budget_ns", (json_int_t)frame->budget_ns, "over_budget", frame_is_over_budget(frame));
}

json_t *frame_set_json(const struct frame_set *frames, const struct profile *profile)
{
    static const char *const origins[] = {"given", "vsync", "assumed"};
    VEC(const struct drawn_frame *) slowest = {0};
    VEC_EACH (frame, &frames->list)
        VEC_PUSH(&slowest, frame);
    VEC_SORT(&slowest, compare_slowest);
    json_t *items = json_array();
    VEC_EACH (frame, &slowest)
        json_array_append_new(items, frame_json(*frame, &profile->timeline));
    VEC_FREE(&slowest);
    return json_pack("{s:I,s:I,s:I,s:I,s:I,s:I,s:I,s:s,s:I,s:I,s:o}", "count", (json_int_t)frames->list.count,
                     "p50_ns", (json_int_t)frames->p50_ns, "p90_ns", (json_int_t)frames->p90_ns, "p99_ns",
                     (json_int_t)frames->p99_ns, "max_ns", (json_int_t)frames->max_ns, "over_budget",
                     (json_int_t)frames->over_budget, "budget_ns", (json_int_t)frames->budget_ns,
                     "budget_from", origins[frames->budget_origin], "pauses", (json_int_t)frames->pauses,
                     "paused_ns", (json_int_t)frames->paused_ns, "items", items);
}
