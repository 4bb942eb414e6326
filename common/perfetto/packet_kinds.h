// The packets that are read. A row has the number of a field of TracePacket, and the function that reads it.
#pragma once

// clang-format off
#define PERFETTO_PACKET_KINDS(ROW) \
    ROW(1, perfetto_read_ftrace) \
    ROW(2, perfetto_read_process_tree) \
    ROW(6, perfetto_read_clock_snapshot) \
    ROW(7, perfetto_read_system_stats) \
    ROW(9, perfetto_read_process_stats) \
    ROW(11, perfetto_read_track_event) \
    ROW(33, perfetto_read_config) \
    ROW(34, perfetto_read_ftrace_stats) \
    ROW(35, perfetto_read_stats) \
    ROW(36, perfetto_read_sync_marker) \
    ROW(37, perfetto_read_heap_profile) \
    ROW(43, perfetto_read_process_descriptor) \
    ROW(44, perfetto_read_thread_descriptor) \
    ROW(45, perfetto_read_system_info) \
    ROW(47, perfetto_read_packages) \
    ROW(50, perfetto_read_deflated) \
    ROW(60, perfetto_read_track_descriptor) \
    ROW(61, perfetto_read_module_symbols) \
    ROW(64, perfetto_read_renamings) \
    ROW(66, perfetto_read_sample) \
    ROW(67, perfetto_read_cpu_info) \
    ROW(69, perfetto_read_service_event) \
    ROW(76, perfetto_read_frame_timeline) \
    ROW(133, perfetto_read_zstd) \
    /* in order of number */
// clang-format on
