// How a host spells paths. Inside perfctl they are UTF-8, with '/' between their parts.
#pragma once

#include <stdbool.h>

#include "common/base/vec.h"

// Gives a path from the user that spelling, in place.
void path_respell(char *path);

// Appends the paths that an argument's wildcards match, where the shell leaves that to programs. Otherwise,
// or if there are none, appends the argument.
void path_expand_wildcards(const char *argument, string_list *paths);

bool path_is_absolute(const char *path);

// Whether a path that came from a file can be looked at without contacting a machine that it names.
bool path_is_local(const char *path);

// Whether a device's absolute path, put after a folder, leads to something in that folder.
bool path_stays_inside(const char *path);

// The caller frees these. The first is absolute and has no links, or is NULL with errno set.
char *path_resolve(const char *path);
char *path_parent(const char *path);
char *path_for_sqlite(const char *path);
