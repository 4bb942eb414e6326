#include "daemon/tracer/tracer.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"
#include "daemon/tracer/journal.h"

#define PRIVATE_FOLDER "perfd-??????"

// Anyone can make such a folder, and the journal is written to.
static int open_own_journal(int parent, const char *name)
{
    struct stat status;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int journal = folder >= 0 && fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
                          !(status.st_mode & (S_IWGRP | S_IWOTH))
                      ? openat(folder, JOURNAL_NAME, O_RDWR | O_NOFOLLOW | O_CLOEXEC)
                      : -1;
    io_close(&folder);
    return journal;
}

void orphans_restore_beside(const char *state_dir)
{
    char *path = xasprintf("%s/..", state_dir);
    DIR *parent = opendir(path);
    free(path);
    if (!parent)
        return;
    for (const struct dirent *entry; (entry = readdir(parent));) {
        int journal = fnmatch(PRIVATE_FOLDER, entry->d_name, 0) == 0
                          ? open_own_journal(dirfd(parent), entry->d_name)
                          : -1;
        if (journal >= 0 && flock(journal, LOCK_EX | LOCK_NB) == 0)
            journal_close(journal_open(journal));
        else
            io_close(&journal);
    }
    closedir(parent);
}
