#include "daemon/recorder/sampling/outliers.h"

#include <string.h>

#include "common/base/map.h"
#include "common/base/memory.h"

bool *outliers_find(const uint64_t *values, size_t count)
{
    struct map counts = {0};
    for (size_t i = 0; i < count; i++)
        map_put(&counts, values[i], map_get(&counts, values[i]) + 1);
    bool *is_outlier = xcalloc(count + 1, sizeof *is_outlier);
    size_t rare = 0;
    for (size_t i = 0; i < count; i++) {
        is_outlier[i] = map_get(&counts, values[i]) <= RARE_COUNT;
        rare += is_outlier[i];
    }
    if (rare * OUTLIER_RATIO > count)
        memset(is_outlier, 0, count * sizeof *is_outlier);
    map_free(&counts);
    return is_outlier;
}
