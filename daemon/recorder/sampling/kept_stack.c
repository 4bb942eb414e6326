#include "daemon/recorder/sampling/kept_stack.h"

#include <string.h>

static bool begins_run(const struct kept_stack *kept, const struct frame *frame)
{
    return frame == kept->frames.items || frame->binary != frame[-1].binary;
}

void kept_stack_set(struct kept_stack *kept, const struct stream_sample *walked)
{
    kept_stack_clear(kept);
    VEC_RESERVE(&kept->frames, walked->frame_count);
    memcpy(kept->frames.items, walked->frames, walked->frame_count * sizeof *walked->frames);
    kept->frames.count = walked->frame_count;
    kept->end = walked->end;
    VEC_EACH (frame, &kept->frames)
        if (begins_run(kept, frame))
            binary_hold(frame->binary);
}

void kept_stack_add_innermost(struct kept_stack *kept, struct frame frame)
{
    if (!kept->frames.count || kept->frames.items[0].binary != frame.binary)
        binary_hold(frame.binary);
    VEC_RESERVE(&kept->frames, 1);
    memmove(kept->frames.items + 1, kept->frames.items, kept->frames.count++ * sizeof frame);
    kept->frames.items[0] = frame;
}

void kept_stack_clear(struct kept_stack *kept)
{
    VEC_EACH (frame, &kept->frames)
        if (begins_run(kept, frame))
            binary_release(frame->binary);
    kept->frames.count = 0;
    kept->end = PERFD__STACK_END__STACK_END_NOT_RECORDED;
}

void kept_stack_free(struct kept_stack *kept)
{
    kept_stack_clear(kept);
    VEC_FREE(&kept->frames);
}
