// The files and symbols of simpleperf's protobuf, and the stacks that its call chains make of them.
#pragma once

#include "client/load/builder.h"
#include "common/perf_data/bytes.h"
#include "common/perf_data/replay.h"

struct proto_code;

struct proto_stack {
    uint32_t id;
    enum stack_ending ending;
    struct wait_site site;
};

struct proto_code *proto_code_new(struct builder *builder);

// Takes a File message. Give all of them before any sample.
void proto_code_add_file(struct proto_code *code, struct bytes message);

// Of a Sample message.
struct proto_stack proto_code_stack(struct proto_code *code, struct bytes sample);

// Notes what the stacks lacked, and frees it.
void proto_code_finish(struct proto_code *code);
