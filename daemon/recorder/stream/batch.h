// A chunk in the making. The draining thread fills it with numbers and addresses, then hands it to the
// writer's thread, which names, encodes and sends it.
#pragma once

#include "common/recording/chunk.h"
#include "common/recording/trace_columns.h"
#include "daemon/recorder/channel/notes.h"
#include "daemon/recorder/code/binary.h"

enum {
    LOSS_CAUSES = PERFD__LOSS_CAUSE__LOSS_CAUSE_UNREAD_PROCESS + 1
};

typedef VEC(uint32_t) column32;
typedef VEC(int64_t) column64;

struct new_frame {
    uint32_t library;
    uint64_t address;
};

struct loss {
    uint64_t count, first_ns, last_ns;
};

struct batch {
    struct chunk_header header; // but for its sizes and counts
    bool closes_segment, has_running_sample;
    bool announces_app;   // the daemon is told, in order, that the wait is over
    Perfd__Clocks clocks; // if it opens a segment
    note_list notes;

    // New dictionary entries.
    VEC(struct binary *) libraries; // references
    VEC(struct new_frame) frames;
    column32 caller_distances, stack_frames;
    VEC(Perfd__Thread *) threads; // for message_free

    // A row for each sample. Times and weights are whole here, and differences in the file.
    column64 times, weights;
    column32 sample_threads, stacks, events, cpus, stack_ends;
    VEC(uint64_t) addresses, sizes;

    struct trace_columns trace;
    struct loss losses[LOSS_CAUSES];
    VEC(Perfd__Unsampled *) unsampled; // for message_free
};

// A measure of the memory that it takes, and of its size in the file: about one for each 8 bytes.
size_t batch_weight(const struct batch *batch);

// Leaves it zeroed.
void batch_clear(struct batch *batch);
