// The chunks of a ring that its segments' files do not have yet, because the target did nothing in them. They
// share one file that is never synced, so they outlive the daemon, and cost the disk a page now and then.
#pragma once

#include "common/base/vec.h"
#include "common/recording/chunk.h"

// In the ring's folder.
#define IDLE_LOG_NAME ".idle"

typedef VEC(uint8_t) byte_list;

void byte_list_add(byte_list *list, ProtobufCBinaryData bytes);

// The caller frees it.
char *ring_segment_path(const char *folder, uint32_t stream, uint32_t number);

// Cuts the file to `size` bytes, and appends. After a failure it has no more than those.
bool ring_file_append(const char *path, uint64_t size, ProtobufCBinaryData bytes, struct error *error);

// After a crash, moves each chunk of the log to its segment's file. A segment that began more than `keep_ns`
// before the end was no longer in the ring.
void idle_log_replay(const char *folder, uint64_t keep_ns);
