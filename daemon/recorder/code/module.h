// A mapped file as the draining thread knows it: a name at first, and a binary once the loader's thread has
// opened it. The draining thread so never waits for a disk.
#pragma once

#include "daemon/platform/worker.h"
#include "daemon/recorder/code/binary_store.h"

struct module;

// The loader's thread, and what only that thread touches.
struct loader {
    struct worker *worker;
    struct binary_store *store;
};

// Whether a mapping holds generated code rather than a file.
bool module_is_anonymous(const struct proc_mapping *mapping);

// With one reference. `time` is when the mapping is known to have existed.
struct module *module_new(const struct proc_mapping *mapping, uint64_t time);

const char *module_path(const struct module *module);

// Whether it is Android's runtime, libart.so. Accepts NULL.
bool module_is_art(const struct module *module);

// Whether it is NULL, or has turned out to hold generated code.
bool module_is_generated(const struct module *module);

struct module *module_hold(struct module *module);

// Accepts NULL.
void module_release(struct module *module);

// The binary, which lasts as long as the module. If it is not loaded, this starts the loading and returns
// NULL. The rest says where the loader can find the file: in which thread's process, and between which
// addresses. A file that was out of one thread's reach is sought again through others.
struct binary *module_binary(struct module *module, const struct loader *loader, pid_t tid, uint64_t start,
                             uint64_t end);
