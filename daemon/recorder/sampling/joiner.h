// Gives a running thread's cut stack its outer frames. They are read from the thread's memory just after the
// sample, which is then held until its chunk ends, so that later samples can speak against it too. It stays
// cut unless its last frame's callers have proved steady. docs/names.md has the rules.
#pragma once

#include "daemon/recorder/sampling/deep_walk.h"

struct joiner;

// The arguments must outlive it.
struct joiner *joiner_new(const struct loader *loader, struct tasks *tasks, struct stream *stream);

// Accepts NULL.
void joiner_free(struct joiner *joiner);

// Passes a walked sample on to the stream, now or later. Its event must come evenly as the thread runs: one
// that marks a place in the code could always be followed by the same other stack. `rate` is its samples a
// second, or 0 if that is unknown.
void joiner_add(struct joiner *joiner, const struct perf_sample *sample, const struct stream_sample *walked,
                uint64_t rate);

// For a thread that left its CPU at the sample: the whole of a cut stack, as deep_walk gives it. It is true
// if the thread had not run again when it was read.
bool joiner_read(struct joiner *joiner, const struct perf_sample *sample, const struct stream_sample *walked,
                 struct deep_stack *stack);

// When the buffers should be read again, so that memory is read soon enough after a sample; or UINT64_MAX.
uint64_t joiner_wake_ns(struct joiner *joiner);

// Passes on all that is held. Call it before a chunk ends, and before threads are forgotten.
void joiner_release(struct joiner *joiner);

// Call it before a thread is renamed, or its id is used again.
void joiner_release_thread(struct joiner *joiner, pid_t tid);
