// Small services of the machine that perfctl runs on.
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"

// The paths in a folder whose names match a wildcard pattern, in order. A name's first dot matches only a
// dot.
string_list system_list(const char *folder, const char *pattern);

bool system_name_matches(const char *pattern, const char *name);

bool system_is_folder(const char *path);

// Deletes a file or a folder with all that is in it, and follows no link. A failure leaves errno set.
bool system_remove_tree(const char *path);

// A path in `folder` for a name that is data, such as a serial: all but letters, digits, '-' and '_' become
// %XX, so no two names share a path and none leaves the folder. The caller frees it.
char *system_path_for(const char *folder, const char *name, const char *suffix);

// Makes a file, or the names in a folder, durable. A failure leaves errno set.
bool system_sync_path(const char *path);

// Raises the limit on open files as far as it goes, for work on many devices.
void system_allow_many_files(void);

struct token {
    char text[33];
};

// Random hex digits, for a name that nobody else has or can guess.
struct token system_token(void);

// An environment variable, or `otherwise` if it is unset or empty.
const char *system_variable(const char *name, const char *otherwise);

// The folder of perfctl's own binary. The caller frees it.
char *system_installation_folder(void);

// The path of a file that was built or installed with perfctl, or NULL. The caller frees it.
char *system_installed_file(const char *name);

// Whether this machine has that name and runs that release of Linux. A NULL name stands for any.
bool system_is_this_machine(const char *name, const char *kernel_release);

void system_sleep_ms(int ms);
