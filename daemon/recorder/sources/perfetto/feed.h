// A session of Perfetto's service as a recorder's source. It is emptied several times a second, and its
// events join the stream as the tracer's would: in order, on the monotonic clock, and with their threads
// named.
#pragma once

#include "daemon/platform/perfetto/consumer.h"
#include "daemon/recorder/driver/driver.h"
#include "daemon/recorder/tasks/traced_threads.h"

struct perfetto_feed;

// For the recorder's sources, which `source` gives. Takes over `consumer`, and returns once events are live.
// `threads` must outlive it. In a session that has started it cannot fail, and a failure is a gap.
struct perfetto_feed *perfetto_feed_start(struct perfetto_consumer *consumer, Traced__SourceConfig *source,
                                          struct recorder *recorder, struct traced_threads *threads,
                                          struct error *error);

// The time at which perfetto_feed_work has something to do.
uint64_t perfetto_feed_due(const struct perfetto_feed *feed);

// If the service is lost, the rest of the session is a gap.
void perfetto_feed_work(struct perfetto_feed *feed);

// Gives the stream all that is left.
void perfetto_feed_stop(struct perfetto_feed *feed);

// Accepts NULL.
void perfetto_feed_free(struct perfetto_feed *feed);
