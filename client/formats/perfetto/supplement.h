// Reads what perfctl's own export adds to a Perfetto trace, which supplement.proto describes. The export
// shares the lists of fields here.
#pragma once

#include "client/formats/perfetto/supplement.pb-c.h"
#include "client/load/builder.h"
#include "common/perfetto/decoder.h"

// Fields that have one name in a message and in the profile.
// clang-format off
#define ORIGIN_FIELDS(TEXT, NUMBER) \
    TEXT(session) TEXT(target) TEXT(version) TEXT(app) TEXT(host) TEXT(architecture) TEXT(kernel) TEXT(model) \
    TEXT(build_fingerprint) TEXT(boot_id) TEXT(state) TEXT(reason) TEXT(message) NUMBER(tool) \
    NUMBER(is_system_wide) NUMBER(has_command) NUMBER(duration_ns) NUMBER(stack_bytes) NUMBER(cpus) \
    NUMBER(started_unix_ns) NUMBER(booted_unix_ns)
#define EVENT_FIELDS(TEXT, NUMBER) \
    TEXT(name) TEXT(unit) NUMBER(position) NUMBER(frequency) NUMBER(period) NUMBER(kernel) NUMBER(off_cpu) \
    NUMBER(is_counted) NUMBER(is_timed) NUMBER(is_view)
#define LIBRARY_FIELDS(TEXT, NUMBER) \
    TEXT(base_name) TEXT(build_id) TEXT(problem) NUMBER(kind) NUMBER(lines) NUMBER(address_bias) \
    NUMBER(has_several_builds) NUMBER(is_duplicate) NUMBER(has_symbol_table) NUMBER(lacks_addresses)
// clang-format on

_Static_assert(ENDING_OTHER_CUT == 12 && LOST_OTHER == 8 && CODE_DEX == 4 && LINES_READ == 4 && TOOL_ART == 5,
               "exports store these numbers, so add new ones at the end");

// Zeroed but for the builder, it has read nothing.
struct supplement {
    struct builder *builder;
    Supplement__Part *opening; // NULL unless the trace is an export
    // The builder's id for each of the export's. Stack 0 is not listed.
    id_list events, libraries, functions, frames, stacks, threads;
    uint64_t weight, packets;
    bool is_damaged;
};

void supplement_read(struct supplement *supplement, const void *bytes, size_t size);

// Whether it has a better account of this event, which the decoder made up from Perfetto's own packets.
bool supplement_replaces(const struct supplement *supplement, const struct trace_event *event);

// Gives an export's profile the bounds and the origin of its recording, and frees the rest.
void supplement_finish(struct supplement *supplement, const struct perfetto_summary *summary);
