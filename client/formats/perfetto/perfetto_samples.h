// The samples of a Perfetto trace. What one weighs, and whose it is, are known only at the trace's end.
#pragma once

#include "client/formats/perfetto/perfetto_stacks.h"
#include "common/perfetto/samples.h"

// It starts zeroed, but for the first two.
struct perfetto_samples {
    struct builder *builder;
    struct perfetto_stacks *stacks;
    VEC(struct held_sample) held;
    VEC(struct sampler) samplers;
    struct id_table sampler_ids; // by sequence and event
    VEC(struct thread_birth) births;
    struct map process_names; // by pid
    uint64_t without_stack, without_event;
};

void perfetto_samples_add(struct perfetto_samples *samples, const struct perfetto_sample *sample);

// Takes an event of the kind THREAD.
void perfetto_samples_describe(struct perfetto_samples *samples, const struct trace_event *event);

// Gives them to the builder, and frees all but the first two members.
void perfetto_samples_finish(struct perfetto_samples *samples);
