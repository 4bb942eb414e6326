// The kernel's records, for events made from perf_event_attributes. Parsing goes by length and flags, and
// leaves the bulk in place: a parsed record points into the raw one.
#pragma once

#include "daemon/platform/linux/proc.h"
#include "daemon/platform/perf/perf_event.h"

struct perf_sample {
    uint64_t ip;
    uint64_t period; // how much of the event it stands for
    bool in_kernel;
    const uint64_t *chain; // addresses and PERF_CONTEXT_* markers, innermost first
    size_t chain_length;
    // With a copy of the stack, the user's addresses are here and not in `chain`.
    const uint64_t *user_chain;
    size_t user_chain_length;
    const uint8_t *raw; // a tracepoint's fields
    size_t raw_size;
    const uint64_t *registers; // NULL if the thread has no user state
    size_t register_count;
    bool is_32_bit;
    const uint8_t *stack;
    size_t stack_size;
    bool stack_fills_copy; // so the stack may go on past it
};

struct perf_record {
    uint32_t type; // PERF_RECORD_*
    pid_t pid, tid;
    uint64_t time;
    union {
        struct perf_sample sample;
        struct proc_mapping mapping;
        struct {
            char name[TASK_NAME_SIZE];
            bool by_exec;
        } rename;
        struct {
            pid_t pid, tid;
        } parent; // of a fork
        struct {
            bool out, preempted;
        } switched;
        struct {
            int32_t argument, result; // the first, until the call returns; the second, from then on
            uint64_t sp;
        } call; // what a source has kept of a sample in a system call
        uint64_t lost;
    };
};

uint64_t perf_record_time(const struct perf_event_header *raw);

// The id of the event that made a record. An inherited event has its first ancestor's.
uint64_t perf_record_id(const struct perf_event_header *raw);

// `attributes` are those of the event that took the sample.
bool perf_record_parse_sample(const struct perf_event_header *raw, const struct perf_event_attr *attributes,
                              struct perf_record *record);

// Parses MMAP2, COMM, FORK, EXIT, LOST, THROTTLE and both kinds of SWITCH, which become one. Returns false
// for any other.
bool perf_record_parse(const struct perf_event_header *raw, struct perf_record *record);
