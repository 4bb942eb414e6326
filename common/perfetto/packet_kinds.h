// The packets that are read. A row has the number of a field of TracePacket, and the function that reads it.
#pragma once

// clang-format off
#define PERFETTO_PACKET_KINDS(ROW) \
    ROW(6, perfetto_read_clock_snapshot) \
    /* in order of number */
// clang-format on
