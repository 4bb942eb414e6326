// The packets in which the tracer passes the kernel's records to a recorder, in the order of their times.
#pragma once

#include "daemon/platform/ftrace/ftrace_reader.h"

// Where the tracer finds its socket to the daemon, and a recorder its socket to the tracer.
enum {
    TRACER_SOCKET = 3
};

// Lower kinds are an enum tracepoint, with its record as the payload.
enum {
    PACKET_GAP = TRACEPOINT_COUNT, // a struct wire_gap
    PACKET_TAGS_CHANGED,           // somebody else has set atrace's tags
    PACKET_END,                    // the answer to stop
};

struct wire_header {
    uint64_t time_ns;
    uint32_t size; // of the payload that follows
    uint16_t cpu, kind;
};

struct wire_gap {
    struct ftrace_loss loss;
    source_set sources;
    Perfd__GapCause cause;
};
