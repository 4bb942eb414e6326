// A protocol message as JSON, with the field names of its .proto file. Every field is present; maps are
// objects, and enum values are lower-case words without their prefix.
#pragma once

#include <jansson.h>

#include "proto/perfd.pb-c.h"

// For messages of strings, booleans, unsigned integers, enums and other such messages.
json_t *message_json(const ProtobufCMessage *message);

// What `status --json` prints.
json_t *status_json(const Perfd__Welcome *welcome, const Perfd__Status *status);
