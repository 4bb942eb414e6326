// One device's share of a command for many: a perfctl of its own, as a task's work. Its notes are passed on
// as they come, behind the serial.
#pragma once

#include "client/lab/device_tasks.h"
#include "client/os/packet.h"
#include "client/os/worker_process.h"
#include "client/text/command.h"

#define SHARE_COMMAND "for-device"

// The error of a share that an interrupt ended.
#define SHARE_INTERRUPTED "interrupted"

// The context of its task.
struct command_share {
    const struct invocation *invocation;
    bool follows; // its lines are printed as they come, and `output` keeps none
    void *context;
    struct worker_process *worker;
    int start_errno, exit_status;
    byte_list output;
};

// `folder` is for the device's recording, or NULL.
void command_share_begin(struct device_task *task, const char *folder);

// These are the job's. The last must come first in its `finish`.
bool command_share_relay(struct device_task *task, struct error *error);
void command_share_stop(struct device_task *task, bool at_once);
void command_share_finish(struct device_task *task);

// {"serial", "result"} of one that printed a JSON document, or {"serial", "error"}.
json_t *command_share_json(const struct device_task *task);
