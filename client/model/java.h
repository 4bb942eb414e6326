// Which code in a profile is Java's, and how it ran. Other tools' recordings tell that only by their paths.
#pragma once

#include "client/model/profile.h"

// The forms in which a method runs. Of its homes, the later here says more about whose code it is.
enum java_home {
    NOT_JAVA,
    JAVA_JIT,
    JAVA_COMPILED, // ahead of time, in an .oat or .odex file
    JAVA_BYTECODE,
};

enum {
    JAVA_HOME_COUNT = JAVA_BYTECODE + 1
};

enum java_home java_home_of(const struct profile_library *library);

// For each library. The caller frees the result.
enum java_home *java_homes_of(const struct profile *profile);

// "jit", "compiled" or "interpreted".
const char *java_form_name(enum java_home home);

// Whether one of ART's functions is a part of its interpreters, or of its ways from one method to another.
// One without a name is taken to be.
bool java_only_runs_methods(const struct profile_function *function);

// "a.B.c" for "void a.B.c(int)", which is how ART names a method when it makes full debugging information.
// The caller frees it.
char *java_bare_name(const char *symbol);

// Skips ART's mark on code that several methods share, as in "[DEDUPED] a.B.?".
const char *java_after_shared_mark(const char *method);

// Whether it is a name such as R8 makes: "a.b0.c". That is only a guess.
bool java_looks_renamed(const char *method);

// The ids of R8's mappings that the libraries have, once each.
string_list java_map_ids(const struct profile *profile);

// Gives the frames of each method to one function, that of its form with the most samples. Each frame keeps
// its own library. A name that two dex or .oat files have is left as it is.
void java_merge_methods(struct profile *profile);
