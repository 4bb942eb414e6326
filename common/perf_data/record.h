// The fields of the kernel's records in a perf.data, for any attributes. What is parsed points into the
// record.
#pragma once

#include "common/perf_data/bytes.h"
#include "common/perf_data/format.h"

// Who, when and where. What the attributes leave out is 0.
struct perf_data_stamp {
    uint32_t pid, tid, cpu;
    uint64_t time_ns;
};

struct perf_data_sample {
    struct perf_data_stamp stamp;
    uint64_t ip, period;
    struct bytes chain; // 64-bit addresses and markers, innermost first
    // The thread's user state, if the kernel copied it and the recorder kept it.
    struct bytes registers, stack;
    bool is_32_bit, stack_fills_copy;
};

// Returns the body of a whole record.
static inline struct bytes perf_data_record_open(const uint8_t *record,
                                                 struct perf_data_record_header *header)
{
    memcpy(header, record, sizeof *header);
    return (struct bytes){record + sizeof *header, header->size - sizeof *header};
}

// The id of the event that made a record, or 0. Every event of a file has it in the same place.
uint64_t perf_data_record_id(const struct perf_data_attributes *any, uint32_t type, struct bytes body);

// Of a record that is not a sample.
struct perf_data_stamp perf_data_record_stamp(const struct perf_data_attributes *attributes,
                                              struct bytes body);

// What each sample weighs, or 0 if only the samples can say.
uint64_t perf_data_fixed_period(const struct perf_data_attributes *attributes);

// Returns false if the record is too short for what it claims to hold.
bool perf_data_record_sample(const struct perf_data_attributes *attributes, struct bytes body,
                             struct perf_data_sample *sample);
