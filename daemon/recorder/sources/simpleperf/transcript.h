// Copies what simpleperf recorded into a recorder's stream.
#pragma once

#include "daemon/recorder/driver/driver.h"

// The file's events are the stream's first `running_events`, in order, and its off-CPU event is the next.
// Only what the recorder's sources ask for is copied. simpleperf sampled until `end_ns`, or 0 if that is
// unknown.
bool transcript_copy(const struct recorder *recorder, int fd, size_t running_events, uint64_t end_ns,
                     struct error *error);
