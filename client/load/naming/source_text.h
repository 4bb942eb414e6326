// The text of a source file that DWARF names, which may have been built in another folder or on another
// machine.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

enum {
    MAX_SOURCE_MIB = 64
};

// A zeroed one has no lines.
struct source_text {
    char *path;        // where it was found, or NULL
    bool is_too_large; // to be read
    uint64_t modified_unix_ns;
    string_list lines; // without their ends, and with spaces for tabs
};

// The path of a file that was compiled in `folder`, perhaps on Windows, with '/' between its parts. The
// caller frees it.
char *source_path_join(const char *folder, const char *file);

// Tries each of `folders` with the whole of `path`, then with less and less of its start, and last `path`
// itself.
struct source_text source_text_find(const char *path, const string_list *folders);

// Lines count from 1. NULL for one that the text does not have.
const char *source_text_line(const struct source_text *text, uint64_t line);

void source_text_free(struct source_text *text);
