// A build id as bytes, and in the hexadecimal that a profile keeps. One that is too long is cut.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    BUILD_ID_MAX_BYTES = 64
};

struct build_id_text {
    char text[2 * BUILD_ID_MAX_BYTES + 1];
};

struct build_id_text build_id_format(const uint8_t *id, size_t size);

// Returns how many bytes it has put in `id`.
size_t build_id_parse(const char *text, uint8_t *id, size_t room);
