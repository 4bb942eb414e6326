// The thermal zones that can be read. Android's policy hides them from most.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

struct thermal_zone {
    char *name;
    int file;
    int64_t millicelsius; // as last read
};

typedef VEC(struct thermal_zone) thermal_zone_list;

thermal_zone_list thermal_open_zones(void);

// Fails for a value that cannot be a temperature: phones also publish currents and absent sensors as zones.
bool thermal_read_zone(struct thermal_zone *zone);

void thermal_close_zones(thermal_zone_list *zones);

struct temperature {
    int64_t millicelsius;
    char sensor[96];
};

// One figure for the device: its hottest CPU zone, else its hottest zone, else its battery.
bool thermal_read_device(struct temperature *temperature);
