// Undoes the renaming of classes and methods by R8 or ProGuard, from the mapping.txt of the same build.
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"

struct proguard;

struct proguard *proguard_new(void);

// A file that is not a mapping from end to end is ERROR_INVALID, and none of it is used.
bool proguard_add(struct proguard *proguard, const char *path, struct error *error);

// The same for a mapping in memory, which it takes over. `name` is for the error.
bool proguard_add_text(struct proguard *proguard, char *text, const char *name, struct error *error);

// A sentence for each file that could not be added.
const string_list *proguard_notes(const struct proguard *proguard);

// What "a.b.c" was called in the source, for the caller to free; NULL if its class is in no mapping. R8 gives
// one name to methods with different parameters, and a sample does not tell them apart, so the result may be
// "A.first or A.second".
char *proguard_restore(struct proguard *proguard, const char *name);

// Accepts NULL.
void proguard_free(struct proguard *proguard);
