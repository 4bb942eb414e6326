#include "client/formats/perfd/perfd_segment.h"

#include <string.h>

#include "client/formats/perfd/perfd_terms.h"
#include "client/load/heap_builder.h"
#include "common/base/message.h"

#define MAX_WEIGHT (UINT64_C(1) << 62)

enum {
    // Reports repeat these names in each row.
    MAX_PATH_LENGTH = 8192
};

struct accepted_chunk {
    Perfd__Chunk *payload;
    uint64_t first_ns;
};

struct segment {
    struct builder *builder;
    id_list events;
    VEC(Perfd__HeapEvent) heap_events; // beside each
    event_set all_events;
    VEC(struct accepted_chunk) chunks;
    size_t library_count, frame_count, thread_count;
    // By number in the segment, so the first item of each stands for no entry.
    VEC(const char *) symbols;
    VEC(uint16_t) depths;
};

// A chunk's tables, with empty ones for those that it lacks.
struct columns {
    const Perfd__Functions *functions;
    const Perfd__Frames *frames;
    const Perfd__Stacks *stacks;
    const Perfd__Samples *samples;
};

static struct columns columns_of(const Perfd__Chunk *chunk)
{
    static const Perfd__Functions no_functions = PERFD__FUNCTIONS__INIT;
    static const Perfd__Frames no_frames = PERFD__FRAMES__INIT;
    static const Perfd__Stacks no_stacks = PERFD__STACKS__INIT;
    static const Perfd__Samples no_samples = PERFD__SAMPLES__INIT;
    return (struct columns){
        chunk->functions ? chunk->functions : &no_functions, chunk->frames ? chunk->frames : &no_frames,
        chunk->stacks ? chunk->stacks : &no_stacks, chunk->samples ? chunk->samples : &no_samples};
}

static bool add_event(struct segment *segment, const Perfd__Event *event)
{
    struct profile_event own = {.name = event->name,
                                .unit = event->unit,
                                .position = event->position,
                                .frequency = event->frequency,
                                .period = event->period,
                                .kernel = event->kernel,
                                .off_cpu = event->off_cpu};
    uint32_t id;
    if (event->heap ? !heap_builder_add_event(builder_heap(segment->builder), own, event->heap, &id,
                                              &segment->all_events)
                    : !builder_event(segment->builder, own, &id))
        return false;
    VEC_PUSH(&segment->events, id);
    VEC_PUSH(&segment->heap_events, event->heap);
    segment->all_events |= EVENT_BIT(id);
    return true;
}

struct segment *segment_open(struct builder *builder, const Perfd__Segment *start)
{
    struct segment *segment = NEW(struct segment);
    segment->builder = builder;
    VEC_PUSH(&segment->symbols, "");
    VEC_PUSH(&segment->depths, 0);
    for (size_t i = 0; i < start->n_events; i++) {
        if (!add_event(segment, start->events[i])) {
            segment_close(segment);
            return NULL;
        }
    }
    return segment;
}

event_set segment_events(const struct segment *segment)
{
    return segment->all_events;
}

// Whether each of the numbers is one of a dictionary's, which go from 1 to `last`.
static bool all_known(const uint32_t *numbers, size_t count, size_t last)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == 0 || numbers[i] > last)
            return false;
    return true;
}

static bool lengths_agree(struct columns in)
{
    const Perfd__Samples *samples = in.samples;
    size_t count = samples->n_stack;
    return in.functions->n_address == in.functions->n_library &&
           in.functions->n_name == in.functions->n_library && in.frames->n_offset == in.frames->n_function &&
           in.stacks->n_caller_distance == in.stacks->n_frame && samples->n_time_delta == count &&
           samples->n_thread == count && samples->n_weight_delta == count && samples->n_event == count &&
           samples->n_cpu == count && samples->n_stack_end == count &&
           samples->n_size == samples->n_address && (!samples->n_address || samples->n_address == count);
}

static bool names_fit(const Perfd__Chunk *chunk)
{
    for (size_t i = 0; i < chunk->n_libraries; i++)
        if (strlen(chunk->libraries[i]->path) > MAX_PATH_LENGTH)
            return false;
    for (size_t i = 0; i < chunk->n_threads; i++)
        if (MAX(strlen(chunk->threads[i]->name), strlen(chunk->threads[i]->process_name)) > MAX_PATH_LENGTH)
            return false;
    return true;
}

