// What the parts of the Perfetto export share. Times are written as they are, on the trace's own clock.
//
// A trace event that one of Perfetto's packets can hold exactly is written once, in that packet, and read
// back from it. All else goes in the supplement, which Perfetto ignores, and is shown in packets that perfctl
// ignores.
#pragma once

#include <stdio.h>

#include "client/formats/perfetto/supplement.h"
#include "client/model/lookup.h"
#include "client/report/exports/perfetto/perfetto.pb-c.h"

struct perfetto_writer {
    const struct profile *profile;
    FILE *out;
    uint64_t packets;
    string_list texts;               // of the message under way
    struct map threads;              // by tid
    struct key_table kernel_symbols; // that were sent
    struct id_table tracks;          // that were described
    struct id_table async_tracks;    // a number for each of the SDK's uuids
    struct map open_track_events;    // by track: how many, and 1
};

// A thread as of the event that is being written.
struct perfetto_thread {
    const char *name;
    uint32_t tid, pid, open_slices;
    uint32_t task; // the last with this tid, or NOBODY
    int32_t priority;
    bool is_selected, is_listed; // the second among those with open slices
};

struct perfetto_thread *perfetto_thread(struct perfetto_writer *writer, uint32_t tid);

// Protobuf's strings must be UTF-8. The copy lasts until a message is next packed or sent.
char *perfetto_text(struct perfetto_writer *writer, const char *text);

// A message with these fields set, which lasts to the end of the enclosing block.
#define MESSAGE(type, name, ...) \
    (&(Perfetto__##type){PROTOBUF_C_MESSAGE_INIT(&perfetto__##name##__descriptor), __VA_ARGS__})
#define PACKET(...) MESSAGE(TracePacket, trace_packet, __VA_ARGS__)
#define FTRACE_EVENT(...) MESSAGE(FtraceEvent, ftrace_event, __VA_ARGS__)
#define SUPPLEMENT(type, name, ...) \
    (&(Supplement__##type){PROTOBUF_C_MESSAGE_INIT(&supplement__##name##__descriptor), __VA_ARGS__})

// perfctl reads the packet back only if it `is_exact`.
void perfetto_send_as(struct perfetto_writer *writer, uint64_t time_ns, Perfetto__TracePacket *packet,
                      bool is_exact);

// For a packet that is only shown.
static inline void perfetto_send(struct perfetto_writer *writer, uint64_t time_ns,
                                 Perfetto__TracePacket *packet)
{
    perfetto_send_as(writer, time_ns, packet, false);
}

void perfetto_send_part(struct perfetto_writer *writer, const Supplement__Part *part);

// Perfetto puts each thread in a process.
static inline uint32_t perfetto_pid(const struct task *task)
{
    return task->pid ? task->pid : task->tid;
}

// The origin, notes, losses and every event's samples.
void perfetto_write_supplement(struct perfetto_writer *writer);

void perfetto_write_trace_events(struct perfetto_writer *writer);

// The trace event as a packed FtraceEvent, which the caller frees; empty if the kernel has none like it.
ProtobufCBinaryData perfetto_pack_kernel_event(struct perfetto_writer *writer,
                                               const struct trace_event *event, bool *is_exact);

// For a row of the frame timeline.
bool perfetto_frame_is_exact(const struct trace_event *event);
void perfetto_write_frame(struct perfetto_writer *writer, const struct trace_event *event);

// For the beginning or end of a slice from Perfetto's SDK, which need not nest with atrace's.
void perfetto_show_track_event(struct perfetto_writer *writer, const struct trace_event *event);

// Messages, waits, resources, marks and gaps.
void perfetto_write_tracks(struct perfetto_writer *writer);

void perfetto_write_samples(struct perfetto_writer *writer, uint32_t event);
