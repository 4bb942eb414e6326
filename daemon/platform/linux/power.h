// The device's power supplies.
#pragma once

#include <stdbool.h>

#define POWER_SUPPLIES "/sys/class/power_supply"

// Whether a charger is plugged in, full battery or not. Returns false if no supply can be read.
bool power_is_external(bool *external);
