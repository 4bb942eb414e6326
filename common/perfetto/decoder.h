// Decodes Perfetto's protobuf format as a stream: it is fed bytes in any pieces, from a file or from a live
// session, and passes on trace events and samples. They come in the order of the packets, which is not that
// of time. packet.h is the inside, for the readers of each kind of packet.
#pragma once

#include <stddef.h>

#include "common/base/vec.h"
#include "common/recording/trace_event.h"

struct perfetto_heap_dump;
struct perfetto_renaming;
struct perfetto_sample;
struct perfetto_symbol;

// Something that a trace lost, or that could not be read. Each is a constant in the file that counts it, and
// reads as "3 `noun`s `rest`".
struct perfetto_problem {
    const char *noun;
    const char *rest; // suits one as well as many, and ends with the remedy if there is one
    bool is_fault;    // it makes figures wrong, where otherwise it is only worth a note
};

struct perfetto_count {
    const struct perfetto_problem *problem;
    uint64_t count;
};

struct perfetto_listener {
    void *context;
    void (*event)(void *context, const struct trace_event *event);
    // The rest may be NULL.
    void (*sample)(void *context, const struct perfetto_sample *sample);
    void (*heap_dump)(void *context, const struct perfetto_heap_dump *dump);
    void (*symbol)(void *context, const struct perfetto_symbol *symbol);
    void (*renaming)(void *context, const struct perfetto_renaming *renaming);
    void (*package)(void *context, const char *name, uint32_t uid);
    void (*process_owner)(void *context, uint32_t pid, uint32_t uid);
    // Takes the place of reading a packet that perfctl's export gave a field of its own.
    void (*supplement)(void *context, const void *bytes, size_t size);
};

// What is known of a trace as a whole. What it does not say is 0, or empty.
struct perfetto_summary {
    uint64_t packets;
    uint64_t start_ns, end_ns; // on the trace's clock
    source_set sources;        // that were recorded, even if they gave no event
    source_set given;          // that gave an event
    source_set asked;          // of the kernel, by the trace's config
    // ftrace's source answers each flush with statistics. One that has restarted has another sequence.
    uint64_t ftrace_answers;
    uint32_t ftrace_sequence;
    bool is_cut;
    bool expands_too_far; // so that reading stopped
    char atrace_errors[256];
    VEC(struct perfetto_count) problems;
    char kernel_release[128], architecture[32], model[64], build_fingerprint[256];
    uint32_t cpus;
};

struct perfetto_decoder;

struct perfetto_decoder *perfetto_decoder_new(struct perfetto_listener listener);

// Returns false once compressed packets have expanded too far, and no more is read.
bool perfetto_decoder_feed(struct perfetto_decoder *decoder, const void *bytes, size_t size);

// For a live session, whose packets come whole.
void perfetto_decoder_feed_packet(struct perfetto_decoder *decoder, const void *bytes, size_t size);

// For a live session that has just been flushed and read: passes on the gaps that have ended. The result is
// what is known so far.
const struct perfetto_summary *perfetto_decoder_settle(struct perfetto_decoder *decoder);

// Sets how many bytes compressed packets may expand to, in all. It is 0 at first.
void perfetto_decoder_allow_unpacking(struct perfetto_decoder *decoder, uint64_t bytes);

// Passes on what was held back. The result belongs to the decoder, which must not be fed again.
const struct perfetto_summary *perfetto_decoder_finish(struct perfetto_decoder *decoder);

void perfetto_decoder_free(struct perfetto_decoder *decoder);

// Whether a file that starts so is a trace.
bool perfetto_recognise(const void *head, size_t size);
