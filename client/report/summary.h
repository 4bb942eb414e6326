// The short report that ends `record`. `fd` is a seekable recording, and `name` is what messages call it.
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/base/error.h"

// Each event's samples, the first event's top five functions, a line for each other source, the verdict, and
// the top findings. The notes that were `said` are not repeated.
bool summary_print(int fd, const char *name, char *const *said, size_t said_count, FILE *out,
                   struct error *error);

// The "quality" object of `report --json`, or NULL. Appends the top findings to the array `findings`.
json_t *summary_json(int fd, const char *name, json_t *findings, struct error *error);
