#include "daemon/recorder/stream/batch.h"

#include "common/base/message.h"

// A frame may bring a long name, and a library its path and a problem.
enum {
    NAME_WEIGHT = 64,
    THREAD_WEIGHT = 8
};

size_t batch_weight(const struct batch *batch)
{
    return batch->times.count + batch->trace.times.count + batch->trace.text_bytes / 8 +
           batch->stack_frames.count + batch->threads.count * THREAD_WEIGHT +
           (batch->frames.count + batch->libraries.count) * NAME_WEIGHT;
}

void batch_clear(struct batch *batch)
{
    VEC_EACH (binary, &batch->libraries)
        binary_release(*binary);
    FREE_MESSAGES(&batch->threads);
    FREE_MESSAGES(&batch->unsampled);
    trace_columns_free(&batch->trace);
    notes_free(&batch->notes);
    void *arrays[] = {batch->libraries.items,    batch->frames.items,     batch->caller_distances.items,
                      batch->stack_frames.items, batch->times.items,      batch->weights.items,
                      batch->stacks.items,       batch->events.items,     batch->sample_threads.items,
                      batch->cpus.items,         batch->stack_ends.items, batch->addresses.items,
                      batch->sizes.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    *batch = (struct batch){0};
}
