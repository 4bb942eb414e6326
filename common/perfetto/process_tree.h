// Whose each thread is, as traced_probes found in /proc.
#pragma once

#include "common/perfetto/packet.h"

// The last process that the thread was listed in, else the one that it was born in, or 0.
uint32_t perfetto_process_of(struct perfetto_decoder *decoder, uint32_t tid);

// For a thread that may end before it is listed. It is in the process of `beside_tid`, which may be itself.
void perfetto_note_birth(struct perfetto_decoder *decoder, uint32_t tid, uint32_t beside_tid);

// The name of the process whose first argument this is, as perfd's own recordings have it. It points into
// `argument`.
const char *perfetto_process_name(char *argument, bool is_only_argument);

// For a packet that describes something, and in older traces has no time: then the latest time so far.
uint64_t perfetto_description_time(const struct perfetto_packet *packet);
