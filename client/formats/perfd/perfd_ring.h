// What is particular to a recording of a ring: it begins in the middle of its session, so its rows and
// threads can speak of times before its start.
#pragma once

#include "client/load/builder.h"
#include "proto/recording.pb-c.h"

// Threads that were created before `start_ns` become as those of any recording that were already there.
void perfd_ring_forget_births(Perfd__Chunk *payload, uint64_t start_ns);

// As perfd_trace_add. In a stream's first chunk, spans that were already open begin where they are restated,
// and a note gives the age of a long one.
size_t perfd_ring_add_trace(struct builder *builder, const Perfd__Trace *trace, uint64_t first_ns,
                            uint64_t start_ns, bool begins_stream);
