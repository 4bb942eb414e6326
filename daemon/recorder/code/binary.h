// A home of code: an ELF file, a dex file, the kernel, or one process's generated code.
//
// Three threads share a binary. The loader makes it, and after that the first part never changes. The unwind
// table is the draining thread's, and the names are the writer's. Any thread may drop the last reference.
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "common/symbols/symbol_table.h"
#include "common/unwind/table.h"
#include "proto/recording.pb-c.h"

// The names and the build id of a binary that the recorder never opens, because another profiler has.
// It owns all that it points to, and never changes.
struct given_names {
    struct symbol_table symbols;
    uint8_t *build_id;
    size_t build_id_size;
    uint64_t address_bias; // as in Library
};

// `symbols` has been finished.
struct given_names *given_names_new(const struct symbol_table *symbols, const uint8_t *build_id, size_t size);

struct binary {
    atomic_uint references;
    Perfd__LibraryKind kind;
    char *path;
    char *problem;           // why there is no image, or NULL
    struct elf_image *image; // NULL if there is no ELF file, or it could not be read
    int fd;                  // the image's file, or -1
    struct stat status;      // of that file, when it was opened
    // Of the mapping that it was opened for, whose numbers need not be those in `status`.
    uint64_t offset, mapped_device, mapped_inode;
    bool is_out_of_reach;      // of the thread that it was sought through
    bool came_too_late;        // that thread had exited
    struct perf_map *perf_map; // of other generated code, whose addresses are then its sites
    struct dex_file *dex;
    struct method_names *methods; // of ART's generated code
    struct given_names *given;    // if not NULL, the only source of names

    struct unwind_table *table; // NULL without an image, or if stacks are not unwound

    struct binary_names *names;
};

// With one reference.
struct binary *binary_new(Perfd__LibraryKind kind, const char *path);

struct binary *binary_hold(struct binary *binary);

// Accepts NULL.
void binary_release(struct binary *binary);

// Whether two looks at a file saw the same contents.
bool binary_is_same_file(const struct binary *binary, const struct stat *status);
