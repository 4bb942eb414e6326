// A perf.data, from Linux perf or simpleperf: what it says about itself, and where its records are. replay.h
// turns those into samples.
//
// It reads files and pipes' streams, compressed or not, in little-endian order. Hardware traces, branch
// stacks and tracepoints' payloads are passed over. What is damaged or cut off is left out, and said in
// `flaws`.
#pragma once

#include "common/base/error.h"
#include "common/perf_data/code.h"
#include "common/perf_data/event.h"

// A record that the replay needs.
struct perf_data_entry {
    uint64_t time_ns;
    const uint8_t *record; // whole, at any alignment
    uint32_t event;
    uint32_t place; // in the file's order
};

struct perf_data_loss {
    Perfd__LossCause cause;
    uint64_t count;
    uint64_t time_ns; // 0 if unknown
};

struct perf_data {
    const char *name;
    struct bytes bytes, features[FEATURE_COUNT];
    struct bytes expanded; // the records that were compressed

    // Empty, or 0, where the file does not say.
    const char *host, *kernel_release, *architecture;
    uint32_t cpus;
    bool from_simpleperf;
    bool unwound_by_simpleperf; // its call chains come from unwind tables, not from frame pointers
    bool has_switches;
    bool traces_off_cpu; // simpleperf's --trace-offcpu

    VEC(struct perf_data_event) events;
    struct map event_of_id; // places, plus 1
    struct perf_codes codes;

    VEC(struct perf_data_entry) entries; // in the order in which they apply
    uint64_t samples, start_ns, end_ns;
    VEC(struct perf_data_loss) losses;
    uint64_t damaged_samples;
    string_list flaws; // sentences
};

// From a file's first bytes. Also true for the kinds of perf.data that perf_data_open refuses by name.
bool perf_data_recognises(const char *head, size_t size);

// Maps the file. `fd` stays the caller's. `name` is for messages, and must outlive the result.
struct perf_data *perf_data_open(int fd, const char *name, struct error *error);

// A value of simpleperf's META_INFO, or "".
const char *perf_data_meta(const struct perf_data *data, const char *key);

// Accepts NULL.
void perf_data_close(struct perf_data *data);
