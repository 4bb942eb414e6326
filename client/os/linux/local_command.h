// A command that perfctl forks and holds on this machine. held_command.h says what the functions do.
#pragma once

#include "common/base/error.h"

// A zeroed one stands for no command.
struct held_command {
    int pid;
    const char *name;
    const char *preload; // a library, or NULL; it may be set before the fork
    int gate, exec_result;
    struct device_command *remote; // NULL on this machine
    bool released, exited;
    bool lost;  // out of sight on its device, so it has no status
    int status; // as Linux's waitpid gives it, once it has exited
};

enum command_streams {
    STREAMS_INHERITED,
    STREAMS_OUTPUT_TO_ERROR, // standard output is taken by perfctl's result
    STREAMS_DETACHED,        // it outlives perfctl, so it must not hold the caller's terminal or pipes
};

bool local_command_fork(struct held_command *command, char *const *argv, enum command_streams streams,
                        struct error *error);
bool local_command_release(struct held_command *command, struct error *error);
bool local_command_has_exited(struct held_command *command);
bool local_command_end(struct held_command *command);
