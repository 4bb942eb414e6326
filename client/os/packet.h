// The framing of adb's shell protocol: a byte for the kind, a 32-bit little-endian length, and the data.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

enum {
    PACKET_HEADER_SIZE = 5
};

typedef VEC(char) byte_list;

// A zeroed one is ready for packet_read, which reuses its memory. Free `data` with VEC_FREE.
struct packet {
    uint8_t kind;
    byte_list data; // followed by a NUL
};

// Blocks. False means that the stream has ended.
bool packet_read(int fd, struct packet *packet);

void packet_append(byte_list *stream, uint8_t kind, const void *data, size_t size);

bool packet_write_text(int fd, uint8_t kind, const char *text);

void packet_put_u32(uint8_t bytes[4], uint32_t number);
uint32_t packet_get_u32(const uint8_t bytes[4]);
