// Reads protobuf messages in place. A trace has millions of small ones, of which few fields are wanted, so
// unpacking each into allocated structs would cost more than all the rest of a report.
#pragma once

#include "common/perf_data/bytes.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

// Zeroed if it is absent. A field of another type than its reader expects reads as 0, or as empty.
struct wire_field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;     // cast an int32 to int32_t; a double's bits
    struct bytes bytes; // of a string, a message or a packed array
};

static inline uint64_t wire_varint(struct bytes *bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < bytes->left && i < 10; i++) {
        value |= (uint64_t)(bytes->next[i] & 0x7f) << 7 * i;
        if (bytes->next[i] < 0x80) {
            bytes->next += i + 1;
            bytes->left -= i + 1;
            return value;
        }
    }
    *bytes = (struct bytes){0};
    return 0;
}

// Returns false at the end, and at damage, after which `message->next` is NULL.
__attribute__((always_inline)) static inline bool wire_next(struct bytes *message, struct wire_field *field)
{
    if (!message->left)
        return false;
    uint64_t tag = wire_varint(message);
    *field = (struct wire_field){.number = tag >> 3, .type = tag & 7};
    if (field->type == WIRE_VARINT)
        field->value = wire_varint(message);
    else if (field->type == WIRE_BYTES)
        field->bytes = bytes_take(message, wire_varint(message));
    else if (field->type == WIRE_FIXED64)
        field->value = bytes_u64(message);
    else if (field->type == WIRE_FIXED32)
        field->value = bytes_u32(message);
    else
        *message = (struct bytes){0};
    if (!field->number || tag > UINT32_MAX)
        *message = (struct bytes){0};
    return message->next != NULL;
}

// Visits the fields in order, as far as any damage. The outer loop only holds the cursor.
#define WIRE_EACH(field, message)                                                            \
    for (struct bytes field##_rest = (message); field##_rest.next; field##_rest.next = NULL) \
        for (struct wire_field field; wire_next(&field##_rest, &field);)

// Puts the last field of each number below `count` at that place. Returns false if the message is damaged.
bool wire_split(struct bytes message, struct wire_field *fields, size_t count);

// The same into an array, as in: struct wire_field fields[5]; WIRE_SPLIT(message, fields);
#define WIRE_SPLIT(message, fields) wire_split(message, fields, sizeof(fields) / sizeof *(fields))

// The last field of that number.
struct wire_field wire_find(struct bytes message, uint32_t number);

// Takes the next number of one occurrence of a repeated field of varints, whether it is packed or not.
bool wire_next_number(struct wire_field *field, uint64_t *number);

double wire_double(struct wire_field field);

// Copies a string as far as it fits, with a terminator. Returns `buffer`.
char *wire_text(struct bytes text, char *buffer, size_t room);

// The same into a buffer that lasts to the end of the enclosing block, and is costly to make if it is large.
#define WIRE_TEXT(text, room) wire_text(text, (char[room]){0}, room)

bool wire_text_is(struct bytes text, const char *expected);
