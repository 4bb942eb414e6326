// Every command, in the order of the help. Adding one is a file in this folder and a row here.
#pragma once

#include "client/text/command.h"

// clang-format off
#define COMMANDS(ROW) \
    ROW(record_command) \
    ROW(report_command) \
    ROW(explain_command) \
    ROW(query_command) \
    ROW(annotate_command) \
    ROW(visualize_command) \
    ROW(diff_command) \
    ROW(export_command) \
    ROW(stat_command) \
    ROW(top_command) \
    ROW(events_command) \
    ROW(start_command) \
    ROW(trigger_command) \
    ROW(stop_command) \
    ROW(wait_command) \
    ROW(show_command) \
    ROW(list_command) \
    ROW(pull_command) \
    ROW(rm_command) \
    ROW(watch_command) \
    ROW(profile_command) \
    ROW(mark_command) \
    ROW(schedule_command) \
    ROW(quota_command) \
    ROW(pin_command) \
    ROW(unpin_command) \
    ROW(collect_command) \
    ROW(status_command) \
    ROW(doctor_command) \
    ROW(devices_command) \
    ROW(install_command) \
    ROW(uninstall_command) \
    ROW(forward_command) \
    ROW(manual_command) \
    ROW(completion_command) \
    ROW(on_device_command) \
    ROW(for_device_command)
// clang-format on

#define COMMAND_DECLARE(name) extern const struct command name;
COMMANDS(COMMAND_DECLARE)

// Ends with NULL.
extern const struct command *const command_table[];
