// Length-prefixed messages on libevent's buffers: the side of common/base/message.h that never blocks.
#pragma once

#include <event2/buffer.h>

#include "common/base/message.h"

// Takes the next message. Returns false if it is too large or not valid, and leaves `*message` NULL if it is
// not all there yet. `memory`, if not NULL, is set to what the message takes, which can be far more than its
// size.
bool message_buffer_take(struct evbuffer *input, const ProtobufCMessageDescriptor *type, size_t max_size,
                         void **message, size_t *memory, struct error *error);

void message_buffer_put(struct evbuffer *output, const ProtobufCMessage *message);
