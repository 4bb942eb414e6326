// The packets that are read. A row has the number of a field of TracePacket, and the function that reads it.
#pragma once

// clang-format off
#define PERFETTO_PACKET_KINDS(ROW) \
    ROW(1, perfetto_read_ftrace) \
    ROW(6, perfetto_read_clock_snapshot) \
    ROW(33, perfetto_read_config) \
    ROW(34, perfetto_read_ftrace_stats) \
    ROW(35, perfetto_read_stats) \
    ROW(36, perfetto_read_sync_marker) \
    ROW(50, perfetto_read_deflated) \
    ROW(69, perfetto_read_service_event) \
    ROW(76, perfetto_read_frame_timeline) \
    ROW(133, perfetto_read_zstd) \
    /* in order of number */
// clang-format on
