// The numbers of perf.data: the kernel's, Linux perf's and simpleperf's. They are spelled out because a file
// is read the same on any system, whatever its headers have.
#pragma once

#include <stdint.h>

#define PERF_DATA_MAGIC "PERFILE2"

struct perf_data_section {
    uint64_t offset, size;
};

// In a pipe's stream it ends after `size`.
struct perf_data_header {
    char magic[8];
    uint64_t size, attribute_size;
    struct perf_data_section attributes, data, event_types;
    uint8_t features[32];
};

// perf_event_attr as of Linux 4.8, which has all that the layout of a record depends on.
struct perf_data_attributes {
    uint32_t type, size;
    uint64_t config, period_or_frequency, sample_type, read_format, flags;
    uint32_t wakeup, breakpoint_type;
    uint64_t config1, config2, branch_sample_type, sample_regs_user;
    uint32_t sample_stack_user;
    int32_t clock;
    uint64_t sample_regs_intr;
    uint32_t aux_watermark;
    uint16_t sample_max_stack, reserved; // 0 for the kernel's own limit
};

struct perf_data_record_header {
    uint32_t type;
    uint16_t misc, size;
};

enum {
    EVENT_TYPE_HARDWARE = 0,
    EVENT_TYPE_SOFTWARE = 1,
    EVENT_TYPE_TRACEPOINT = 2,
    EVENT_TYPE_RAW = 4,
    SOFTWARE_TASK_CLOCK = 1, // after cpu-clock
    SOFTWARE_DUMMY = 9,

    ATTRIBUTE_EXCLUDE_USER = 1 << 4,
    ATTRIBUTE_EXCLUDE_KERNEL = 1 << 5,
    ATTRIBUTE_FREQUENCY = 1 << 10,
    ATTRIBUTE_SAMPLE_ID_ALL = 1 << 18,

    FIELD_IP = 1 << 0,
    FIELD_TID = 1 << 1,
    FIELD_TIME = 1 << 2,
    FIELD_ADDRESS = 1 << 3,
    FIELD_READ = 1 << 4,
    FIELD_CALLCHAIN = 1 << 5,
    FIELD_ID = 1 << 6,
    FIELD_CPU = 1 << 7,
    FIELD_PERIOD = 1 << 8,
    FIELD_STREAM_ID = 1 << 9,
    FIELD_RAW = 1 << 10,
    FIELD_BRANCH_STACK = 1 << 11,
    FIELD_USER_REGISTERS = 1 << 12,
    FIELD_USER_STACK = 1 << 13,
    FIELD_IDENTIFIER = 1 << 16,

    READ_TIME_ENABLED = 1 << 0,
    READ_TIME_RUNNING = 1 << 1,
    READ_ID = 1 << 2,
    READ_GROUP = 1 << 3,
    READ_LOST = 1 << 4,

    BRANCH_HARDWARE_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,

    REGISTERS_32_BIT = 1,

    MISC_MODE = 7,
    MISC_KERNEL = 1,
    MISC_USER = 2,
    MISC_EXEC = 1 << 13,
    MISC_SWITCH_OUT = 1 << 13,
    MISC_PREEMPTED = 1 << 14,
    MISC_MAPPING_BUILD_ID = 1 << 14,
    MISC_BUILD_ID_SIZE = 1 << 15,
    MISC_FILTERED = 1 << 15,

    // simpleperf's, in a mapping's protection: its file's symbols have the process's addresses.
    PROTECTION_JIT_SYMBOLS = 0x4000,

    PERF_DATA_BUILD_ID_SIZE = 20,
};

enum perf_data_record_type {
    RECORD_MMAP = 1,
    RECORD_LOST = 2,
    RECORD_COMM = 3,
    RECORD_EXIT = 4,
    RECORD_THROTTLE = 5,
    RECORD_FORK = 7,
    RECORD_SAMPLE = 9,
    RECORD_MMAP2 = 10,
    RECORD_LOST_SAMPLES = 13,
    RECORD_SWITCH = 14,
    RECORD_SWITCH_CPU_WIDE = 15,
    // Linux perf's.
    RECORD_ATTRIBUTES = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    // simpleperf's. Their `misc` is the high half of their size.
    RECORD_SIMPLEPERF = 32768,
    RECORD_KERNEL_SYMBOLS = 32769,
    RECORD_SPLIT = 32772,
    RECORD_SPLIT_END = 32773,
    RECORD_EVENT_IDS = 32774,
};

enum perf_data_feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    // simpleperf's.
    FEATURE_FILES = 128,
    FEATURE_META_INFO = 129,
    FEATURE_FILES2 = 132,
    FEATURE_COUNT = 256,
};

// In simpleperf's lists of files.
enum perf_data_file_type {
    FILE_TYPE_KERNEL = 0,
    FILE_TYPE_MODULE = 1,
    FILE_TYPE_ELF = 2,
    FILE_TYPE_DEX = 3,
    FILE_TYPE_SYMBOL_MAP = 4,
    FILE_TYPE_UNKNOWN = 5,
};

#define KERNEL_MAPPING_NAME "[kernel.kallsyms]"

// Markers in a call chain.
#define CONTEXT_KERNEL ((uint64_t)-128)
#define CONTEXT_USER ((uint64_t)-512)
#define CONTEXT_FIRST ((uint64_t)-4095)
