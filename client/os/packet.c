#include "client/os/packet.h"

#include <string.h>

#include "common/base/io.h"

// adb's own limit.
enum {
    MAX_PACKET_SIZE = 1 << 20
};

void packet_put_u32(uint8_t bytes[4], uint32_t number)
{
    for (int i = 0; i < 4; i++)
        bytes[i] = number >> 8 * i;
}

uint32_t packet_get_u32(const uint8_t bytes[4])
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

bool packet_read(int fd, struct packet *packet)
{
    uint8_t header[PACKET_HEADER_SIZE];
    if (io_read_all(fd, header, sizeof header) != sizeof header)
        return false;
    size_t size = packet_get_u32(header + 1);
    if (size > MAX_PACKET_SIZE)
        return false;
    packet->kind = header[0];
    packet->data.count = 0;
    VEC_RESERVE(&packet->data, size + 1)[size] = '\0';
    packet->data.count = size;
    return io_read_all(fd, packet->data.items, size) == (ssize_t)size;
}

void packet_append(byte_list *stream, uint8_t kind, const void *data, size_t size)
{
    uint8_t *end = (uint8_t *)VEC_RESERVE(stream, PACKET_HEADER_SIZE + size) + stream->count;
    end[0] = kind;
    packet_put_u32(end + 1, size);
    memcpy(end + PACKET_HEADER_SIZE, data, size);
    stream->count += PACKET_HEADER_SIZE + size;
}

bool packet_write_text(int fd, uint8_t kind, const char *text)
{
    byte_list bytes = {0};
    packet_append(&bytes, kind, text, strlen(text));
    bool written = io_write_all(fd, bytes.items, bytes.count);
    VEC_FREE(&bytes);
    return written;
}
