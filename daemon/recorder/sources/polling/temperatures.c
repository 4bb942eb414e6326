#include "daemon/recorder/sources/polling/temperatures.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/platform/sysfs.h"

#define ZONE "/sys/class/thermal/thermal_zone%d/"

// Phones also publish currents, voltages and absent sensors as zones.
enum {
    COLDEST_MILLIDEGREES = -39000,
    HOTTEST_MILLIDEGREES = 150000,
    MAX_ZONES = 256,
};

static char *distinct_name(const thermal_zone_list *zones, const char *type, int number)
{
    VEC_EACH (zone, zones)
        if (strcmp(zone->name, type) == 0)
            return xasprintf("%s (zone %d)", type, number);
    return xstrdup(type);
}

thermal_zone_list temperatures_open(void)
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

void temperatures_poll(thermal_zone_list *zones, struct stream *stream, bool restate)
{
    VEC_EACH (zone, zones) {
        int64_t value;
        if (!sysfs_read_number(zone->file, &value) || value < COLDEST_MILLIDEGREES ||
            value > HOTTEST_MILLIDEGREES || (value == zone->millidegrees && !restate))
            continue;
        zone->millidegrees = value;
        stream_add_trace(stream, &(struct trace_event){monotonic_ns(), TRACE_KIND(TEMPERATURE), TRACE_NO_CPU,
                                                       .values = {value}, .texts = {zone->name}});
    }
}

void temperatures_close(thermal_zone_list *zones)
{
    VEC_EACH (zone, zones) {
        io_close(&zone->file);
        free(zone->name);
    }
    VEC_FREE(zones);
}
