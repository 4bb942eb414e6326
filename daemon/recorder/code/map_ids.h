// The id of the R8 mapping that a binary's Java names go with. Compiled code has none in it, and nor has what
// another profiler names, so theirs is read from the installed APK. For the writer's thread. A zeroed one is
// ready.
#pragma once

#include "common/symbols/r8_marker.h"
#include "daemon/recorder/code/binary.h"

struct map_ids {
    VEC(struct known_apk {
        char *path;
        struct r8_map_id id;
    })
    apks;
    size_t unpacked_bytes;
};

struct r8_map_id map_ids_find(struct map_ids *ids, const struct binary *binary);

void map_ids_free(struct map_ids *ids);
