// What Perfetto's service says of a session: its config, when it started and stopped, and what it lost.
#pragma once

#include "common/perfetto/packet.h"

// What the trace does not say is 0.
struct perfetto_session {
    uint64_t started_ns, all_started_ns; // the second is when every data source had
    uint32_t ftrace_sources;
    bool has_config;
    bool keeps_earlier_ftrace;   // and does not clear the kernel's buffers as it starts
    bool asks_for_first_wakeups; // sched_wakeup_new
    // These are known only at the end.
    bool ftrace_lost_start, ftrace_lost_end;
};

const struct perfetto_session *perfetto_session(struct perfetto_decoder *decoder);

// Counts the losses. `is_cut` if the stream ended inside a packet.
void perfetto_session_finish(struct perfetto_decoder *decoder, bool is_cut);
