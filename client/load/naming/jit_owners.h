// Whose code each JIT-compiled class is. One JIT cache stands for all processes and all their dex files, and
// R8 gives every app the same short names, so a name alone does not tell which mapping it needs.
//
// In a process, a class belongs where it was also seen interpreted or compiled ahead of time, or else to the
// only renamed code that was seen there. All the processes that ran it must agree.
#pragma once

#include "client/model/profile.h"

struct jit_owners;

// The profile has the names as they were recorded, and need not outlive the result.
struct jit_owners *jit_owners_find(const struct profile *profile);

// The map id for a method such as "a.b.c"; empty if that is not known. Accepts NULL.
const char *jit_owners_map_id(struct jit_owners *owners, const char *method);

// Whether a renamed class that may belong to code with a map id has been left without one.
bool jit_owners_has_doubts(const struct jit_owners *owners);

// Accepts NULL.
void jit_owners_free(struct jit_owners *owners);
