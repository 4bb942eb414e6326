// The names of the methods in a dex file, by the place of their bytecode. Reads standard dex, the containers
// of version 41, and the compact dex that Android 9 to 14 keep in .vdex files.
#pragma once

#include "common/base/error.h"
#include "common/symbols/memory_reader.h"
#include "common/symbols/symbol_table.h"

struct dex_file;

enum {
    DEX_IDENTITY_SIZE = 36
};

// Where the parts of a dex file are in a process.
struct dex_place {
    uint64_t header;
    uint64_t start, end;                 // all that it refers to, some of which other dex files may share
    uint64_t code_start, code_end;       // the part in which bytecode is its own
    uint8_t identity[DEX_IDENTITY_SIZE]; // the start of its header: version, checksums and size
};

// Reads only the header. Returns false if there is none at `header`.
bool dex_locate(const struct memory_reader *memory, uint64_t header, struct dex_place *place);

// `bytes` must outlive the result. The header is at `header_offset` in them, as in a .vdex or an APK.
struct dex_file *dex_file_open(const uint8_t *bytes, size_t size, size_t header_offset, const char *name,
                               struct error *error);

// Quick, since it finds no methods. NULL if `bytes` do not start with a dex file.
struct dex_file *dex_file_open_strings(const uint8_t *bytes, size_t size);

// As dex_file_open for a file, which is mapped. `fd` stays the caller's.
struct dex_file *dex_file_map(int fd, uint64_t header_offset, const char *name, struct error *error);

// Copies it from a process. Its offsets then count from place->start.
struct dex_file *dex_file_copy(const struct memory_reader *memory, const struct dex_place *place,
                               const char *name, struct error *error);

// Whether it is the one that was found at a place.
bool dex_file_is_at(const struct dex_file *dex, const struct dex_place *place);

// The method whose bytecode is around an offset, as "package.Class.method". The name is empty if there is
// none, and lasts until the next call. Code that several methods share is named as ART's compiler names it:
// "[DEDUPED] package.Class.?".
struct symbol dex_file_find(struct dex_file *dex, uint64_t offset);

// One of the strings that begin with an ASCII prefix; NULL after the last. It lasts as long as `dex`.
const char *dex_file_string_with(const struct dex_file *dex, const char *prefix, uint32_t skipped);

// Accepts NULL.
void dex_file_close(struct dex_file *dex);