static const char *check_code(struct segment *segment, const Perfd__Chunk *chunk, struct columns in)
{
    segment->library_count += chunk->n_libraries;
    if (!all_known(in.functions->library, in.functions->n_library, segment->library_count))
        return "a function is in a library that does not exist";
    for (size_t i = 0; i < in.functions->n_name; i++)
        VEC_PUSH(&segment->symbols, in.functions->name[i]);

    size_t function_count = segment->symbols.count - 1;
    for (size_t i = 0; i < chunk->n_late_names; i++)
        if (!all_known(&chunk->late_names[i]->function, 1, function_count))
            return "a late name is for a function that does not exist";
    if (!all_known(in.frames->function, in.frames->n_function, function_count))
        return "a frame is in a function that does not exist";
    segment->frame_count += in.frames->n_function;
    return NULL;
}

static const char *check_stacks(struct segment *segment, const Perfd__Stacks *stacks)
{
    if (!all_known(stacks->frame, stacks->n_frame, segment->frame_count))
        return "a stack has a frame that does not exist";
    for (size_t i = 0; i < stacks->n_frame; i++) {
        size_t number = segment->depths.count;
        if (!all_known(&stacks->caller_distance[i], 1, number))
            return "a stack has a caller that does not exist";
        unsigned depth = segment->depths.items[number - stacks->caller_distance[i]] + 1;
        if (depth > PROFILE_MAX_DEPTH)
            return "a stack is more than 4,096 frames deep";
        VEC_PUSH(&segment->depths, depth);
    }
    return NULL;
}

static const char *check_samples(const struct segment *segment, const Perfd__Samples *samples, uint64_t *sum)
{
    if (!all_known(samples->thread, samples->n_thread, segment->thread_count))
        return "a sample is of a thread that does not exist";
    if (!all_known(samples->stack, samples->n_stack, segment->depths.count - 1))
        return "a sample has a stack that does not exist";
    uint64_t weight = 0, new_sum = *sum;
    for (size_t i = 0; i < samples->n_event; i++) {
        if (samples->event[i] >= segment->events.count)
            return "a sample is of an event that does not exist";
        weight += (uint64_t)samples->weight_delta[i];
        if (weight > MAX_WEIGHT - new_sum)
            return "a sample's weight is negative or too large";
        new_sum += weight;
    }
    *sum = new_sum;
    return NULL;
}

const char *segment_accept(struct segment *segment, const struct chunk_header *header, Perfd__Chunk *chunk,
                           uint64_t *weight)
{
    struct columns in = columns_of(chunk);
    if (!lengths_agree(in))
        return "a chunk has columns of unequal length";
    if (in.samples->n_stack != header->samples)
        return "a chunk's header miscounts its samples";
    if (!names_fit(chunk))
        return "a library's or thread's name is more than 8,192 bytes long";
    segment->thread_count += chunk->n_threads;
    const char *fault = check_code(segment, chunk, in);
    fault = fault ? fault : check_stacks(segment, in.stacks);
    fault = fault ? fault : check_samples(segment, in.samples, weight);
    if (fault)
        return fault;

    for (size_t i = 0; i < chunk->n_late_names; i++)
        segment->symbols.items[chunk->late_names[i]->function] = chunk->late_names[i]->name;
    VEC_PUSH(&segment->chunks, (struct accepted_chunk){chunk, header->first_ns});
    return NULL;
}

void segment_add_unsampled(const struct segment *segment, const Perfd__Chunk *chunk)
{
    for (size_t i = 0; i < chunk->n_unsampled; i++) {
        const Perfd__Unsampled *entry = chunk->unsampled[i];
        if (entry->event < segment->events.count)
            builder_unsampled(segment->builder,
                              (struct unsampled_stretch){entry->first_ns, entry->last_ns, entry->weight,
                                                         segment->events.items[entry->event]},
                              entry->shared);
    }
}

// The profile's id for each number in the segment.
struct translation {
    id_list libraries, functions, stack_frames, stacks, threads, pids;
    VEC(uint64_t) function_starts;
};

