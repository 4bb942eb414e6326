// Processes' memory, which is both polled from /proc and traced by the kernel.
#pragma once

#include "common/perfetto/packet.h"

// `fields` are those, by number, of the ftrace event rss_stat, or of rss_stat_throttled.
void perfetto_read_rss_stat(struct perfetto_decoder *decoder, uint64_t time_ns, uint32_t tid,
                            const struct wire_field *fields, bool is_throttled);
