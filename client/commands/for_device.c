// perfctl for-device: one device's share of a command for many. A command prints to the standard streams and
// catches interrupts, so it needs a process to itself.
#include "client/commands/commands.h"
#include "client/lab/command_share.h"
#include "client/lab/fleet.h"
#include "common/base/io.h"

static const struct flag for_device_flags[] = {
    {FLEET_DEFAULT_OUTPUT, 0, NULL, "the user did not choose the command's --output"},
    {0},
};

static bool run_for_device(struct invocation *invocation, struct error *error)
{
    int parent = worker_process_attach();
    if (parent < 0)
        return FAIL_ERRNO(error, "cannot watch for the end of perfctl");
    struct invocation share = {0};
    bool ran = invocation_parse(&share, command_table, invocation->operands.count, invocation->operands.items,
                                error) &&
               (share.command || FAIL(error, ERROR_USAGE, "no command was given"));
    VEC_EACH (flag, &invocation->flags)
        VEC_PUSH(&share.flags, *flag);
    ran = ran && share.command->run(&share, error);
    invocation->exit_status = share.exit_status;
    invocation_free(&share);
    return ran || io_write_all(parent, error, sizeof *error);
}

const struct command for_device_command = {
    .name = SHARE_COMMAND,
    .operands = "perfctl COMMAND",
    .summary = "Do one device's share of a command for many",
    .example = "perfctl " SHARE_COMMAND " perfctl -s 1A2B status",
    .flags = {for_device_flags},
    .min_operands = 2,
    .takes_program = true,
    .internal = true,
    .run = run_for_device,
};
