#include "client/os/paths.h"

#include <libgen.h>
#include <string.h>

#include "common/base/text.h"

void path_respell(char *path)
{
    (void)path;
}

void path_expand_wildcards(const char *argument, string_list *paths)
{
    VEC_PUSH(paths, xstrdup(argument));
}

bool path_is_absolute(const char *path)
{
    return path[0] == '/';
}

bool path_is_local(const char *path)
{
    (void)path;
    return true;
}

bool path_stays_inside(const char *path)
{
    return path[0] == '/' && !strstr(path, "/../") && !text_ends_with(path, "/..");
}

char *path_resolve(const char *path)
{
    return realpath(path, NULL);
}

char *path_parent(const char *path)
{
    char *copy = xstrdup(path), *parent = xstrdup(dirname(copy));
    free(copy);
    return parent;
}

// SQLite would take a name that begins with "file:" for a URI.
char *path_for_sqlite(const char *path)
{
    return xasprintf("%s%s", path[0] == '/' ? "" : "./", path);
}
