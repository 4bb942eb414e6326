// The dex files that ART has open in one process. Like JIT code, a file is given for a time only if it was
// certainly at its address then. Use it from one thread at a time.
#pragma once

#include "common/symbols/dex_file.h"
#include "daemon/recorder/code/art/watch.h"
#include "daemon/recorder/code/binary_store.h"

struct open_dex_files;

struct open_dex_file {
    struct watch_item item;
    struct dex_place place;
    struct binary *binary; // NULL until it is loaded
    bool was_missed;       // it may have been closed before it could be loaded; until the next refresh
    uint64_t base;         // the address of the binary's offset 0
};

// `descriptor.memory` must outlive it.
struct open_dex_files *open_dex_files_new(struct art_descriptor descriptor);

// Reads the process's memory. Files that have been closed are forgotten.
void open_dex_files_refresh(struct open_dex_files *files);

// NULL if it is not known what was there. The result lasts until the next refresh.
struct open_dex_file *open_dex_files_find(const struct open_dex_files *files, uint64_t address,
                                          uint64_t time);

// Unless it was missed, gives it a binary: the file that is mapped there, else a copy of the memory, else one
// that says why not.
void open_dex_files_load(struct open_dex_files *files, struct open_dex_file *file, struct binary_store *store,
                         pid_t pid, pid_t tid);

// Why some files have no names, in words that follow the list's name; or NULL.
const char *open_dex_files_fault(const struct open_dex_files *files);

// Accepts NULL.
void open_dex_files_free(struct open_dex_files *files);
