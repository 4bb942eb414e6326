// What is the same on every host.
#include "client/os/system.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/os/files.h"
#include "client/os/host.h"
#include "client/os/paths.h"

bool system_remove_tree(const char *path)
{
    string_list names = {0};
    bool removed = file_status_of_link(path).kind != FILE_FOLDER || file_list_names(path, &names);
    VEC_EACH (name, &names) {
        char *inner = xasprintf("%s/%s", path, *name);
        removed = removed && system_remove_tree(inner);
        free(inner);
    }
    string_list_free(&names);
    return removed && remove(path) == 0;
}

bool system_name_matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0;
}

bool system_is_folder(const char *path)
{
    return file_status(path).kind == FILE_FOLDER;
}

char *system_path_for(const char *folder, const char *name, const char *suffix)
{
    char *escaped = xcalloc(strlen(name) + 1, sizeof "%XX"), *end = escaped;
    for (const unsigned char *next = (const unsigned char *)name; *next; next++)
        end += sprintf(end, isalnum(*next) || *next == '-' || *next == '_' ? "%c" : "%%%02X", *next);
    char *path = xasprintf("%s/%s%s", folder, escaped, suffix);
    free(escaped);
    return path;
}

struct token system_token(void)
{
    struct token token;
    uint8_t bytes[sizeof token.text / 2];
    // It fails only on a kernel older than any that perfd runs on.
    if (getentropy(bytes, sizeof bytes) < 0)
        abort();
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token.text + 2 * i, 3, "%02x", bytes[i]);
    return token;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// glob would link NSS, for its tildes.
string_list system_list(const char *folder, const char *pattern)
{
    string_list names = {0}, paths = {0};
    file_list_names(folder, &names);
    VEC_EACH (name, &names)
        if (fnmatch(pattern, *name, FNM_PERIOD) == 0)
            VEC_PUSH(&paths, xasprintf("%s/%s", folder, *name));
    string_list_free(&names);
    VEC_SORT(&paths, compare_paths);
    return paths;
}

const char *system_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

char *system_installation_folder(void)
{
    char *program = host_own_program(), *self = path_resolve(program);
    char *folder = self ? path_parent(self) : xstrdup("/nonexistent");
    free(self);
    free(program);
    return folder;
}

char *system_installed_file(const char *name)
{
    // From build/ or an archive's folder, from PREFIX/bin/, and from a folder below one of those that have
    // it.
    static const char *const places[] = {".", "../lib/perfd", ".."};
    char *folder = system_installation_folder(), *path = NULL;
    for (size_t i = 0; !path && i < COUNT_OF(places); i++) {
        char *place = xasprintf("%s/%s/%s", folder, places[i], name);
        path = path_resolve(place);
        free(place);
    }
    free(folder);
    return path;
}
