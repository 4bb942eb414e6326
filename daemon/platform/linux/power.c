#include "daemon/platform/linux/power.h"

#include <dirent.h>
#include <string.h>

#include "common/base/io.h"

bool power_is_external(bool *external)
{
    bool known = *external = false;
    DIR *supplies = opendir(POWER_SUPPLIES);
    for (struct dirent *supply; supplies && (supply = readdir(supplies));) {
        char type[32], value[32];
        if (!io_read_text(type, sizeof type, POWER_SUPPLIES "/%s/type", supply->d_name))
            continue;
        bool is_battery = strcmp(type, "Battery") == 0;
        if (!io_read_text(value, sizeof value, POWER_SUPPLIES "/%s/%s", supply->d_name,
                          is_battery ? "status" : "online"))
            continue;
        known = true;
        *external |= is_battery ? strcmp(value, "Charging") == 0 || strcmp(value, "Full") == 0
                                : strcmp(value, "0") != 0;
    }
    if (supplies)
        closedir(supplies);
    return known;
}
