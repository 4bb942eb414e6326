// What the parts of the Perfetto export share. Times are written as they are, on the trace's own clock.
#pragma once

#include <stdio.h>

#include "client/model/lookup.h"
#include "client/model/profile.h"
#include "client/report/exports/perfetto/perfetto.pb-c.h"

struct perfetto_writer {
    const struct profile *profile;
    FILE *out;
    string_list texts; // of the packet under way
};

// Protobuf's strings must be UTF-8. The copy lasts until the packet has been sent.
char *perfetto_text(struct perfetto_writer *writer, const char *text);

// A packet with these fields set.
#define PACKET(...) \
    (&(Perfetto__TracePacket){PROTOBUF_C_MESSAGE_INIT(&perfetto__trace_packet__descriptor), __VA_ARGS__})

void perfetto_send(struct perfetto_writer *writer, uint64_t time_ns, Perfetto__TracePacket *packet);

// Perfetto puts each thread in a process.
static inline uint32_t perfetto_pid(const struct task *task)
{
    return task->pid ? task->pid : task->tid;
}

// Switches, wake-ups and frequencies, as the kernel's own events.
void perfetto_write_cpus(struct perfetto_writer *writer);

// Slices, messages, calls, waits, counters and gaps.
void perfetto_write_tracks(struct perfetto_writer *writer);

void perfetto_write_samples(struct perfetto_writer *writer, uint32_t event);
