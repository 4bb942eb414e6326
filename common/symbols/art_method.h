// The name of one of ART's ArtMethod objects in a running process, as Android 10 and 11 lay them out.
#pragma once

#include "common/base/map.h"
#include "common/symbols/art_descriptor.h"

// Those of one process that have been read, since many methods inline the same few. A zeroed one is empty.
struct art_method_names {
    struct map by_address;
};

// "package.Class.method", which the caller frees; or NULL if no method was found at that address.
char *art_method_name(struct art_method_names *known, const struct art_descriptor *process, uint64_t method);

void art_method_names_free(struct art_method_names *known);
