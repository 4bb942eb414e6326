#include "daemon/recorder/sources/phone/named_stacks.h"

#include <string.h>

#include "common/perf_data/replay.h"
#include "daemon/recorder/code/method_names.h"

#define KIND(name) PERFD__LIBRARY_KIND__LIBRARY_KIND_##name
#define END(name) PERFD__STACK_END__STACK_END_##name

static bool is_same(const struct binary *binary, struct perfetto_library home,
                    const struct perfetto_mapping *mapping)
{
    const struct given_names *given = binary->given;
    return strcmp(binary->path, home.path) == 0 && given->address_bias == mapping->bias &&
           given->build_id_size == mapping->build_id.left &&
           (!given->build_id_size ||
            memcmp(given->build_id, mapping->build_id.next, given->build_id_size) == 0);
}

static struct binary *binary_of(struct named_stacks *stacks, const struct perfetto_sequence *sequence,
                                struct perfetto_frame frame)
{
    struct perfetto_mapping mapping = {.path = ""};
    if (frame.mapping)
        perfetto_read_mapping(sequence, frame.mapping, &mapping);
    struct perfetto_library home = perfetto_library_of(&mapping, frame);
    if (home.kind != KIND(ELF))
        mapping.bias = mapping.build_id.left = 0;
    VEC_EACH (known, &stacks->binaries)
        if (is_same(*known, home, &mapping))
            return *known;
    struct binary *binary = binary_new(home.kind, home.path);
    binary->given = given_names_new(&(struct symbol_table){0}, mapping.build_id.next, mapping.build_id.left);
    binary->given->address_bias = mapping.bias;
    binary->methods = method_names_new();
    if (home.kind == KIND(KERNEL) && !*frame.function)
        binary->problem = xstrdup("Android hides the kernel's names from traced_perf");
    VEC_PUSH(&stacks->binaries, binary);
    return binary;
}

static struct frame frame_of(struct named_stacks *stacks, const struct perfetto_sequence *sequence,
                             struct perfetto_interned *entry)
{
    if (!entry->memo) {
        struct perfetto_frame named = perfetto_read_frame(sequence, entry);
        struct frame frame = {binary_of(stacks, sequence, named), named.address};
        // The kernel's frames have no address, and generated code's are reused.
        if (*named.function && frame.binary->kind == KIND(ELF))
            method_names_put(frame.binary->methods, frame.address, named.function);
        else if (*named.function)
            frame.address = method_names_add(frame.binary->methods, named.function, 1);
        VEC_PUSH(&stacks->frames, frame);
        entry->memo = stacks->frames.count;
    }
    return stacks->frames.items[entry->memo - 1];
}

static struct named_stack *convert(struct named_stacks *stacks, const struct perfetto_sample *sample)
{
    const perfetto_frame_list *listed = &stacks->listed;
    size_t first = listed->count > REPLAY_MAX_FRAMES
                       ? listed->count - REPLAY_MAX_FRAMES
                       : perfetto_frame_is_error(sample->sequence, listed->items[0]) && listed->count > 1;
    struct named_stack *stack = xcalloc(1, sizeof *stack + listed->count * sizeof *stack->frames);
    stack->end = sample->is_too_deep || listed->count > REPLAY_MAX_FRAMES ? END(TOO_DEEP)
                 : sample->unwinding_failed || first                      ? END(PERFETTO)
                                                                          : END(WHOLE);
    for (size_t i = listed->count; i-- > first;) {
        struct frame frame = frame_of(stacks, sample->sequence, listed->items[i]);
        bool is_kernel = frame.binary->kind == KIND(KERNEL) && stack->kernel_count == stack->count;
        // Without names, one of the kernel's frames says as much as all.
        if (is_kernel && !frame.address && stack->count && !stack->frames[stack->count - 1].address)
            continue;
        stack->kernel_count += is_kernel;
        stack->frames[stack->count++] = frame;
    }
    return stack;
}

const struct named_stack *named_stacks_take(struct named_stacks *stacks, const struct perfetto_sample *sample)
{
    struct perfetto_interned *callstack = sample->callstack;
    if (callstack && !callstack->memo && perfetto_list_frames(sample->sequence, callstack, &stacks->listed) &&
        stacks->listed.count) {
        struct named_stack *stack = convert(stacks, sample);
        VEC_PUSH(&stacks->stacks, stack);
        callstack->memo = stacks->stacks.count;
    }
    return callstack && callstack->memo ? stacks->stacks.items[callstack->memo - 1] : NULL;
}

const char *named_stack_function(const struct named_stack *stack, size_t place)
{
    return method_names_find(stack->frames[place].binary->methods, stack->frames[place].address).name;
}

void named_stacks_free(struct named_stacks *stacks)
{
    VEC_EACH (binary, &stacks->binaries)
        binary_release(*binary);
    VEC_EACH (stack, &stacks->stacks)
        free(*stack);
    VEC_FREE(&stacks->binaries);
    VEC_FREE(&stacks->frames);
    VEC_FREE(&stacks->stacks);
    VEC_FREE(&stacks->listed);
}
