#include "client/load/renamer.h"

#include "client/load/renamer_parts.h"

struct renamer *renamer_new(struct builder *builder, struct naming naming)
{
    struct renamer *renamer =
        NEW_WITH(struct renamer, .builder = builder, .profile = builder_profile(builder), .naming = naming);
    VEC_PUSH(&renamer->stacks, (struct renamed_stack){.known = true});
    return renamer;
}

void renamer_show_art_frames(struct renamer *renamer)
{
    renamer->naming.show_art_frames = true;
}

static uint32_t shown_stack(const struct renamed_stack *stack)
{
    return stack->run_follows_java ? stack->without_run : stack->with_run;
}

// Most stacks are shown as they were recorded, and then need no look-up.
static uint32_t push(const struct renamer *renamer, uint32_t stack, struct renamed_stack_frame frame,
                     uint32_t recorded)
{
    const uint32_t *frames = renamer->shown_stack_frames.items + frame.first;
    struct profile_stack same = renamer->profile->stacks.items[recorded];
    if (frame.count == 1 && same.caller == stack && same.frame == frames[0])
        return recorded;
    for (size_t i = 0; i < frame.count; i++)
        stack = builder_stack(renamer->builder, stack, frames[i]);
    return stack;
}

// The interpreter enters a method's compiled code in the middle of a long loop. That is not a second call,
// so the compiled form takes the place of the interpreted one.
static bool continues_caller(const struct renamer *renamer, const struct renamed_stack *caller,
                             struct renamed_stack_frame frame)
{
    const struct profile *profile = renamer->profile;
    uint32_t function = profile->stack_frames.items[renamer->shown_stack_frames.items[frame.first]].function;
    return frame.role == ROLE_JIT && caller->in_interpreter &&
           profile->functions.items[profile_function_of(profile, caller->without_run)].name ==
               profile->functions.items[function].name;
}

static struct renamed_stack rename_stack(struct renamer *renamer, uint32_t id)
{
    struct profile_stack recorded = renamer->profile->stacks.items[id];
    struct renamed_stack caller = renamer->stacks.items[recorded.caller], stack = caller;
    struct renamed_stack_frame frame = renamer_stack_frame(renamer, recorded.frame);
    frame.count = MIN(frame.count, PROFILE_MAX_DEPTH - caller.depth);
    stack.depth += frame.count;
    stack.role = frame.role;

    if (frame.role == ROLE_RUNTIME || frame.role == ROLE_TRAMPOLINE) {
        if (!caller.run_follows_java)
            stack.with_run = push(renamer, caller.with_run, frame, id);
        // What a trampoline calls is a native method, even if ART has it.
        if (caller.role == ROLE_TRAMPOLINE) {
            stack.without_run = push(renamer, caller.without_run, frame, id);
            stack.in_interpreter = false;
            stack.in_native_method = true;
        }
        return stack;
    }
    stack.in_native_method = false;
    stack.run_follows_java = frame.role != ROLE_OTHER;
    stack.in_interpreter = frame.role == ROLE_INTERPRETED;
    uint32_t below = stack.run_follows_java ? caller.without_run : shown_stack(&caller);
    if (continues_caller(renamer, &caller, frame))
        below = renamer->profile->stacks.items[below].caller;
    stack.without_run = push(renamer, below, frame, id);
    stack.with_run = stack.without_run;
    return stack;
}

// Time in ART's own work, such as linking a class, is not the Java method's own. Where no native method
// stands for it, the function that was running does.
static uint32_t end_stack(struct renamer *renamer, uint32_t id)
{
    const struct profile *profile = renamer->profile;
    struct renamed_stack stack = renamer->stacks.items[id];
    if (stack.role != ROLE_RUNTIME || !stack.run_follows_java || stack.in_native_method ||
        stack.depth == PROFILE_MAX_DEPTH)
        return shown_stack(&stack);
    struct renamed_stack_frame leaf = renamer_stack_frame(renamer, profile->stacks.items[id].frame);
    uint32_t function = profile->stack_frames.items[renamer->shown_stack_frames.items[leaf.first]].function;
    return java_only_runs_methods(&profile->functions.items[function])
               ? stack.without_run
               : push(renamer, stack.without_run, leaf, id);
}

uint32_t renamer_stack(struct renamer *renamer, uint32_t recorded)
{
    if (recorded < renamer->as_sampled.count && renamer->as_sampled.items[recorded])
        return renamer->as_sampled.items[recorded];
    VEC_EXTEND_TO(&renamer->as_sampled, recorded);
    VEC_EXTEND_TO(&renamer->stacks, recorded);
    id_list *unknown = &renamer->unknown_callers;
    for (uint32_t id = recorded; !renamer->stacks.items[id].known;
         id = renamer->profile->stacks.items[id].caller)
        VEC_PUSH(unknown, id);
    while (unknown->count) {
        uint32_t id = unknown->items[--unknown->count];
        renamer->stacks.items[id] = rename_stack(renamer, id);
    }
    return renamer->as_sampled.items[recorded] = end_stack(renamer, recorded);
}

void renamer_free(struct renamer *renamer)
{
    VEC_EACH (names, &renamer->libraries) {
        elf_symbols_free(names->symbols);
        source_lines_close(names->lines);
    }
    VEC_FREE(&renamer->libraries);
    VEC_FREE(&renamer->stack_frames);
    VEC_FREE(&renamer->stacks);
    VEC_FREE(&renamer->as_sampled);
    VEC_FREE(&renamer->shown_stack_frames);
    VEC_FREE(&renamer->unknown_callers);
    VEC_FREE(&renamer->places);
    key_table_free(&renamer->static_keys);
    VEC_FREE(&renamer->static_names);
    map_free(&renamer->static_name_of);
    map_free(&renamer->restored);
    free(renamer);
}
