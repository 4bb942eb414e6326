// Every command. Adding one is a file in this folder, a line here and a row in table.c.
#pragma once

#include "client/cli/command.h"

extern const struct command record_command, start_command, stop_command, wait_command, show_command,
    list_command, pull_command, rm_command, watch_command, status_command, doctor_command, profile_command,
    report_command, export_command, devices_command, install_command, uninstall_command, forward_command,
    on_device_command, diff_command;

// In the order of the help; ends with NULL.
extern const struct command *const command_table[];
