// Reads a .perfd recording into a profile, and trusts nothing in it. What a cut or damaged file still holds
// is read, and a problem among the profile's notes says what is missing. docs/protocol.md has the
// rules.
#pragma once

#include "client/load/load_options.h"
#include "client/model/profile.h"

#define PERFD_EXTENSION ".perfd"

// `fd` must be seekable, and stays the caller's. Fails if a cut or damage leaves no sample or event.
struct profile *perfd_file_load(int fd, const char *name, const struct load_options *options,
                                struct error *error);
