// Debug files from the servers that DEBUGINFOD_URLS names. elfutils' debuginfod-find fetches and caches them,
// so perfctl itself speaks to no server.
#pragma once

#include <stdint.h>

#include "common/base/error.h"

// A zeroed one is ready. It limits the time of all its requests together.
struct debuginfod {
    uint64_t spent_ns;
};

bool debuginfod_is_asked_for(void);

// The path of a file that has the build id and names, for the caller to free; or NULL.
char *debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id, struct error *error);
