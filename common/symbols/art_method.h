// The name of one of ART's ArtMethod objects in a running process, as Android 10 and 11 lay them out.
#pragma once

#include "common/symbols/art_descriptor.h"

// "package.Class.method", which the caller frees; or NULL if no method was found at that address.
char *art_method_name(const struct art_descriptor *process, uint64_t method);
