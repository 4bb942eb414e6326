#include "daemon/recorder/code/mapped_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/text.h"

// Devices are not compared, and inodes only in part: overlayfs and btrfs show stat other numbers than they
// show a mapping.
static bool is_mapped_file(const struct stat *status, const struct proc_mapping *mapping)
{
    return S_ISREG(status->st_mode) && (uint32_t)status->st_ino == (uint32_t)mapping->inode;
}

// A look first, because opening a device can have effects. After a failure, errno is 0 for another file.
static int open_if_mapped(const char *path, const struct proc_mapping *mapping, struct stat *status)
{
    errno = 0;
    int fd = stat(path, status) == 0 && is_mapped_file(status, mapping)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    if (fd >= 0 && (fstat(fd, status) < 0 || !is_mapped_file(status, mapping)))
        io_close(&fd);
    return fd;
}

// A library without a name is loaded through a descriptor, and only root may use map_files.
static int open_through_descriptor(pid_t tid, const struct proc_mapping *mapping, struct stat *status)
{
    char path[32 + NAME_MAX], target[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    DIR *folder = opendir(path);
    if (!folder)
        return -1;
    int fd = -1;
    for (const struct dirent *entry; fd < 0 && (entry = readdir(folder));) {
        snprintf(path, sizeof path, "/proc/%d/fd/%s", tid, entry->d_name);
        ssize_t length = readlink(path, target, sizeof target);
        if (length == (ssize_t)strlen(mapping->path) && memcmp(target, mapping->path, length) == 0)
            fd = open_if_mapped(path, mapping, status);
    }
    closedir(folder);
    return fd;
}

int mapped_file_open(pid_t tid, const struct proc_mapping *mapping, struct stat *status)
{
    char paths[4][PATH_MAX + 32];
    snprintf(paths[0], sizeof paths[0], "/proc/%d/root%s", tid, mapping->path);
    snprintf(paths[1], sizeof paths[1], "%s", mapping->path);
    snprintf(paths[2], sizeof paths[2], "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
             mapping->end);
    snprintf(paths[3], sizeof paths[3], "/proc/%d/exe", tid);

    int cause = ENOENT;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int fd = open_if_mapped(paths[i], mapping, status);
        if (fd >= 0)
            return fd;
        if (i < 2 && errno && errno != ENOENT && errno != ENOTDIR && errno != ESRCH)
            cause = errno;
    }
    int fd =
        text_ends_with(mapping->path, DELETED_SUFFIX) ? open_through_descriptor(tid, mapping, status) : -1;
    errno = cause;
    return fd;
}

static uintptr_t page_size;

static void replace_missing_page(int number, siginfo_t *fault, void *context)
{
    (void)context;
    void *page = (void *)((uintptr_t)fault->si_addr & -page_size);
    if (fault->si_code != BUS_ADRERR || mmap(page, page_size, PROT_READ | PROT_WRITE,
                                             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void mapped_file_survive_truncation(void)
{
    page_size = sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO},
              NULL);
}
