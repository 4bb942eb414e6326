// The inside of a renamer: renamer_stack_frames.c names each stack frame, and renamer.c builds stacks of
// them.
#pragma once

#include "client/load/naming/source_lines.h"
#include "client/load/renamer.h"
#include "client/model/java.h"
#include "common/symbols/elf_symbols.h"

enum role {
    ROLE_OTHER,
    ROLE_RUNTIME,    // ART's own code
    ROLE_TRAMPOLINE, // its way from Java into a native method
    ROLE_INTERPRETED,
    ROLE_JIT,
};

struct library_names {
    bool known, left_alone;
    enum java_home home;
    bool is_runtime;
    struct elf_symbols *symbols;
    struct source_lines *lines;
    const char *stripped_file; // the best that was found, if it is no better than the device's
};

// What a recorded frame is shown as: a run of `shown_stack_frames`, outermost first.
struct renamed_stack_frame {
    uint32_t first;
    uint16_t count; // 0 until it is worked out
    uint8_t role;
};

// A run of ART's frames is hidden if Java is at either end of it, as simpleperf has it. The inner end is not
// known until a callee comes, so a stack that ends in such a run is kept in both forms.
struct renamed_stack {
    uint32_t with_run, without_run;
    uint16_t depth; // at most
    bool known, run_follows_java;
    uint8_t role;          // of the last recorded frame
    bool in_native_method; // of ART's own, which `without_run` ends in
    bool in_interpreter;   // `without_run` ends in an interpreted method
};

struct static_name {
    const char *file; // the first that defines it
    bool needs_file;
};

struct renamer {
    struct builder *builder;
    struct profile *profile;
    struct naming naming;
    // By the ids of what was recorded.
    VEC(struct library_names) libraries;
    VEC(struct renamed_stack_frame) stack_frames;
    VEC(struct renamed_stack) stacks;
    id_list shown_stack_frames;
    struct key_table static_keys;         // a library's id and a name
    VEC(struct static_name) static_names; // for each of those
    struct map static_name_of;            // each function that was given its file; plus 1
    struct map restored;                  // each Java function's id under its original name, plus 1

    id_list unknown_callers;
    // By recorded stack: what a sample of it shows, or 0. Each sample reads it, so it is kept small and
    // apart.
    id_list as_sampled;
    source_place_list places;
};

struct renamed_stack_frame renamer_stack_frame(struct renamer *renamer, uint32_t id);

// The function as it is shown at `place`, which for a static one may be with its file.
uint32_t static_functions_place(struct renamer *renamer, uint32_t id, const struct source_place *place,
                                bool is_inlined);

// Takes the file off each name that only one file defines.
void static_functions_finish(struct renamer *renamer);
