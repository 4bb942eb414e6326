// Static functions as DWARF knows them: by the file that defines them. So two that were inlined from two
// files stay apart, and the copies of a header's function are one. Whether a name needs its file is known
// only at the end.
#pragma once

#include "client/load/builder.h"

// A zeroed one is empty.
struct static_functions {
    struct key_table names; // a library's id and a name
    VEC(struct static_name {
        const char *file; // the first that defines it
        bool needs_file;
    })
    uses;                        // for each of those
    struct map name_of_function; // for those that static_functions_add made; plus 1
};

// Returns the function that has the name of `function`, with `file`.
uint32_t static_functions_add(struct static_functions *statics, struct builder *builder,
                              const struct profile *profile, uint32_t function, const char *file);

// Says where a function is defined that keeps the name that it has.
void static_functions_note(struct static_functions *statics, struct builder *builder,
                           const struct profile *profile, uint32_t function, const char *file);

// Takes the file off each name that only one file defines.
void static_functions_finish(struct static_functions *statics, struct builder *builder,
                             struct profile *profile);

void static_functions_free(struct static_functions *statics);
