// Runs a held command on a device for a host's perfctl. It outlives adb's shell, and keeps what the command
// prints until the host has acknowledged it, so a lost cable costs neither the command nor its output.
//
// They talk in packets over an abstract socket. Numbers are decimal text.
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "common/base/error.h"

enum supervisor_packet {
    // From the host, which opens each connection with the first two.
    TO_SUPERVISOR_SECRET,
    TO_SUPERVISOR_RECEIVED, // how many bytes of packets it has had, over all connections
    TO_SUPERVISOR_RELEASE,
    TO_SUPERVISOR_END,
    TO_SUPERVISOR_LEAVE,

    FROM_SUPERVISOR_HELD,    // the pid
    FROM_SUPERVISOR_STARTED, // empty, or why it did not
    FROM_SUPERVISOR_OUTPUT,
    FROM_SUPERVISOR_ERRORS,
    FROM_SUPERVISOR_TERMINATED, // it was still running at TO_SUPERVISOR_END
    FROM_SUPERVISOR_EXITED,     // waitpid's status
};

// Leaves a supervisor running, and returns {"socket", "secret"}. After `timeout_ns` without a host, it
// discards the output, and ends a command that is still held.
json_t *supervisor_start(char *const *argv, bool detached, uint64_t timeout_ns, struct error *error);
