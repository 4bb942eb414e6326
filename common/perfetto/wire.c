#include "common/perfetto/wire.h"

#include "common/base/memory.h"

bool wire_split(struct bytes message, struct wire_field *fields, size_t count)
{
    memset(fields, 0, count * sizeof *fields);
    if (!message.left)
        return true;
    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number < count)
            fields[field.number] = field;
    return message.next != NULL;
}

struct wire_field wire_find(struct bytes message, uint32_t number)
{
    struct wire_field found = {0};
    WIRE_EACH (field, message)
        if (field.number == number)
            found = field;
    return found;
}

bool wire_next_number(struct wire_field *field, uint64_t *number)
{
    if (field->number && field->type == WIRE_VARINT) {
        *number = field->value;
        *field = (struct wire_field){0};
        return true;
    }
    *number = wire_varint(&field->bytes);
    return field->bytes.next != NULL;
}

double wire_double(struct wire_field field)
{
    double value = 0;
    if (field.type == WIRE_FIXED64)
        memcpy(&value, &field.value, sizeof value);
    return value;
}

char *wire_text(struct bytes text, char *buffer, size_t room)
{
    size_t size = MIN(text.left, room - 1);
    if (size)
        memcpy(buffer, text.next, size);
    buffer[size] = '\0';
    return buffer;
}

bool wire_text_is(struct bytes text, const char *expected)
{
    return text.left == strlen(expected) && (!text.left || memcmp(text.next, expected, text.left) == 0);
}
