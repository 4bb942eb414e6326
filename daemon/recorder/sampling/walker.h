// Turns a sample into frames: the kernel's call chain, then the user stack, unwound in place.
#pragma once

#include "daemon/recorder/stream/stream.h"

struct walker;

// `loader` must outlive it.
struct walker *walker_new(const struct loader *loader, Perfd__CallGraph call_graph);

// Sets the frames and the end of `result`, whose time, thread and CPU must be set. They last until
// the next call. Returns false if a file on the stack is still being loaded; walk the sample again when the
// loader is done.
bool walker_walk(struct walker *walker, const struct perf_sample *sample, struct stream_sample *result);

// Call it whenever mappings may have changed, or a process has been freed.
void walker_forget(struct walker *walker);

// Accepts NULL.
void walker_free(struct walker *walker);
