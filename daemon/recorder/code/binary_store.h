// Finds and opens the file behind a mapping, once for each file. For the loader's thread.
#pragma once

#include "daemon/platform/linux/proc.h"
#include "daemon/recorder/code/binary.h"

struct binary_store;

// With `unwinds`, binaries get unwind tables.
struct binary_store *binary_store_new(bool unwinds);

// `tid` is a thread that has the mapping, and may have gone. Returns a reference. A file that cannot be used
// gives a binary that says why, and memory that only has a file's name gives one of the kind JIT.
struct binary *binary_store_open(struct binary_store *store, pid_t tid, const struct proc_mapping *mapping,
                                 uint64_t mapped_unix_ns);

// Returns a reference to the dex file whose header is at `offset` in the mapped file, or NULL if that cannot
// be read.
struct binary *binary_store_open_dex(struct binary_store *store, pid_t tid,
                                     const struct proc_mapping *mapping, uint64_t offset);

// Accepts NULL.
void binary_store_free(struct binary_store *store);
