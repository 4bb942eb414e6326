// A connection to Perfetto's service, traced, which runs one session for it. The service ends that session
// when the connection closes, so nothing outlives a recorder that is killed. The `perfetto` command would: it
// streams by having the service write to a pipe, whose other end could then stall or kill the service.
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"
#include "daemon/platform/perfetto/consumer.pb-c.h"

#define PERFETTO_FTRACE "linux.ftrace"
#define PERFETTO_SAMPLER "linux.perf"
#define PERFETTO_HEAPS "android.heapprofd"
#define PERFETTO_FRAME_TIMELINE "android.surfaceflinger.frametimeline"

// The most that one recorder has. The service allows a user five sessions in all.
#define HEAPPROFD_SESSIONS 4

struct perfetto_consumer;

// Whether this machine has the service's socket.
bool perfetto_service_exists(struct error *error);

// Connects, for a process that is about to lose the right to. A failure is kept for perfetto_consumer_take.
void perfetto_consumer_prepare(void);

// Each such connection, once.
struct perfetto_consumer *perfetto_consumer_take(struct error *error);

struct perfetto_offer {
    bool has_source;
    int other_sessions; // that are running, less perfd's own that need no trace buffer
};

bool perfetto_consumer_ask(struct perfetto_consumer *consumer, const char *source,
                           struct perfetto_offer *offer, struct error *error);

struct perfetto_session_plan {
    Traced__SourceConfig *sources[2]; // the second may be NULL
    uint32_t buffer_kb;
    bool on_monotonic_clock; // or else on the boot clock
};

// If the service refuses, the next call fails.
bool perfetto_consumer_start(struct perfetto_consumer *consumer, const struct perfetto_session_plan *plan,
                             struct error *error);

// Has the source hand over all that it holds. `*is_whole` is whether it did so in time.
bool perfetto_consumer_flush(struct perfetto_consumer *consumer, uint32_t timeout_ms, bool *is_whole,
                             struct error *error);

// Empties the session's buffer, packet by packet.
bool perfetto_consumer_read(struct perfetto_consumer *consumer,
                            void (*take)(void *context, const uint8_t *packet, size_t size), void *context,
                            struct error *error);

// Returns once the source has stopped. What is left can still be read.
bool perfetto_consumer_stop(struct perfetto_consumer *consumer, struct error *error);

// Accepts NULL.
void perfetto_consumer_close(struct perfetto_consumer *consumer);
