// Protobuf messages on sockets and pipes, each behind a 4-byte big-endian length.
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/error.h"
#include "common/base/vec.h"

enum {
    MESSAGE_PREFIX_SIZE = 4
};

uint32_t message_length(const uint8_t prefix[MESSAGE_PREFIX_SIZE]);

// The message alone, and the message behind its length. The caller frees the bytes.
ProtobufCBinaryData message_pack(const ProtobufCMessage *message);
ProtobufCBinaryData message_pack_prefixed(const ProtobufCMessage *message);

// Blocks. A failure leaves errno set.
bool message_write(int fd, const ProtobufCMessage *message);

// Blocks for one message. The error is ERROR_UNREACHABLE if the other end has gone.
void *message_read(int fd, const ProtobufCMessageDescriptor *type, size_t max_size, struct error *error);

// A deep copy.
void *message_copy(const ProtobufCMessage *message);

// Replaces a string field of such a copy with a copy of `text`.
void message_set_string(char **field, const char *text);

// Frees a message that was read, unpacked or copied. Accepts NULL.
void message_free(void *message);

// Points a repeated field at the items of a VEC, which stay the VEC's.
#define SET_REPEATED(message, field, vec) \
    ((message)->field = (vec)->items, (message)->n_##field = (vec)->count)

// Frees a VEC of such messages.
#define FREE_MESSAGES(vec)               \
    do {                                 \
        VEC_EACH (each_message, vec)     \
            message_free(*each_message); \
        VEC_FREE(vec);                   \
    } while (0)
