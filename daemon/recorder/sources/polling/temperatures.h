// The thermal zones that can be read. Android's policy hides them from most.
#pragma once

#include "daemon/recorder/stream/stream.h"

struct thermal_zone {
    char *name;
    int file;
    int64_t millidegrees; // as last given to the stream
};

typedef VEC(struct thermal_zone) thermal_zone_list;

thermal_zone_list temperatures_open(void);

// Gives the stream what has changed, or with `restate` everything.
void temperatures_poll(thermal_zone_list *zones, struct stream *stream, bool restate);

void temperatures_close(thermal_zone_list *zones);
