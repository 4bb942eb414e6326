#include "client/report/sections/parts.h"

#include <string.h>

void *row_for(void *items, size_t *count, size_t item_size, struct key_table *keys, const uint64_t key[4])
{
    size_t place = key_table_intern(keys, key, 4 * sizeof *key);
    void *row = (char *)items + place * item_size;
    if (place == *count) {
        memset(row, 0, item_size);
        ++*count;
    }
    return row;
}

void range_columns(struct cells *out, const void *row)
{
    const struct series_range *range = row;
    FIELD("first", UNIT_NUMBER, range->first);
    TEXT_COLUMN("Lowest", UNIT_NUMBER, range->min);
    TEXT_COLUMN("Highest", UNIT_NUMBER, range->max);
    COLUMN("last", "Last", UNIT_NUMBER, range->last);
    FIELD("min", UNIT_NUMBER, range->min);
    FIELD("max", UNIT_NUMBER, range->max);
}
