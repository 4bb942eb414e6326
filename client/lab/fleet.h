// One command line for many devices: --all-devices, or several -s. docs/lab.md has the rules.
#pragma once

#include <stdint.h>

#include "client/text/command.h"
#include "common/base/clock.h"

// A flag that a device's command gets along with an --output that the user did not choose.
#define FLEET_DEFAULT_OUTPUT "default-output"

// How long a device may take over a quick command, unless --device-timeout says otherwise.
#define FLEET_QUICK_LIMIT_NS (30 * NS_PER_SECOND)

bool fleet_is_asked(const struct invocation *invocation);

// Refuses --socket, --local and an empty serial.
bool fleet_check_flags(const struct invocation *invocation, struct error *error);

// Adds those of -s and, with `all`, each device that adb has in any state. The list ends up sorted and
// without repeats, also if adb cannot be asked. It starts the adb server, so that the devices' work need not
// race to.
bool fleet_add_serials(const struct invocation *invocation, bool all, string_list *serials,
                       struct error *error);

// Runs the command on each device, and prints the results.
bool fleet_run(struct invocation *invocation, struct error *error);