static void add_dictionaries(const struct segment *segment, const Perfd__Chunk *chunk,
                             struct translation *ids)
{
    struct builder *builder = segment->builder;
    struct columns in = columns_of(chunk);
    for (size_t i = 0; i < chunk->n_libraries; i++) {
        const Perfd__Library *library = chunk->libraries[i];
        enum code_kind kind = code_kind_of(library->kind);
        uint32_t id = builder_library(builder, library->path, kind, library->problem,
                                      kind == CODE_FILE && *library->problem && !library->build_id.len);
        builder_build_id(builder, id, library->build_id.data, library->build_id.len);
        builder_map_id(builder, id, library->r8_map_id);
        struct profile_library *added = &builder_profile(builder)->libraries.items[id];
        added->address_bias = library->address_bias;
        added->has_symbol_table |= library->has_symbol_table;
        VEC_PUSH(&ids->libraries, id);
    }
    for (size_t i = 0; i < in.functions->n_library; i++) {
        const char *symbol = segment->symbols.items[ids->functions.count];
        const char *source = i < in.functions->n_source ? in.functions->source[i] : NULL;
        VEC_PUSH(&ids->functions,
                 builder_static_function(builder, ids->libraries.items[in.functions->library[i]], symbol,
                                         source, in.functions->address[i]));
        VEC_PUSH(&ids->function_starts, in.functions->address[i]);
    }
    for (size_t i = 0; i < in.frames->n_function; i++) {
        uint32_t function = in.frames->function[i];
        VEC_PUSH(&ids->stack_frames,
                 builder_stack_frame(builder, ids->functions.items[function],
                                     ids->function_starts.items[function] + in.frames->offset[i]));
    }
    for (size_t i = 0; i < in.stacks->n_frame; i++) {
        uint32_t caller = ids->stacks.items[ids->stacks.count - in.stacks->caller_distance[i]];
        VEC_PUSH(&ids->stacks, builder_stack(builder, caller, ids->stack_frames.items[in.stacks->frame[i]]));
    }
    for (size_t i = 0; i < chunk->n_threads; i++) {
        const Perfd__Thread *thread = chunk->threads[i];
        VEC_PUSH(&ids->threads,
                 builder_thread(builder, (struct task){thread->pid, thread->tid, thread->name,
                                                       thread->process_name, .born_ns = thread->born_ns}));
        VEC_PUSH(&ids->pids, thread->pid);
    }
}

static void add_samples(const struct segment *segment, const struct accepted_chunk *chunk,
                        const struct translation *ids)
{
    const Perfd__Samples *samples = columns_of(chunk->payload).samples;
    struct sample sample = {.time_ns = chunk->first_ns};
    for (size_t i = 0; i < samples->n_stack; i++) {
        sample.time_ns += (uint64_t)samples->time_delta[i];
        sample.weight += (uint64_t)samples->weight_delta[i];
        sample.thread = ids->threads.items[samples->thread[i]];
        sample.stack = ids->stacks.items[samples->stack[i]];
        sample.cpu = samples->cpu[i];
        sample.event = segment->events.items[samples->event[i]];
        sample.ending = stack_ending_of(samples->stack_end[i]);
        Perfd__HeapEvent heap = segment->heap_events.items[samples->event[i]];
        if (heap)
            heap_builder_add_sample(builder_heap(segment->builder),
                                    (struct heap_sample){sample, heap, ids->pids.items[samples->thread[i]],
                                                         samples->n_address ? samples->address[i] : 0,
                                                         samples->n_size ? samples->size[i] : 0});
        else
            builder_sample(segment->builder, &sample);
    }
}

void segment_close(struct segment *segment)
{
    if (!segment)
        return;
    struct translation ids = {0};
    id_list *lists[] = {&ids.libraries, &ids.functions, &ids.stack_frames,
                        &ids.stacks,    &ids.threads,   &ids.pids};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_PUSH(lists[i], EMPTY_STACK);
    VEC_PUSH(&ids.function_starts, 0);

    // A name is never earlier than its function, so each chunk can go once it has been added.
    VEC_EACH (chunk, &segment->chunks) {
        add_dictionaries(segment, chunk->payload, &ids);
        add_samples(segment, chunk, &ids);
        message_free(chunk->payload);
    }

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_FREE(lists[i]);
    VEC_FREE(&ids.function_starts);
    VEC_FREE(&segment->events);
    VEC_FREE(&segment->heap_events);
    VEC_FREE(&segment->chunks);
    VEC_FREE(&segment->symbols);
    VEC_FREE(&segment->depths);
    free(segment);
}
