// The kernel's trace events through Perfetto's service, which shares the buffer among its sessions.
#pragma once

#include "daemon/recorder/sources/perfetto/feed.h"

// Whether one of the service's sessions may be what holds the trace buffer. If not, the service would take
// the buffer from the tracer that does. `consumer` may be NULL.
bool shared_ftrace_is_held(struct perfetto_consumer *consumer);

// As perfetto_feed_start. `tags` and `app` are as in a TraceRequest.
struct perfetto_feed *shared_ftrace_start(struct perfetto_consumer *consumer, uint64_t tags, const char *app,
                                          struct recorder *recorder, struct traced_threads *threads,
                                          struct error *error);
