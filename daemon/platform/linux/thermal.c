#include "daemon/platform/linux/thermal.h"

#include <stdio.h>
#include <string.h>

#include "common/base/io.h"
#include "daemon/platform/linux/power.h"
#include "daemon/platform/linux/sysfs.h"

#define ZONE "/sys/class/thermal/thermal_zone%d/"

enum {
    COLDEST_MILLICELSIUS = -39000,
    HOTTEST_MILLICELSIUS = 150000,
    MAX_ZONES = 256,
};

static char *distinct_name(const thermal_zone_list *zones, const char *type, int number)
{
    VEC_EACH (zone, zones)
        if (strcmp(zone->name, type) == 0)
            return xasprintf("%s (zone %d)", type, number);
    return xstrdup(type);
}

thermal_zone_list thermal_open_zones(void)
{
    thermal_zone_list zones = {0};
    char type[64];
    for (int number = 0; number < MAX_ZONES; number++) {
        int file =
            io_read_text(type, sizeof type, ZONE "type", number) ? sysfs_open(ZONE "temp", number) : -1;
        if (file < 0)
            continue;
        char *name = distinct_name(&zones, type, number);
        VEC_PUSH(&zones, (struct thermal_zone){name, file, INT64_MIN});
    }
    return zones;
}

bool thermal_read_zone(struct thermal_zone *zone)
{
    int64_t value;
    bool valid = sysfs_read_number(zone->file, &value) && value >= COLDEST_MILLICELSIUS &&
                 value <= HOTTEST_MILLICELSIUS;
    if (valid)
        zone->millicelsius = value;
    return valid;
}

void thermal_close_zones(thermal_zone_list *zones)
{
    VEC_EACH (zone, zones) {
        io_close(&zone->file);
        free(zone->name);
    }
    VEC_FREE(zones);
}

// As Qualcomm, MediaTek, Intel and Google's Tensor name them.
static bool is_of_cpu(const char *name)
{
    return strcasestr(name, "cpu") || strstr(name, "pkg_temp") || strcmp(name, "BIG") == 0 ||
           strcmp(name, "MID") == 0 || strcmp(name, "LITTLE") == 0;
}

static bool read_hottest(thermal_zone_list *zones, bool only_cpus, struct temperature *hottest)
{
    bool found = false;
    VEC_EACH (zone, zones) {
        if ((only_cpus && !is_of_cpu(zone->name)) || !thermal_read_zone(zone) ||
            (found && zone->millicelsius <= hottest->millicelsius))
            continue;
        found = true;
        hottest->millicelsius = zone->millicelsius;
        snprintf(hottest->sensor, sizeof hottest->sensor, "%s", zone->name);
    }
    return found;
}

static bool read_battery(struct temperature *temperature)
{
    char tenths[32];
    if (!io_read_text(tenths, sizeof tenths, POWER_SUPPLIES "/battery/temp"))
        return false;
    *temperature = (struct temperature){(int16_t)strtol(tenths, NULL, 10) * 100, "the battery"};
    return true;
}

bool thermal_read_device(struct temperature *temperature)
{
    thermal_zone_list zones = thermal_open_zones();
    bool found = read_hottest(&zones, true, temperature) || read_hottest(&zones, false, temperature) ||
                 read_battery(temperature);
    thermal_close_zones(&zones);
    return found;
}
