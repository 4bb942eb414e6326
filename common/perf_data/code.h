// The homes of code that a perf.data names, with whatever it says about them: build ids, and the symbols that
// simpleperf embeds.
#pragma once

#include "common/base/map.h"
#include "common/perf_data/bytes.h"
#include "common/perf_data/format.h"
#include "common/symbols/symbol_table.h"
#include "proto/recording.pb-c.h"

#define UNKNOWN_OFFSET UINT64_MAX

struct perf_code {
    char *path;
    const char *label; // as reports show it: the path, unless that is of no use to a reader
    Perfd__LibraryKind kind;
    uint32_t number;                     // its place in the list
    uint32_t pid;                        // of anonymous memory; else 0
    const struct perf_code *forked_from; // the same of that process's parent, or NULL
    uint8_t build_id[PERF_DATA_BUILD_ID_SIZE];
    size_t build_id_size; // simpleperf pads every id with zeros to the largest size

    bool listed; // by simpleperf, which then gave the rest
    enum perf_data_file_type type;
    uint64_t first_address, first_offset; // the second may be UNKNOWN_OFFSET
    struct symbol_table symbols;          // finished once the file is open
};

struct perf_mapping {
    uint64_t start, end, offset;
    struct perf_code *code;
};

// A zeroed one is empty.
struct perf_codes {
    VEC(struct perf_code *) list;
    struct map by_hash;
    VEC(void *) messages; // that hold names
    string_list texts;    // likewise
};

// Adds it if it is new. Any name of the kernel's mapping gives the one kernel.
struct perf_code *perf_codes_get(struct perf_codes *codes, const char *path);

// The same for a mapping that has a build id of its own. Two builds at one path are two homes.
struct perf_code *perf_codes_get_build(struct perf_codes *codes, const char *path, struct bytes build_id);

// These read a feature of the file, which must outlive `codes`. They return false if it is damaged.
bool perf_codes_read_build_ids(struct perf_codes *codes, struct bytes feature);
bool perf_codes_read_files(struct perf_codes *codes, struct bytes feature, bool as_protobuf);

// From text in the form of /proc/kallsyms.
void perf_codes_read_kernel_symbols(struct perf_codes *codes, struct bytes text);

void perf_codes_free(struct perf_codes *codes);

// Without the zeros that pad a shorter id, such as lld's 8 bytes or an MD5.
size_t perf_code_build_id_size(const struct perf_code *code);

// Its addresses less their offsets in its file, if simpleperf says; else 0.
uint64_t perf_code_bias(const struct perf_code *code);

// What tells an address apart from the others of its code, wherever that is mapped: its offset in a file, or
// else the address itself.
static inline uint64_t perf_mapping_offset(const struct perf_mapping *mapping, uint64_t address)
{
    return mapping->code->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF ||
                   mapping->code->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_DEX
               ? address - mapping->start + mapping->offset
               : address;
}

// The address in the terms of the embedded symbols. In a file that simpleperf did not list, it is the offset.
uint64_t perf_mapping_address(const struct perf_mapping *mapping, uint64_t address);
