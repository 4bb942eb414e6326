// One process's ART, as the draining thread knows it: which Java method a sample's address meant at the
// sample's time. That takes a reading of ART's lists from after the sample. The loader's thread makes it, and
// one reading serves all the samples that are waiting by then.
#pragma once

#include "daemon/recorder/code/address_space.h"

struct art_runtime;

// A sample's question. Ask in the order of time.
struct art_query {
    const struct loader *loader;
    pid_t tid; // the sampled thread
    uint64_t time, address;
};

struct art_frame {
    struct binary *binary; // NULL if the loader has been asked; ask again when it is done
    uint64_t address;
    const struct unwind_rule *rule; // of JIT code; lasts until the next call
};

// `library` is libart.so, of which `mapping` is the code.
struct art_runtime *art_runtime_new(pid_t pid, struct binary *library, const struct mapping *mapping);

// What is not known has a frame without a name.
typedef struct art_frame art_finder(struct art_runtime *runtime, const struct art_query *query);

// For an address in generated code, and for an interpreter's dex pc.
art_finder art_runtime_find_code, art_runtime_find_bytecode;

// Accepts NULL.
void art_runtime_release(struct art_runtime *runtime);
