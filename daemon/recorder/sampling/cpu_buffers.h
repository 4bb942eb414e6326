// A few buffers for each CPU, read as one sequence in the order of time. Each kind of record has its own, so
// that a flood of samples cannot crowd the others out.
#pragma once

#include "daemon/platform/perf/perf_buffer.h"
#include "daemon/recorder/channel/notes.h"

// Of records with the same time, those of an earlier kind come first.
enum buffer_kind {
    BUFFER_SAMPLES,
    BUFFER_SWITCHES, // small records that make sense only as a whole sequence
    BUFFER_TASKS,    // mappings, forks and names
    BUFFER_KINDS,
};

struct cpu_buffer {
    struct perf_buffer *kernel;
    int cpu;
    size_t cpu_index; // among the CPUs that have buffers
    enum buffer_kind kind;
    bool may_hide_loss;
    uint64_t read_until_ns;  // the time of the last record taken from it
    uint64_t recent_records; // taken since cpu_buffers_leave_busy_cpu last judged
};

// By CPU, and then by kind.
typedef VEC(struct cpu_buffer) cpu_buffer_list;

// `kinds` has a bit for each kind that is needed. The sizes of the others follow from that of the sample
// buffers. If all that is more than may be locked, they are made smaller, with a note.
bool cpu_buffers_open(cpu_buffer_list *buffers, unsigned kinds, size_t sample_buffer_size, note_list *notes,
                      struct error *error);

void cpu_buffers_close(cpu_buffer_list *buffers);

static inline size_t cpu_buffers_cpu_count(const cpu_buffer_list *buffers)
{
    return buffers->count ? buffers->items[buffers->count - 1].cpu_index + 1 : 0;
}

// `kind` must be one of those that were opened.
const struct cpu_buffer *cpu_buffers_find(const cpu_buffer_list *buffers, size_t cpu_index,
                                          enum buffer_kind kind);

// Visits every record from before `until_ns`. With a time that has passed, whatever a record depends on is in
// some buffer already, and so is visited first. A buffer of switches has its LOST record visited where the
// loss began, and not where it ended, so that no record is taken to follow another that it did not.
void cpu_buffers_drain(cpu_buffer_list *buffers, uint64_t until_ns,
                       void (*visit)(const struct cpu_buffer *buffer, const struct perf_event_header *record,
                                     void *context),
                       void *context);

// The kernel wakes a real-time thread on the CPU where it last ran, even while another is idle. So a draining
// thread that has once shared a CPU with the target would go on interrupting it. This moves the calling
// thread if some CPU has had far fewer records than its own lately. It may still run wherever it could
// before.
void cpu_buffers_leave_busy_cpu(cpu_buffer_list *buffers);
