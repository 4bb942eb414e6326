// SurfaceFlinger's frame timeline. A frame's start and its end are two packets with the same cookie, which
// become one event.
#include "common/perfetto/packet.h"

// SurfaceFlinger has written times before 0, which are larger than this.
#define LATEST_TIME_NS (UINT64_C(1) << 61)

enum {
    // SurfaceFlinger writes each end right after its start, so only damage leaves many waiting.
    MAX_UNPAIRED = 4096,
};

// Fields of FrameTimelineEvent.
enum {
    EXPECTED_DISPLAY_FRAME = 1,
    ACTUAL_DISPLAY_FRAME = 2,
    EXPECTED_SURFACE_FRAME = 3,
    ACTUAL_SURFACE_FRAME = 4,
    FRAME_END = 5,
};

enum {
    COOKIE = 1,
    TOKEN = 2,
    FIELD_COUNT = 13,
};

// The other fields of a start, or 0 for those that it lacks. An expected frame has only the first three.
struct start_fields {
    uint8_t pid, display_token, layer;
    uint8_t present, on_time_finish, gpu_composition, jank, prediction, is_buffer, severity;
};

static const struct start_fields of_display = {3, 0, 0, 4, 5, 6, 7, 8, 0, 9};
static const struct start_fields of_surface = {4, 3, 5, 6, 7, 8, 9, 10, 11, 12};

struct unpaired {
    struct trace_event start; // its kind is 0 until it has come
    uint64_t end_ns;
    bool has_end;
    char *layer;
};

static const struct perfetto_problem no_start = {"record", "of the frame timeline had no usable start",
                                                 false};

static void pass_on(struct perfetto_decoder *decoder, struct unpaired *frame)
{
    struct trace_event *event = &frame->start;
    bool whole = frame->has_end && frame->end_ns >= event->time_ns && frame->end_ns <= LATEST_TIME_NS;
    event->frame.length_ns = whole ? (int64_t)(frame->end_ns - event->time_ns) : -1;
    event->layer = frame->layer;
    if (event->kind && event->time_ns <= LATEST_TIME_NS)
        perfetto_emit(decoder, event);
    else
        perfetto_count(decoder, &no_start, 1);
    free(frame->layer);
    *frame = (struct unpaired){0};
}

static void release(void *by_cookie)
{
    MAP_EACH (struct unpaired, frame, by_cookie)
        free(frame->layer);
    map_free_with_values(by_cookie);
}

static void pass_on_all(struct perfetto_decoder *decoder, void *by_cookie)
{
    MAP_EACH (struct unpaired, frame, by_cookie)
        pass_on(decoder, frame);
    release(by_cookie);
}

static const struct perfetto_state_kind unpaired_frames = {sizeof(struct map), pass_on_all, release};

// For an enum whose values 1 to 3 have three flags in a row.
static uint32_t flag_of(uint64_t value, uint32_t first_flag)
{
    return value >= 1 && value <= 3 ? first_flag << (value - 1) : 0;
}

static void read_judgement(struct trace_event *event, const struct wire_field *fields,
                           const struct start_fields *at)
{
    event->frame.present = (uint32_t)fields[at->present].value;
    event->frame.jank = (uint32_t)fields[at->jank].value;
    event->frame.flags |= (fields[at->on_time_finish].value ? FRAME_FLAG(FINISHED_ON_TIME) : 0) |
                          (fields[at->gpu_composition].value ? FRAME_FLAG(GPU_COMPOSITION) : 0) |
                          flag_of(fields[at->prediction].value, FRAME_FLAG(PREDICTION_VALID)) |
                          flag_of(fields[at->severity].value, FRAME_FLAG(SEVERITY_NONE));
    if (fields[at->is_buffer].number)
        event->frame.flags |= fields[at->is_buffer].value ? FRAME_FLAG(BUFFER) : FRAME_FLAG(NO_BUFFER);
}

static void read_start(struct unpaired *frame, uint32_t kind, const struct wire_field *fields,
                       uint64_t time_ns)
{
    bool is_display = kind == EXPECTED_DISPLAY_FRAME || kind == ACTUAL_DISPLAY_FRAME;
    bool is_actual = kind == ACTUAL_DISPLAY_FRAME || kind == ACTUAL_SURFACE_FRAME;
    const struct start_fields *at = is_display ? &of_display : &of_surface;
    if (!fields[TOKEN].number || (int32_t)fields[at->pid].value <= 0)
        return;
    frame->start =
        (struct trace_event){time_ns, is_actual ? TRACE_KIND(ACTUAL_FRAME) : TRACE_KIND(EXPECTED_FRAME),
                             TRACE_NO_CPU, fields[at->pid].value,
                             .frame = {.vsync_id = fields[TOKEN].value,
                                       .display_vsync_id = fields[at->display_token].value,
                                       .flags = is_display ? FRAME_FLAG(OF_DISPLAY) : 0}};
    if (is_actual)
        read_judgement(&frame->start, fields, at);
    char layer[PERFETTO_MAX_TEXT_BYTES];
    frame->layer = xstrdup(wire_text(fields[at->layer].bytes, layer, sizeof layer));
}

static void read_half(const struct perfetto_packet *packet, uint32_t kind, const struct wire_field *fields)
{
    struct map *by_cookie = perfetto_state(packet->decoder, &unpaired_frames);
    if (by_cookie->count == MAX_UNPAIRED)
        pass_on_all(packet->decoder, by_cookie);
    uint64_t cookie = fields[COOKIE].value;
    struct unpaired *frame = (struct unpaired *)map_get(by_cookie, cookie);
    if (!frame)
        map_put(by_cookie, cookie, (uintptr_t)(frame = NEW(struct unpaired)));
    // Cookies begin again when SurfaceFlinger restarts.
    if (kind == FRAME_END ? frame->has_end : frame->start.kind != 0)
        pass_on(packet->decoder, frame);
    if (kind == FRAME_END) {
        frame->end_ns = packet->time_ns;
        frame->has_end = true;
    } else {
        read_start(frame, kind, fields, packet->time_ns);
    }
    if (frame->has_end && frame->start.kind) {
        pass_on(packet->decoder, frame);
        map_remove(by_cookie, cookie);
        free(frame);
    }
}

void perfetto_read_frame_timeline(const struct perfetto_packet *packet)
{
    WIRE_EACH (event, packet->body) {
        if (event.number > FRAME_END)
            continue;
        struct wire_field fields[FIELD_COUNT];
        if (WIRE_SPLIT(event.bytes, fields) && fields[COOKIE].number && packet->has_time)
            read_half(packet, event.number, fields);
        else
            perfetto_count_damage(packet->decoder);
    }
}
