// Which code in a profile is Java's, and how it ran. Other tools' recordings tell that only by their paths.
#pragma once

#include "client/profile/profile.h"

// Of one method's homes, the later here is the one that it is shown in.
enum java_home {
    NOT_JAVA,
    JAVA_JIT,
    JAVA_COMPILED, // ahead of time, in an .oat or .odex file
    JAVA_BYTECODE,
};

enum java_home java_home_of(const struct profile_library *library);

// Whether one of ART's functions is a part of its interpreters, or of its ways from one method to another.
// One without a name is taken to be.
bool java_only_runs_methods(const struct profile_function *function);

// "a.B.c" for "void a.B.c(int)", which is how ART names a method when it makes full debugging information.
// The caller frees it.
char *java_bare_name(const char *symbol);

// Gives the frames of each method to one function: that of its dex file if it was also interpreted, else that
// of its .oat file. A name that two such files have is left as it is.
void java_merge_methods(struct profile *profile);
