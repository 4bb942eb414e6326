#include "client/device/heap_library.h"

#include <string.h>

#include "client/os/system.h"
#include "common/recording/heap_signals.h"
#include "common/recording/sources.h"

static bool asks_for_heap(const Perfd__Spec *spec)
{
    for (size_t i = 0; spec->command[0] && i < spec->n_sources; i++)
        if (source_called(spec->sources[i]) == SOURCE_BIT(SOURCE_HEAP))
            return true;
    return false;
}

bool heap_library_find(const Perfd__Spec *spec, struct connection *connection, char **path,
                       struct error *error)
{
    if (!asks_for_heap(spec))
        return true;
    if (connection_cable(connection))
        return FAIL(error, ERROR_UNSUPPORTED, "on a device, heap is recorded of an app; name one with --app");
    *path = system_installed_file(HEAP_LIBRARY);
    if (!*path)
        return FAIL(error, ERROR_NOT_FOUND,
                    "heap needs " HEAP_LIBRARY ", which is not installed with this perfctl");
    return !strpbrk(*path, " :") || FAIL(error, ERROR_UNSUPPORTED,
                                         "%s cannot be preloaded from a path with a space or a colon", *path);
}
