// Puts every time on the trace's own clock, which is the time since boot unless the trace names another.
// Snapshots relate clocks by reading several at one moment.
#pragma once

#include "common/perfetto/packet.h"

// Like perfetto_time, but counts nothing. `clock` is 0 if the packet names none.
bool perfetto_clock_convert(const struct perfetto_packet *packet, uint32_t clock, uint64_t value,
                            uint64_t *time_ns);

// Whether times on that clock need no conversion.
bool perfetto_is_trace_clock(const struct perfetto_packet *packet, uint32_t clock);

// Keeps only the latest snapshots, so that a live session's memory does not grow.
void perfetto_clocks_forget_old(struct perfetto_decoder *decoder);
