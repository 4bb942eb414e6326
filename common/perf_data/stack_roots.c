#include "common/perf_data/stack_roots.h"

enum {
    // It is three instructions.
    LINKER_START_SIZE = 12
};

#define LEFT_LINKER UINT64_MAX

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

static bool is_in_bionic_linker(struct replay_frame frame)
{
    const char *slash = strrchr(frame.mapping->code->path, '/');
    return slash && (strcmp(slash, "/linker") == 0 || strcmp(slash, "/linker64") == 0);
}

// A program's first stacks all begin at its linker's entry point, which tells that place without a name.
static bool is_at_linker_start(struct perf_thread *thread, struct replay_frame root)
{
    if (thread->pid != thread->tid || !is_in_bionic_linker(root))
        thread->linker_start = LEFT_LINKER;
    else if (!thread->linker_start)
        thread->linker_start = root.address;
    return thread->linker_start != LEFT_LINKER && !*replay_embedded_name(root) &&
           root.address - thread->linker_start + LINKER_START_SIZE < UINT64_C(2) * LINKER_START_SIZE;
}

bool stack_roots_are_named(const char *root, const char *callee)
{
    static const char *const roots[] = {"__libc_init",
                                        "__start_thread",
                                        "_start_main",
                                        "_start",
                                        "__dl__start",
                                        "__bionic_clone",
                                        "clone",
                                        "__clone",
                                        "clone3",
                                        "__clone3",
                                        "__start_context",
                                        "__startcontext",
                                        "make_fcontext",
                                        "runtime.goexit",
                                        "runtime.goexit.abi0",
                                        NULL};
    // Only such a function calls these, and it often has no name: it is assembly, or stripped.
    static const char *const next_to_roots[] = {"__dl___linker_init",     "__libc_init",  "__libc_start_main",
                                                "__libc_start_main_impl", "start_thread", NULL};
    return is_among(root, roots) || (!*root && is_among(callee, next_to_roots));
}

bool stack_roots_is_whole(const struct replay_item *item, size_t user_frames)
{
    const struct replay_frame *root = &item->frames[item->frame_count - 1];
    return is_at_linker_start(item->thread, *root) ||
           stack_roots_are_named(replay_embedded_name(*root),
                                 user_frames > 1 ? replay_embedded_name(root[-1]) : "");
}
