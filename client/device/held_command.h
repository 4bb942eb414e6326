// A command that perfctl forks and holds before its exec, until the daemon's events are on it. The daemon
// itself never runs a command. One on a device is begun by device_command.h.
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

// A zeroed one stands for no command.
struct held_command {
    pid_t pid;
    const char *name;
    int gate, exec_result;
    struct device_command *remote; // NULL on this machine
    bool released, exited;
    bool lost;  // out of sight on its device, so it has no status
    int status; // waitpid's, once it has exited
};

enum command_streams {
    STREAMS_INHERITED,
    STREAMS_OUTPUT_TO_ERROR, // standard output is taken by perfctl's result
    STREAMS_DETACHED,        // it outlives perfctl, so it must not hold the caller's terminal or pipes
};

bool held_command_fork(struct held_command *command, char *const *argv, enum command_streams streams,
                       struct error *error);

// Lets it exec, and fails if that does.
bool held_command_release(struct held_command *command, struct error *error);

// Does not wait.
bool held_command_has_exited(struct held_command *command);

// As a shell's $?, or -1 if it has not been seen to exit.
int held_command_shell_status(const struct held_command *command);

// For poll: readable when held_command_has_exited has work to do, or -1.
int held_command_fd(const struct held_command *command);

// Ends a command that is still held or running, and waits for it. Returns whether it was running.
bool held_command_end(struct held_command *command);
