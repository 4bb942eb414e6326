// The daemon's child processes that the event loop waits for.
#pragma once

#include <event2/event.h>
#include <sys/types.h>

#include "common/base/program.h"

struct children;

// `status` is waitpid's.
typedef void child_exit_handler(int status, void *context);

struct children *children_new(struct event_base *loop);

// Gives children a moment to exit by themselves, then kills the rest. Accepts NULL.
void children_free(struct children *children);

bool children_spawn(struct children *children, const struct program *program, child_exit_handler *on_exit,
                    void *context, struct child *child, struct error *error);

// The handler will not be called, and the child is still reaped. Does nothing if it has been.
void children_abandon(struct children *children, pid_t pid, bool kill_it);

// Such as "was killed by signal 9 (Killed)". The caller frees it.
char *children_describe_exit(int status);
