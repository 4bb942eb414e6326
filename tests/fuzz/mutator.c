#include "tests/fuzz/mutator.h"

#include "common/base/message.h"
#include "tests/fuzz/harness.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

// One value, picked evenly from the fields that have been seen.
struct pick {
    unsigned seed, fields_seen;
    ProtobufCType type;
    void *value;
};

static size_t size_of(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    default:
        return sizeof(uint32_t);
    }
}

static void pick_value(struct pick *pick, ProtobufCMessage *message)
{
    for (unsigned i = 0; message && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        char *value = (char *)message + field->offset;
        void *quantifier = (char *)message + field->quantifier_offset;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(uint32_t *)quantifier != field->id)
            continue;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            if (*(size_t *)quantifier == 0)
                continue;
            value = *(char **)value + rand_r(&pick->seed) % *(size_t *)quantifier * size_of(field->type);
        }
        if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            pick_value(pick, *(ProtobufCMessage **)value);
        } else if (rand_r(&pick->seed) % ++pick->fields_seen == 0) {
            pick->type = field->type;
            pick->value = value;
        }
    }
}

static ProtobufCBinaryData mutated_bytes(const void *bytes, size_t size)
{
    size_t room = size + 32;
    uint8_t *copy = memcpy(xcalloc(room + 1, 1), size ? bytes : "", size);
    size = LLVMFuzzerMutate(copy, MAX(size, 1), room);
    copy[size] = '\0';
    return (ProtobufCBinaryData){size, copy};
}

static void change_value(struct pick *pick)
{
    if (pick->type == PROTOBUF_C_TYPE_STRING) {
        char **text = pick->value, *changed = (char *)mutated_bytes(*text, strlen(*text)).data;
        message_set_string(text, changed);
        free(changed);
    } else if (pick->type == PROTOBUF_C_TYPE_BYTES) {
        ProtobufCBinaryData *bytes = pick->value, old = *bytes;
        *bytes = mutated_bytes(old.data, old.len);
        free(old.data);
    } else {
        uint64_t old = 0, power = UINT64_C(1) << rand_r(&pick->seed) % 64, small = rand_r(&pick->seed) % 32;
        memcpy(&old, pick->value, size_of(pick->type));
        const uint64_t values[] = {0,      small,     old + small - 16, power, power - 1,
                                   -power, INT64_MAX, INT64_MIN,        -1};
        memcpy(pick->value, &values[rand_r(&pick->seed) % COUNT_OF(values)], size_of(pick->type));
    }
}

size_t mutate_messages(struct message_pieces layout, uint8_t *data, size_t size, size_t room, unsigned seed)
{
    // Each piece is picked by its share of the bytes.
    struct bytes rest = {data, size}, piece = {0};
    const uint8_t *place = data + rand_r(&seed) % (size + 1);
    for (bytes_take(&rest, layout.before_pieces); rest.left && rest.next <= place;)
        piece = next_piece(&rest);
    bytes_take(&piece, layout.before_message);
    ProtobufCMessage *message = piece.next && rand_r(&seed) % 2
                                    ? protobuf_c_message_unpack(layout.type, NULL, piece.left, piece.next)
                                    : NULL;
    struct pick pick = {.seed = seed};
    pick_value(&pick, message);
    if (pick.value)
        change_value(&pick);

    size_t new_size = pick.value ? protobuf_c_message_get_packed_size(message) : 0;
    bool fits = pick.value && size - piece.left + new_size <= room;
    if (fits) {
        uint8_t *start = data + (piece.next - data), *end = start + piece.left;
        memmove(start + new_size, end, data + size - end);
        protobuf_c_message_pack(message, start);
    }
    message_free(message);
    return fits ? size - piece.left + new_size : LLVMFuzzerMutate(data, size, room);
}
