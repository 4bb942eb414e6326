// The lists in which ART publishes its generated code and its open dex files: __jit_debug_descriptor and
// __dex_debug_descriptor. They are GDB's JIT interface, to which Android 9 added a seqlock and timestamps.
// The process goes on changing them while they are read.
#pragma once

#include "common/base/vec.h"
#include "common/symbols/memory_reader.h"

#define ART_JIT_DESCRIPTOR "__jit_debug_descriptor"
#define ART_DEX_DESCRIPTOR "__dex_debug_descriptor"

// Whether a file's base name is that of ART itself, which has the lists.
bool art_is_library(const char *name);

struct art_descriptor {
    const struct memory_reader *memory;
    uint64_t address;
    unsigned elf_machine; // the process's, which decides the layout
};

size_t art_word_size(const struct art_descriptor *descriptor);

struct art_entry {
    uint64_t address;       // of the entry itself, which is used again after it has been deleted
    uint64_t symfile, size; // an ELF image without segments, or a dex file
    uint64_t registered_ns; // on CLOCK_MONOTONIC, and unique in its list
    bool from_zygote;       // which adds to its part of the list without the seqlock, and frees no code
};

// A zeroed one is empty. Free `entries` with VEC_FREE.
struct art_list {
    bool has_times;   // false for GDB's own layout, in which the seqlock and all times are 0
    unsigned version; // 1 in Android 9 and 10, and 2 since
    uint32_t seqlock; // goes up by 2 for each entry that is added or deleted
    VEC(struct art_entry) entries;
};

enum art_result {
    ART_READ,
    ART_BUSY,       // it was being changed: try again
    ART_UNREADABLE, // the process has gone, or may not be read
    ART_MALFORMED,
};

// Replaces the contents of `list`, newest entry first. They mean nothing unless the result is ART_READ.
enum art_result art_list_read(const struct art_descriptor *descriptor, struct art_list *list);

// Whether the seqlock is still that of `list`. It takes one small read.
bool art_list_is_current(const struct art_descriptor *descriptor, const struct art_list *list);
