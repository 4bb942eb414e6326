// Undoes the renaming of classes and methods by R8 or ProGuard, from the mapping.txt of the same build.
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"

struct proguard;

struct proguard_mapping {
    char *name;
    char *id;          // its pg_map_id, or empty
    bool needs_proof;  // it is only for code that has its id, and not also for code that has none
    bool is_set_aside; // it is for no code, until the caller says otherwise
};
typedef VEC(struct proguard_mapping) proguard_mapping_list;

struct proguard *proguard_new(void);

// A file that is not a mapping from end to end is ERROR_INVALID, and none of it is used.
bool proguard_add(struct proguard *proguard, const char *path, struct error *error);

// The same for a mapping in memory, which it takes over. `name` is for the error.
bool proguard_add_text(struct proguard *proguard, char *text, const char *name, struct error *error);

// As proguard_add for a file that nobody named, so it needs proof. A failure leaves no note.
bool proguard_add_found(struct proguard *proguard, const char *path, struct error *error);

// Those that have been added.
proguard_mapping_list *proguard_mappings(struct proguard *proguard);

// The id at the head of a file, or empty; the caller frees it. It is a hash of the mapping, unless the build
// chose another.
char *proguard_read_id(const char *path, bool *is_hash);

// A sentence for each file that could not be added.
const string_list *proguard_notes(const struct proguard *proguard);

// What "a.b.c" was called in the source, for the caller to free; NULL if its class is in no mapping. R8 gives
// one name to methods with different parameters, and a sample does not tell them apart, so the result may be
// "A.first or A.second". `map_id` is that of the method's code, or empty. A mapping with another is not used.
char *proguard_restore(struct proguard *proguard, const char *name, const char *map_id);

// Accepts NULL.
void proguard_free(struct proguard *proguard);
