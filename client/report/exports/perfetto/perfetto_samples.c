// The samples of the Perfetto export. Each library, function, frame and stack is sent before its first use,
// under its id in the profile plus 1.
#include <string.h>

#include "client/load/naming/build_id.h"
#include "client/model/sample_index.h"
#include "client/report/exports/perfetto/perfetto_writer.h"

enum {
    NEEDS_STATE = 2, // a sequence's flag: the packet uses what was interned
    MODE_KERNEL = 1,
    MODE_USER = 2,
};

struct sample_writer {
    struct perfetto_writer *writer;
    bool *library_sent, *function_sent, *stack_frame_sent, *stack_sent;
    uint64_t counts[TIMELINE_MAX_CPUS];
};

// Returns whether it was still to send.
static bool mark_sent(bool *sent)
{
    bool first = !*sent;
    *sent = true;
    return first;
}

static void send_with_state(struct sample_writer *state, uint64_t time_ns, Perfetto__TracePacket *packet)
{
    packet->has_sequence_flags = true;
    packet->sequence_flags = NEEDS_STATE;
    perfetto_send(state->writer, time_ns, packet);
}

#define INTERN(state, field, entry)                                                                         \
    do {                                                                                                    \
        Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;                                        \
        __typeof__(*data.field) only = (entry);                                                             \
        data.field = &only;                                                                                 \
        data.n_##field = 1;                                                                                 \
        send_with_state(state, (state)->writer->profile->timeline.from_ns, PACKET(.interned_data = &data)); \
    } while (0)

static Perfetto__InternedString interned(uint32_t id, const void *bytes, size_t size)
{
    Perfetto__InternedString string = PERFETTO__INTERNED_STRING__INIT;
    string.iid = id + 1;
    string.str = (ProtobufCBinaryData){size, (uint8_t *)bytes};
    return string;
}

static void send_library(struct sample_writer *state, uint32_t id)
{
    const struct profile_library *library = &state->writer->profile->libraries.items[id];
    uint8_t build_id[BUILD_ID_MAX_BYTES];
    Perfetto__InternedString string =
        interned(id, build_id, build_id_parse(library->build_id, build_id, sizeof build_id));
    INTERN(state, build_ids, &string);
    const char *path = library->path + (library->path[0] == '/');
    string = interned(id, path, strlen(path));
    INTERN(state, mapping_paths, &string);

    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    mapping.iid = mapping.build_id = id + 1;
    mapping.path_string_ids = &mapping.iid;
    mapping.n_path_string_ids = 1;
    INTERN(state, mappings, &mapping);
}

static void send_stack_frame(struct sample_writer *state, uint32_t id)
{
    const struct profile *profile = state->writer->profile;
    const struct stack_frame *known = &profile->stack_frames.items[id];
    const struct profile_function *function = &profile->functions.items[known->function];
    if (mark_sent(&state->library_sent[function->library]))
        send_library(state, function->library);
    Perfetto__InternedString name = interned(known->function, function->name, strlen(function->name));
    if (mark_sent(&state->function_sent[known->function]))
        INTERN(state, function_names, &name);
    Perfetto__Frame frame = PERFETTO__FRAME__INIT;
    frame.iid = id + 1;
    frame.function_name_id = known->function + 1;
    frame.mapping_id = function->library + 1;
    frame.rel_pc = known->address;
    INTERN(state, frames, &frame);
}

static void send_stack(struct sample_writer *state, uint32_t id)
{
    const struct profile_stack *stacks = state->writer->profile->stacks.items;
    Perfetto__Callstack callstack = PERFETTO__CALLSTACK__INIT;
    callstack.iid = id + 1;
    for (uint32_t stack = id; stack != EMPTY_STACK; stack = stacks[stack].caller)
        callstack.n_frame_ids++;
    callstack.frame_ids = xcalloc(callstack.n_frame_ids + 1, sizeof *callstack.frame_ids);
    size_t depth = callstack.n_frame_ids;
    for (uint32_t stack = id; stack != EMPTY_STACK; stack = stacks[stack].caller) {
        if (mark_sent(&state->stack_frame_sent[stacks[stack].frame]))
            send_stack_frame(state, stacks[stack].frame);
        callstack.frame_ids[--depth] = stacks[stack].frame + 1;
    }
    INTERN(state, callstacks, &callstack);
    free(callstack.frame_ids);
}

static void send_sample(struct sample_writer *state, size_t row)
{
    const struct profile *profile = state->writer->profile;
    const struct profile_samples *samples = &profile->samples;
    uint32_t stack = samples->stack[row];
    if (mark_sent(&state->stack_sent[stack]))
        send_stack(state, stack);
    bool in_kernel = stack != EMPTY_STACK && profile_library_of(profile, stack)->kind == CODE_KERNEL;
    Perfetto__PerfSample sample = PERFETTO__PERF_SAMPLE__INIT;
    sample.cpu = samples->cpu[row] < TIMELINE_MAX_CPUS ? samples->cpu[row] : 0;
    sample.pid = profile->timeline.tasks.items[samples->thread[row]].pid;
    sample.tid = profile->timeline.tasks.items[samples->thread[row]].tid;
    sample.callstack_iid = stack + 1;
    sample.cpu_mode = in_kernel ? MODE_KERNEL : MODE_USER;
    sample.timebase_count = state->counts[sample.cpu] += samples->weight[row];
    send_with_state(state, samples->time_ns[row], PACKET(.perf_sample = &sample));
}

void perfetto_write_samples(struct perfetto_writer *writer, uint32_t event)
{
    const struct profile *profile = writer->profile;
    struct sample_writer *state = NEW(struct sample_writer);
    state->writer = writer;
    state->library_sent = xcalloc(profile->libraries.count + 1, sizeof(bool));
    state->function_sent = xcalloc(profile->functions.count + 1, sizeof(bool));
    state->stack_frame_sent = xcalloc(profile->stack_frames.count + 1, sizeof(bool));
    state->stack_sent = xcalloc(profile->stacks.count, sizeof(bool));

    // In order of time, so that each CPU's count only grows.
    sample_list ordered = samples_by_time(profile, event);
    for (size_t i = 0; i < ordered.count && !ferror(writer->out); i++)
        send_sample(state, ordered.items[i].row);
    VEC_FREE(&ordered);
    free(state->library_sent);
    free(state->function_sent);
    free(state->stack_frame_sent);
    free(state->stack_sent);
    free(state);
}
