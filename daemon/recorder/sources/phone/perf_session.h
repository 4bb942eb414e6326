// One session of traced_perf, which samples a clock and, for waits, the app's switches. It tells of no
// failure and ignores a flush. But it writes a packet for each sample that it leaves out, so silence shows
// its death.
#pragma once

#include "daemon/platform/perfetto/consumer.h"
#include "daemon/recorder/sources/phone/named_stacks.h"
#include "daemon/recorder/sources/phone/perf_scope.h"
#include "daemon/recorder/sources/phone/phone.h"

// Samples come this late at most, once the unwinder has read the app's files.
#define UNWINDING_LAG_NS (1500 * NS_PER_MS)

// A sample of the app, or a loss.
struct held_sample {
    uint64_t time_ns;
    uint32_t pid, tid, cpu;
    bool is_wait;
    const struct named_stack *stack; // NULL if it has none
    uint64_t lost, lost_until_ns;    // if the first is not 0, that many are missing between the two times
    Perfd__LossCause cause;
};

struct perf_session {
    struct perf_scope scope;
    VEC(struct held_sample) held; // in order of time; the reader takes them out
    uint64_t from_ns;             // all its events were live by then; UINT64_MAX until that is known
    uint64_t until_ns;            // nothing later counts; UINT64_MAX while it runs
    bool has_unwound;

    source_set sources;
    struct perfetto_consumer *consumer; // NULL once it has ended
    struct perfetto_decoder *decoder;
    struct named_stacks stacks;
    uint64_t first_ns[2], latest_ns[2]; // of any sample, of the clock and of switches
    struct map latest_on_cpu;
};

// Takes over `scope`, also if it fails.
struct perf_session *perf_session_start(const struct request *request, struct perf_scope scope,
                                        struct error *error);

// Adds what has come to `held`. Returns false if the session has failed, which ends it.
bool perf_session_collect(struct perf_session *session, struct error *error);

// Ends it at that time, and collects the rest. If that fails, it ends earlier.
void perf_session_stop(struct perf_session *session, uint64_t until_ns);

// Accepts NULL.
void perf_session_free(struct perf_session *session);
