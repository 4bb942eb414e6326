// Frames that were late though the app's threads were not. The frame timeline says who was.
#include "client/analysis/explain/steps.h"
#include "client/model/lookup.h"

static bool is_delayed(const struct explanation *explanation, const struct drawn_frame *frame)
{
    return explanation->is_examined[frame->task] && frame->kind == FRAME_TIMELINE &&
           frame_was_delayed_by_others(frame) &&
           (frame->cause == JANK_CAUSE_APP_GPU || frame->present == FRAME_PRESENT(LATE) ||
            frame->present == FRAME_PRESENT(DROPPED));
}

void delays_add_findings(struct explanation *explanation)
{
    struct {
        size_t count;
        const struct drawn_frame *longest;
        uint64_t overrun_ns;
    } causes[JANK_CAUSE_COUNT] = {0};
    VEC_EACH (frame, &explanation->frames->list) {
        if (!is_delayed(explanation, frame) || !frame_wall_ns(frame))
            continue;
        __auto_type sums = &causes[frame->cause];
        sums->count++;
        sums->overrun_ns += frame_has_overrun(frame) ? MAX(frame_overrun_ns(frame), 0) : 0;
        if (!sums->longest || frame_wall_ns(frame) > frame_wall_ns(sums->longest))
            sums->longest = frame;
    }
    for (enum jank_cause cause = 0; cause < JANK_CAUSE_COUNT; cause++) {
        const struct drawn_frame *frame = causes[cause].longest;
        if (!frame)
            continue;
        struct finding *finding = findings_add(explanation, FINDING_DELAYED, SPAN_FRAME);
        finding->jank_cause = cause;
        finding->count = causes[cause].count;
        finding->harm = (double)(cause == JANK_CAUSE_APP_GPU ? causes[cause].overrun_ns : finding->count);
        struct slow_span example = {SPAN_FRAME,    "",           frame->task, frame->start_ns,
                                    frame->end_ns, .slow = false};
        spans_add_frame_intervals(&example, frame);
        findings_set_example(explanation, finding, example, 0);
    }
}
