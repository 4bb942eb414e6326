// Each cluster's frequency and limits, read from sysfs.
#pragma once

#include "daemon/recorder/stream/stream.h"

struct frequencies;

struct frequencies *frequencies_open(struct error *error);

// Gives the stream what has changed, or with `restate` everything.
void frequencies_poll(struct frequencies *frequencies, struct stream *stream, bool restate);

// Accepts NULL.
void frequencies_close(struct frequencies *frequencies);
