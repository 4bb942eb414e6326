// The markers that Android's compilers leave among a dex file's strings. R8's has the id of its mapping:
//
//     ~~R8{"backend":"dex","compilation-mode":"release","min-api":24,"pg-map-id":"5b46fdc",...}
#pragma once

#include "common/symbols/dex_file.h"

// Empty if there is none, or there are several.
struct r8_map_id {
    char text[129];
};

// Returns false if only the app's first dex file can tell: older releases of R8 mark no other, and the
// desugared library has a mapping of its own, which Gradle appends to the app's.
bool r8_marker_read(const struct dex_file *dex, struct r8_map_id *id);
