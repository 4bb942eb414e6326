// Setting the fields of a JSON object.
#pragma once

#include <stdint.h>

#include "client/text/print.h"
#include "common/base/vec.h"

static inline void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_text(text));
}

// What the recording does not say is null.
static inline void set_known_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, *text ? json_text(text) : json_null());
}

static inline void set_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer(MIN(number, INT64_MAX)));
}

static inline void set_known_number(json_t *object, const char *key, bool known, int64_t number)
{
    json_object_set_new(object, key, known ? json_integer(number) : json_null());
}

static inline void set_flag(json_t *object, const char *key, bool flag)
{
    json_object_set_new(object, key, json_boolean(flag));
}

// These return what they add, which stays the parent's.
static inline json_t *set_array(json_t *object, const char *key)
{
    json_t *array = json_array();
    json_object_set_new(object, key, array);
    return array;
}

static inline json_t *append_object(json_t *array)
{
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

static inline json_t *json_strings(const string_list *texts, json_t *(*make_string)(const char *text))
{
    json_t *array = json_array();
    VEC_EACH (text, texts)
        json_array_append_new(array, make_string(*text));
    return array;
}

#define json_texts(texts) json_strings(texts, json_text)
