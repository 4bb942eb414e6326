#include "client/model/frame_timeline.h"

#include "client/model/lookup.h"

struct frame_key {
    uint32_t pid;
    int64_t vsync_id;
    bool of_display;
};

// The rows of one frame.
struct merged_frame {
    struct frame_key key;
    struct drawn_frame frame;
    bool has_start, has_end;
};
typedef VEC(struct merged_frame) merged_list;

static struct frame_key key_of(const struct timeline_frame *row)
{
    return (struct frame_key){row->pid, row->vsync_id, row->flags & FRAME_FLAG(OF_DISPLAY)};
}

static int compare_keys(const void *left, const void *right)
{
    const struct frame_key *a = left, *b = right;
    return a->pid != b->pid             ? COMPARE(a->pid, b->pid)
           : a->vsync_id != b->vsync_id ? COMPARE(a->vsync_id, b->vsync_id)
                                        : COMPARE(a->of_display, b->of_display);
}

static struct merged_frame *find(const merged_list *frames, struct frame_key key)
{
    return frames->items ? bsearch(&key, frames->items, frames->count, sizeof *frames->items, compare_keys)
                         : NULL;
}

// ---- Layers ----

struct keyed_row {
    struct frame_key key;
    const struct timeline_frame *row;
};

// A frame's layers are in the order in which they ended.
static int compare_rows(const void *left, const void *right)
{
    const struct timeline_frame *a = ((const struct keyed_row *)left)->row;
    const struct timeline_frame *b = ((const struct keyed_row *)right)->row;
    int order = compare_keys(left, right);
    return order                    ? order
           : a->end_ns != b->end_ns ? COMPARE(a->end_ns, b->end_ns)
                                    : strcmp(a->layer, b->layer);
}

static Perfd__FramePresent worse_present(Perfd__FramePresent a, Perfd__FramePresent b)
{
    static const int badness[] = {[FRAME_PRESENT(UNKNOWN)] = 1,
                                  [FRAME_PRESENT(ON_TIME)] = 2,
                                  [FRAME_PRESENT(EARLY)] = 3,
                                  [FRAME_PRESENT(LATE)] = 4,
                                  [FRAME_PRESENT(DROPPED)] = 5};
    return badness[a] > badness[b] ? a : b;
}

static void add_layer(struct merged_frame *merged, const struct timeline_frame *row)
{
    struct drawn_frame *frame = &merged->frame;
    // Once its prediction has expired, SurfaceFlinger makes up a start just before the end.
    bool has_start = !(row->flags & FRAME_FLAG(PREDICTION_EXPIRED));
    if (has_start)
        frame->start_ns = merged->has_start ? MIN(frame->start_ns, row->start_ns) : row->start_ns;
    frame->end_ns = row->end_ns;
    merged->has_start |= has_start;
    merged->has_end |= row->whole;
    frame->layer = row->layer;
    frame->layers++;
    frame->has_buffer |= !(row->flags & FRAME_FLAG(NO_BUFFER));
    frame->jank |= row->jank;
    frame->present = worse_present(frame->present, row->present);
}

static merged_list merge_layers(const struct timeline *timeline)
{
    VEC(struct keyed_row) rows = {0};
    VEC_EACH (row, &timeline->actual_frames)
        VEC_PUSH(&rows, (struct keyed_row){key_of(row), row});
    VEC_SORT(&rows, compare_rows);
    merged_list frames = {0};
    VEC_EACH (keyed, &rows) {
        if (keyed == rows.items || compare_keys(keyed - 1, keyed) != 0)
            VEC_PUSH(&frames,
                     (struct merged_frame){
                         keyed->key, .frame = {.kind = keyed->key.of_display ? FRAME_DISPLAY : FRAME_TIMELINE,
                                               .start_ns = keyed->row->start_ns,
                                               .task = keyed->row->task,
                                               .slice = NOBODY,
                                               .render_task = NOBODY,
                                               .vsync_id = keyed->key.vsync_id}});
        add_layer(&frames.items[frames.count - 1], keyed->row);
    }
    VEC_FREE(&rows);
    return frames;
}

// Every layer of a vsync has the same ones, but for the error in converting SurfaceFlinger's clock.
static void add_expected_times(const merged_list *frames, const struct timeline *timeline)
{
    VEC_EACH (row, &timeline->expected_frames) {
        struct merged_frame *merged = find(frames, key_of(row));
        if (!merged || merged->frame.deadline_ns || row->end_ns == row->start_ns)
            continue;
        merged->frame.expected_start_ns = row->start_ns;
        merged->frame.deadline_ns = row->end_ns;
        merged->frame.budget_ns = row->end_ns - row->start_ns;
    }
}

// ---- Slices ----

