// A change to a message's bytes can hardly make a number or a text longer, since the lengths around it must
// follow. This changes one field instead, and packs the message again.
#pragma once

#include <protobuf-c/protobuf-c.h>

// Where the messages are in an input.
struct message_pieces {
    const ProtobufCMessageDescriptor *type;
    size_t before_pieces, before_message; // bytes at the start of the input, and of each piece
};

// libFuzzer calls it in place of its own mutator, in a fuzzer that defines it.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

// For that function. Half of the time it leaves the input to libFuzzer's own.
size_t mutate_messages(struct message_pieces layout, uint8_t *data, size_t size, size_t room, unsigned seed);
