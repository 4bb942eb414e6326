// The short report that ends `record`. `fd` is a seekable recording, and `name` is what messages call it.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/base/error.h"

// Each event's samples, the first event's top five functions, a line for each other source, and the verdict.
bool summary_print(int fd, const char *name, FILE *out, struct error *error);

// The "quality" object of `report --json`, or NULL.
json_t *summary_json(int fd, const char *name, struct error *error);