static struct drawn_frame *frame_of(const merged_list *frames, const struct task *task, int64_t vsync_id)
{
    struct merged_frame *merged =
        vsync_id > 0 ? find(frames, (struct frame_key){task->pid, vsync_id, false}) : NULL;
    return merged ? &merged->frame : NULL;
}

// Each UI thread of a process gets the same vsync id. The frame is of the one that drew, or else of the last
// to finish.
static void join_do_frame(struct drawn_frame *frame, const struct task *tasks, uint32_t task, uint32_t place,
                          unsigned signs)
{
    const struct slice *slice = &tasks[task].slices.items[place];
    bool drew = signs & SIGN_DRAW;
    if (!frame || (frame->slice != NOBODY &&
                   (drew != frame->ui_drew ? !drew : slice->end_ns <= frame_ui_end_ns(frame))))
        return;
    frame->task = task;
    frame->slice = place;
    frame->ui_start_ns = slice->start_ns;
    frame->ui_ns = slice->end_ns - slice->start_ns;
    frame->ui_drew = drew;
    frame->took_input = signs & SIGN_INPUT;
}

// There is one for each window, and the last ends the frame.
static void join_draw(struct drawn_frame *frame, uint32_t task, const struct slice *draw)
{
    if (!frame || draw->end_ns < frame->render_end_ns)
        return;
    frame->render_task = task;
    frame->render_start_ns = draw->start_ns;
    frame->render_end_ns = draw->end_ns;
}

static void join_slices(const merged_list *frames, const struct task *tasks, uint32_t index)
{
    const struct task *task = &tasks[index];
    uint64_t last_end_ns = 0;
    VEC_EACH (slice, &task->slices) {
        if (slice->whole && marker_is_draw_frame(slice->name))
            join_draw(frame_of(frames, task, slice_vsync_id(slice)), index, slice);
        if (!slice->whole || slice->start_ns < last_end_ns || !marker_is_do_frame(slice->name))
            continue;
        last_end_ns = slice->end_ns;
        uint32_t place = slice - task->slices.items;
        unsigned signs = do_frame_signs(task, place);
        join_do_frame(frame_of(frames, task, slice_vsync_id(slice)), tasks, index, place, signs);
        join_do_frame(frame_of(frames, task, do_frame_resynced_id(task, place)), tasks, index, place, signs);
    }
}

// ---- Whose fault ----

// A frame ends when the GPU has finished its buffer. The GPU is blamed if that took longer than all before
// it.
static bool was_late_on_gpu(const struct drawn_frame *frame)
{
    uint64_t done_ns = frame_work_end_ns(frame);
    return frame->render_task != NOBODY && frame_has_overrun(frame) && frame->end_ns > frame->deadline_ns &&
           frame->present != FRAME_PRESENT(DROPPED) && done_ns <= frame->deadline_ns &&
           frame->end_ns + frame->expected_start_ns > 2 * done_ns;
}

// Without slices the main thread is the best guess, unless it would have had one, or the frame only moved
// layers, as the window manager's threads do.
static struct drawn_frame finish(const struct merged_frame *merged, bool process_has_slices)
{
    struct drawn_frame frame = merged->frame;
    bool starts_with_slice = !merged->has_start && frame.slice != NOBODY && frame.ui_start_ns <= frame.end_ns;
    frame.start_ns = starts_with_slice ? frame.ui_start_ns : frame.start_ns;
    frame.ui_start_ns = frame.slice == NOBODY ? frame.start_ns : frame.ui_start_ns;
    frame.untimed = !merged->has_end || !(merged->has_start || starts_with_slice);
    frame.thread_unknown = !frame_has_work(&frame) && (process_has_slices || !frame.has_buffer);
    frame.cause = jank_cause_of(frame.jank);
    if (frame.jank & JANK(APP_DEADLINE_MISSED) && was_late_on_gpu(&frame))
        frame.cause = JANK_CAUSE_APP_GPU;
    return frame;
}

drawn_frame_list frame_timeline_find(const struct timeline *timeline)
{
    drawn_frame_list frames = {0};
    if (!timeline->actual_frames.count)
        return frames;
    merged_list merged = merge_layers(timeline);
    add_expected_times(&merged, timeline);
    for (uint32_t task = 0; task < timeline->tasks.count; task++)
        join_slices(&merged, timeline->tasks.items, task);
    struct map with_slices = {0};
    VEC_EACH (each, &merged)
        if (frame_has_work(&each->frame))
            map_put(&with_slices, each->key.pid, true);
    VEC_EACH (each, &merged)
        VEC_PUSH(&frames, finish(each, map_get(&with_slices, each->key.pid)));
    map_free(&with_slices);
    VEC_FREE(&merged);
    return frames;
}
