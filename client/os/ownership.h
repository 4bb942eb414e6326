// Recordings hold command lines and kernel addresses, so what perfctl makes is for its user alone. Under sudo
// that is the user who ran sudo.
#pragma once

#include <stdbool.h>

enum {
    PRIVATE_FILE_MODE = 0600,
    PRIVATE_FOLDER_MODE = 0700,
    GROUP_FILE_MODE = 0640,
    GROUP_FOLDER_MODE = 0750,
};

bool ownership_is_root(void);

// Whether files of this uid are the user's: it is perfctl's own, or that of whoever ran sudo.
bool ownership_is_users(unsigned uid);

// These make a new one for the user, and leave errno set if they fail: EEXIST if the name is taken. The file
// is open for reading and writing.
int ownership_make_file(const char *path, unsigned mode);
bool ownership_make_folder(const char *path, unsigned mode);

// For other users' programs to read. It gets the rights of the file at `replaced`, or else the usual ones.
int ownership_make_public_file(const char *path, const char *replaced);

bool ownership_let_all_run(const char *path);
