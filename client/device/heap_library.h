// The library through which a command's allocations are sampled.
#pragma once

#include "client/device/transport/connection.h"

// Sets `path`, which the caller frees, if the Spec asks for the heap of a command.
bool heap_library_find(const Perfd__Spec *spec, struct connection *connection, char **path,
                       struct error *error);
