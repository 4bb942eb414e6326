// Every command. Adding one is a file in this folder, a line here and a row in table.c.
#pragma once

#include "client/text/command.h"

extern const struct command annotate_command;
extern const struct command collect_command;
extern const struct command devices_command;
extern const struct command diff_command, visualize_command, manual_command, completion_command;
extern const struct command doctor_command;
extern const struct command explain_command;
extern const struct command events_command;
extern const struct command export_command;
extern const struct command for_device_command;
extern const struct command forward_command;
extern const struct command install_command;
extern const struct command list_command;
extern const struct command mark_command;
extern const struct command on_device_command;
extern const struct command profile_command;
extern const struct command pull_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command rm_command;
extern const struct command schedule_command, quota_command, pin_command, unpin_command;
extern const struct command show_command;
extern const struct command start_command;
extern const struct command stat_command;
extern const struct command status_command;
extern const struct command stop_command;
extern const struct command top_command;
extern const struct command trigger_command;
extern const struct command uninstall_command;
extern const struct command wait_command;
extern const struct command watch_command;

// In the order of the help; ends with NULL.
extern const struct command *const command_table[];
