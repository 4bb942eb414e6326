// The frame timeline, as SurfaceFlinger writes it: a packet at a frame's start, and one at its end.
#include "client/report/exports/perfetto/perfetto_writer.h"
#include "common/base/text.h"

#define PREDICTION_FLAGS \
    (FRAME_FLAG(PREDICTION_VALID) | FRAME_FLAG(PREDICTION_EXPIRED) | FRAME_FLAG(PREDICTION_UNKNOWN))
#define SEVERITY_FLAGS (FRAME_FLAG(SEVERITY_NONE) | FRAME_FLAG(SEVERITY_PARTIAL) | FRAME_FLAG(SEVERITY_FULL))
#define BUFFER_FLAGS (FRAME_FLAG(BUFFER) | FRAME_FLAG(NO_BUFFER))

// Perfetto numbers the choices from 1, in the order of their bits. 0 if none is set.
static uint32_t choice_among(int64_t flags, uint32_t choices)
{
    return flags & choices ? __builtin_ctz(flags & choices) - __builtin_ctz(choices) + 1 : 0;
}

static bool has_several(int64_t flags, uint32_t choices)
{
    return __builtin_popcount(flags & choices) > 1;
}

static bool has_end(const struct trace_event *event)
{
    return (uint64_t)event->frame.length_ns <= TRACE_MAX_NS - event->time_ns;
}

bool perfetto_frame_is_exact(const struct trace_event *event)
{
    int64_t flags = event->frame.flags;
    bool is_judged = flags & ~FRAME_FLAG(OF_DISPLAY) || event->frame.present || event->frame.jank;
    bool has_layer = *event->layer || event->frame.display_vsync_id || flags & BUFFER_FLAGS;
    return has_end(event) && event->tid && event->tid <= INT32_MAX && text_is_utf8(event->layer) &&
           (!is_judged || event->kind == TRACE_KIND(ACTUAL_FRAME)) &&
           !(has_layer && flags & FRAME_FLAG(OF_DISPLAY)) &&
           (uint64_t)flags < 2 * FRAME_FLAG(SEVERITY_FULL) && !has_several(flags, PREDICTION_FLAGS) &&
           !has_several(flags, SEVERITY_FLAGS) && !has_several(flags, BUFFER_FLAGS) &&
           (uint64_t)event->frame.present <= FRAME_PRESENT(UNKNOWN) &&
           (uint64_t)event->frame.jank <= INT32_MAX;
}

#define FRAME_IDS .cookie = cookie, .token = event->frame.vsync_id, .pid = event->tid
#define JUDGEMENT                                                                                         \
    .has_present_type = is_actual, .present_type = event->frame.present, .has_on_time_finish = is_actual, \
    .on_time_finish = (flags & FRAME_FLAG(FINISHED_ON_TIME)) != 0, .has_gpu_composition = is_actual,      \
    .gpu_composition = (flags & FRAME_FLAG(GPU_COMPOSITION)) != 0, .has_jank_type = is_actual,            \
    .jank_type = event->frame.jank, .has_prediction_type = (flags & PREDICTION_FLAGS) != 0,               \
    .prediction_type = choice_among(flags, PREDICTION_FLAGS),                                             \
    .has_jank_severity_type = (flags & SEVERITY_FLAGS) != 0,                                              \
    .jank_severity_type = choice_among(flags, SEVERITY_FLAGS)

void perfetto_write_frame(struct perfetto_writer *writer, const struct trace_event *event)
{
    bool is_actual = event->kind == TRACE_KIND(ACTUAL_FRAME), is_exact = perfetto_frame_is_exact(event);
    int64_t cookie = writer->packets, flags = event->frame.flags;
    Perfetto__DisplayFrame *display = MESSAGE(DisplayFrame, display_frame, FRAME_IDS, JUDGEMENT);
    Perfetto__SurfaceFrame *surface =
        MESSAGE(SurfaceFrame, surface_frame, FRAME_IDS, JUDGEMENT,
                .display_frame_token = event->frame.display_vsync_id,
                .layer_name = perfetto_text(writer, event->layer),
                .has_is_buffer = (flags & BUFFER_FLAGS) != 0, .is_buffer = (flags & FRAME_FLAG(BUFFER)) != 0);
    Perfetto__FrameTimelineEvent start = PERFETTO__FRAME_TIMELINE_EVENT__INIT, end = start;
    if (flags & FRAME_FLAG(OF_DISPLAY))
        *(is_actual ? &start.actual_display_frame_start : &start.expected_display_frame_start) = display;
    else
        *(is_actual ? &start.actual_surface_frame_start : &start.expected_surface_frame_start) = surface;
    end.frame_end = MESSAGE(FrameEnd, frame_end, .cookie = cookie);
    perfetto_send_as(writer, event->time_ns, PACKET(.frame_timeline_event = &start), is_exact);
    if (has_end(event))
        perfetto_send_as(writer, event->time_ns + event->frame.length_ns,
                         PACKET(.frame_timeline_event = &end), is_exact);
}
