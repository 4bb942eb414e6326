// The stacks that a sequence has interned, and the names that traceconv appends to a trace for them.
#pragma once

#include "common/perfetto/packet.h"

// Fields of InternedData.
enum {
    INTERNED_FUNCTIONS = 5,
    INTERNED_FRAMES = 6,
    INTERNED_CALLSTACKS = 7,
    INTERNED_BUILD_IDS = 16,
    INTERNED_PATH_PARTS = 17,
    INTERNED_SOURCES = 18,
    INTERNED_MAPPINGS = 19,
};

// Its texts last until the sequence changes.
struct perfetto_frame {
    const char *function, *source; // may be empty
    uint32_t line;
    uint64_t address;                  // as its ELF file counts them
    struct perfetto_interned *mapping; // or NULL
};

struct perfetto_mapping {
    char path[PERFETTO_MAX_TEXT_BYTES];
    struct bytes build_id;
    uint64_t bias; // an address less its offset in the file
};

// One function at an address. Those that were inlined there come first, from the innermost.
struct perfetto_symbol {
    const char *path;
    struct bytes build_id;
    uint64_t address;
    bool is_first;
    const char *function, *source;
    uint32_t line;
};

// A class that R8 renamed, or a method of the class before.
struct perfetto_renaming {
    const char *package;
    bool is_class;
    const char *original, *renamed;
    uint32_t first_line, last_line; // of a method in the dex file, or 0
};

typedef VEC(struct perfetto_interned *) perfetto_frame_list;

// Lists its frames, from the outermost. Returns false if one was never interned.
bool perfetto_list_frames(const struct perfetto_sequence *sequence, const struct perfetto_interned *callstack,
                          perfetto_frame_list *frames);

struct perfetto_frame perfetto_read_frame(const struct perfetto_sequence *sequence,
                                          const struct perfetto_interned *frame);

void perfetto_read_mapping(const struct perfetto_sequence *sequence, const struct perfetto_interned *entry,
                           struct perfetto_mapping *mapping);

// traced_perf and heapprofd put the name of their unwinder's error in the place of the missing callers.
bool perfetto_frame_is_error(const struct perfetto_sequence *sequence, const struct perfetto_interned *entry);

struct perfetto_library {
    Perfd__LibraryKind kind;
    const char *path; // the mapping's, or a constant
};

// `mapping` has an empty path if the frame has none.
struct perfetto_library perfetto_library_of(const struct perfetto_mapping *mapping,
                                            struct perfetto_frame frame);
