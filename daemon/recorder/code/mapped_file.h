// Opens the file behind a process's mapping, and never another that has taken its path.
#pragma once

#include <sys/stat.h>

#include "daemon/platform/linux/proc.h"

#define DELETED_SUFFIX " (deleted)"

// Tries the path as the process sees it and as this one does, then the ways to a file that was deleted.
// After a failure, errno is ENOENT unless the file may be there and could not be reached.
int mapped_file_open(pid_t tid, const struct proc_mapping *mapping, struct stat *status);

// Binaries are mapped, so reading one that someone has truncated meanwhile raises SIGBUS. After this call
// such a read gives zeros instead, and the session goes on without that file's names.
void mapped_file_survive_truncation(void);
