#include "common/base/message.h"

#include <errno.h>
#include <string.h>

#include "common/base/io.h"
#include "common/base/memory.h"

uint32_t message_length(const uint8_t prefix[MESSAGE_PREFIX_SIZE])
{
    return (uint32_t)prefix[0] << 24 | prefix[1] << 16 | prefix[2] << 8 | prefix[3];
}

static ProtobufCBinaryData pack_after(const ProtobufCMessage *message, size_t room)
{
    size_t size = room + protobuf_c_message_get_packed_size(message);
    ProtobufCBinaryData packed = {size, xmalloc(size)};
    protobuf_c_message_pack(message, packed.data + room);
    return packed;
}

ProtobufCBinaryData message_pack(const ProtobufCMessage *message)
{
    return pack_after(message, 0);
}

ProtobufCBinaryData message_pack_prefixed(const ProtobufCMessage *message)
{
    ProtobufCBinaryData packed = pack_after(message, MESSAGE_PREFIX_SIZE);
    uint32_t length = packed.len - MESSAGE_PREFIX_SIZE;
    memcpy(packed.data, (uint8_t[]){length >> 24, length >> 16, length >> 8, length}, MESSAGE_PREFIX_SIZE);
    return packed;
}

bool message_write(int fd, const ProtobufCMessage *message)
{
    ProtobufCBinaryData packed = message_pack_prefixed(message);
    bool written = io_write_all(fd, packed.data, packed.len);
    free(packed.data);
    return written;
}

static bool read_exactly(int fd, void *bytes, size_t size, struct error *error)
{
    ssize_t count = io_read_all(fd, bytes, size);
    return count == (ssize_t)size ||
           FAIL(error, ERROR_UNREACHABLE,
                count < 0 && errno == EAGAIN ? "it has stopped answering" : "the connection was closed");
}

void *message_read(int fd, const ProtobufCMessageDescriptor *type, size_t max_size, struct error *error)
{
    uint8_t prefix[MESSAGE_PREFIX_SIZE];
    if (!read_exactly(fd, prefix, sizeof prefix, error))
        return NULL;
    size_t size = message_length(prefix);
    if (size > max_size) {
        error_set(error, ERROR_BAD_MESSAGE, "a message of %zu bytes is over the limit of %zu", size,
                  max_size);
        return NULL;
    }

    uint8_t *bytes = xmalloc(size);
    ProtobufCMessage *message = NULL;
    if (read_exactly(fd, bytes, size, error) &&
        !(message = protobuf_c_message_unpack(type, NULL, size, bytes)))
        error_set(error, ERROR_BAD_MESSAGE, "a message is not a valid %s", type->name);
    free(bytes);
    return message;
}

void *message_copy(const ProtobufCMessage *message)
{
    ProtobufCBinaryData packed = message_pack(message);
    void *copy = must_allocate(protobuf_c_message_unpack(message->descriptor, NULL, packed.len, packed.data));
    free(packed.data);
    return copy;
}

void message_set_string(char **field, const char *text)
{
    char *copy = xstrdup(text);
    if (*field != protobuf_c_empty_string)
        free(*field);
    *field = copy;
}

void message_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}
