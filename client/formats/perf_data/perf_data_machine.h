// What this machine has of a perf.data's code. Each function returns NULL unless what it finds can be told to
// be what ran.
#pragma once

#include "common/perf_data/file.h"
#include "common/symbols/elf_image.h"
#include "common/symbols/jit_map.h"
#include "common/symbols/kernel_symbols.h"

struct this_machine {
    bool recorded_here;
    uint64_t written_unix_ns; // of the perf.data
};

// `fd` is the perf.data's.
struct this_machine this_machine_compare(const struct perf_data *data, int fd);

struct elf_image *this_machine_open(struct this_machine machine, const struct perf_code *code,
                                    struct error *error);

// `text` is where the recorded kernel's code began.
struct kernel_symbols *this_machine_kernel(struct this_machine machine, const struct perf_code *code,
                                           uint64_t text, struct error *error);

struct jit_map *this_machine_perf_map(struct this_machine machine, const struct perf_code *code);
