#include "client/text/message_json.h"

#include <ctype.h>
#include <string.h>

#include "client/text/print.h"
#include "common/base/memory.h"
#include "common/base/text.h"

// CALL_GRAPH_DWARF of CallGraph is "dwarf": a value's prefix has a word for each capital in its type's name.
static json_t *enum_json(const ProtobufCEnumDescriptor *type, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    if (!value)
        return json_string("unknown");
    const char *name = value->name;
    for (const char *letter = type->short_name; *letter; letter++)
        if (isupper((unsigned char)*letter))
            name += strcspn(name, "_") + 1;
    char *word = xstrdup(name);
    for (char *letter = word; *letter; letter++)
        *letter = tolower((unsigned char)*letter);
    json_t *string = json_string(word);
    free(word);
    return string;
}

static json_t *element_json(const ProtobufCFieldDescriptor *field, const void *elements, size_t index)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return json_text(((char *const *)elements)[index]);
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(((const protobuf_c_boolean *)elements)[index]);
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(((const uint32_t *)elements)[index]);
    case PROTOBUF_C_TYPE_UINT64:
        return json_integer(MIN(((const uint64_t *)elements)[index], INT64_MAX));
    case PROTOBUF_C_TYPE_ENUM:
        return enum_json(field->descriptor, ((const int *)elements)[index]);
    case PROTOBUF_C_TYPE_MESSAGE:
        return message_json(((ProtobufCMessage *const *)elements)[index]);
    default:
        return json_null();
    }
}

static json_t *repeated_json(const ProtobufCFieldDescriptor *field, const void *elements, size_t count)
{
    bool is_map = field->type == PROTOBUF_C_TYPE_MESSAGE &&
                  text_ends_with(((const ProtobufCMessageDescriptor *)field->descriptor)->name, "Entry");
    json_t *result = is_map ? json_object() : json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *element = element_json(field, elements, i);
        if (is_map)
            json_object_set(result, json_string_value(json_object_get(element, "key")),
                            json_object_get(element, "value"));
        else
            json_array_append(result, element);
        json_decref(element);
    }
    return result;
}

json_t *message_json(const ProtobufCMessage *message)
{
    if (!message)
        return json_null();
    json_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *member = (const char *)message + field->offset;
        const void *count = (const char *)message + field->quantifier_offset;
        json_object_set_new(object, field->name,
                            field->label == PROTOBUF_C_LABEL_REPEATED
                                ? repeated_json(field, *(void *const *)member, *(const size_t *)count)
                                : element_json(field, member, 0));
    }
    return object;
}

json_t *status_json(const Perfd__Welcome *welcome, const Perfd__Status *status)
{
    json_t *document = message_json(&welcome->base);
    json_object_update_new(document, message_json(&status->base));
    return document;
}
