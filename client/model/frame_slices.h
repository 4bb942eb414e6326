// The slices that Android writes as it draws, and the names of its layers.
#pragma once

#include "client/model/timeline.h"
#include "common/recording/marker.h"

// The number after the name of a doFrame or a DrawFrame, or 0 before Android 12.
int64_t slice_vsync_id(const struct slice *slice);

// From Android 14, a doFrame that began late takes a later vsync's id as well. 0 if this one did not.
int64_t do_frame_resynced_id(const struct task *task, size_t place);

// For an activity's window, where its "PACKAGE/CLASS" begins; else NULL.
const char *layer_activity(const char *layer);

// Bits: what the slices inside a doFrame show.
enum do_frame_sign {
    SIGN_PHASE = 1 << 0, // any of Choreographer's phases, so the platform's own slices were recorded
    SIGN_INPUT = 1 << 1,
    SIGN_TRAVERSAL = 1 << 2,
    SIGN_DRAW = 1 << 3,         // a window was asked to draw, and may have found that nothing had changed
    SIGN_QUEUE_BUFFER = 1 << 4, // this thread handed a buffer over itself, as drawing in software does
};

// `place` is that of a doFrame among the task's slices.
unsigned do_frame_signs(const struct task *task, size_t place);
