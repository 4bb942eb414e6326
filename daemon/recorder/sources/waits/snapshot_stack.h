// Unwinds the stack of a snapshot, which has no register but sp and pc.
//
// On x86-64 that is often enough, and the result is then exact. Otherwise the frame pointer, or on ARM the
// link register, is missing. The walk is then tried from each return address near the top of the stack, and
// the longest that reaches the thread's first function is taken, and marked as inferred. On ARM, such a stack
// lacks the innermost function's direct caller, whose address was only in the link register.
#pragma once

#include "daemon/recorder/sampling/pipeline.h"
#include "daemon/recorder/sources/waits/thread_snapshot.h"

// As pipeline_walk. The snapshot must have a pc.
bool snapshot_stack_walk(struct pipeline *pipeline, const struct thread_snapshot *snapshot,
                         struct stream_sample *result);
