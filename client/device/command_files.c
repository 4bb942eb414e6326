#include "client/device/command_files.h"

#include <string.h>

#include "client/os/system.h"

// What ends a file's name within a word such as `--input=a` or a shell's script.
#define SEPARATORS " \t\n;&|<>()'\"`=,:"

static bool is_on_path(const struct destination *destination, const char *name)
{
    char *folders = xstrdup(system_variable("PATH", "")), *rest;
    bool found = false;
    for (char *folder = strtok_r(folders, ":", &rest); folder && !found;
         folder = strtok_r(NULL, ":", &rest)) {
        char *path = xasprintf("%s/%s", folder, name);
        found = destination_would_destroy(destination, path);
        free(path);
    }
    free(folders);
    return found;
}

static bool is_named_in(const struct destination *destination, const char *word)
{
    char *parts = xstrdup(word), *rest;
    bool named = destination_would_destroy(destination, word);
    for (char *part = strtok_r(parts, SEPARATORS, &rest); part && !named;
         part = strtok_r(NULL, SEPARATORS, &rest))
        named = destination_would_destroy(destination, part) || is_on_path(destination, part);
    free(parts);
    return named;
}

bool command_files_check(const struct invocation *invocation, const struct destination *destination,
                         struct error *error)
{
    const char *apk = flag_value(invocation, "apk");
    bool named = apk && destination_would_destroy(destination, apk);
    VEC_EACH (word, &invocation->operands)
        named = named || is_named_in(destination, *word);
    return !named || FAIL(error, ERROR_USAGE, "%s is a file of what is to be recorded; name another with -o",
                          destination->path);
}
