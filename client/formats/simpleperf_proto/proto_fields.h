// The numbers of the fields that are read of simpleperf's cmd_report_sample.proto.
#pragma once

#include "common/base/memory.h"
#include "common/perfetto/wire.h"

enum {
    RECORD_OF_SAMPLE = 1,
    RECORD_OF_LOSS = 2,
    RECORD_OF_FILE = 3,
    RECORD_OF_THREAD = 4,
    RECORD_OF_FACTS = 5,
    RECORD_OF_SWITCH = 6,

    SAMPLE_TIME = 1,
    SAMPLE_THREAD = 2,
    SAMPLE_CHAIN_ENTRY = 3,
    SAMPLE_COUNT = 4,
    SAMPLE_EVENT = 5,
    SAMPLE_UNWINDING = 6,

    ENTRY_ADDRESS = 1,
    ENTRY_FILE = 2,
    ENTRY_SYMBOL = 3,
    ENTRY_EXECUTION = 4,

    UNWINDING_ERROR = 3,

    LOSS_SAMPLES_WRITTEN = 1,
    LOSS_SAMPLES_LOST = 2,

    FILE_ID = 1,
    FILE_PATH = 2,
    FILE_SYMBOL = 3,
    FILE_MANGLED_SYMBOL = 4,

    THREAD_TID = 1,
    THREAD_PID = 2,
    THREAD_NAME = 3,

    FACTS_EVENT = 1,
    FACTS_APP = 2,
    FACTS_APP_TYPE = 3,
    FACTS_TRACES_OFF_CPU = 6,

    SWITCH_IS_ON = 1,
    SWITCH_TIME = 2,
    SWITCH_THREAD = 3,
};

enum execution_type {
    EXECUTION_INTERPRETED = 1,
    EXECUTION_JIT = 2,
};

enum unwinding_error {
    UNWINDING_STACK_TOO_SHORT = 2,
    UNWINDING_BAD_MEMORY = 3,
    UNWINDING_NO_TABLE = 4,
    UNWINDING_BAD_MAP = 5,
    UNWINDING_TOO_DEEP = 6,
    UNWINDING_REPEATED = 7,
};

// The caller frees it. A longer text would cost its length again for each frame that has it.
static inline char *proto_copy_text(struct wire_field field)
{
    return xstrndup(field.bytes.next ? (const char *)field.bytes.next : "", MIN(field.bytes.left, 8192));
}
