// Gives each place in JIT-compiled code the made-up address that stands for its name. Where the JIT inlined,
// the name says so, as common/recording/inlined_names.h describes. That is read from the process when a
// sample first meets the method, since most methods are never sampled.
#pragma once

#include "common/symbols/art_method.h"
#include "daemon/recorder/code/art/jit_methods.h"
#include "daemon/recorder/code/method_names.h"

// Set the first member, and zero the rest.
struct jit_names {
    struct method_names *names;
    struct map inlining; // by a method's alias
    struct art_method_names callees;
};

// `method` is one of `all`, and has `address`.
uint64_t jit_names_alias(struct jit_names *names, const struct jit_methods *all, struct jit_method *method,
                         uint64_t address);

void jit_names_free(struct jit_names *names);
