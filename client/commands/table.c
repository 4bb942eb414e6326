#include "client/commands/commands.h"

// clang-format off
const struct command *const command_table[] = {
    &record_command,
    &report_command,
    &explain_command,
    &annotate_command,
    &visualize_command, &diff_command,
    &export_command,
    &stat_command,
    &top_command,
    &events_command,
    &start_command,
    &stop_command,
    &wait_command,
    &show_command,
    &list_command,
    &pull_command,
    &rm_command,
    &watch_command,
    &profile_command,
    &mark_command,
    &status_command,
    &doctor_command,
    &devices_command,
    &install_command,
    &uninstall_command,
    &forward_command,
    &manual_command, &completion_command, &on_device_command,
    NULL,
};
// clang-format on
