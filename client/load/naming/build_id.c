#include "client/load/naming/build_id.h"

#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"

struct build_id_text build_id_format(const uint8_t *id, size_t size)
{
    struct build_id_text result = {""};
    for (size_t i = 0; i < MIN(size, BUILD_ID_MAX_BYTES); i++)
        snprintf(result.text + 2 * i, 3, "%02x", id[i]);
    return result;
}

size_t build_id_parse(const char *text, uint8_t *id, size_t room)
{
    size_t size = MIN(strlen(text) / 2, room);
    for (size_t i = 0; i < size; i++)
        id[i] = strtoul((const char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return size;
}
