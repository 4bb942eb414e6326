// The parts of a UNIX C library that elfutils uses and Windows lacks.
#pragma once

#include <errno.h>
#include <string.h>
#include <sys/types.h>

// Here elfutils reads only from memory. By itself it would open the files of dwz and of split DWARF, by
// absolute paths that an ELF file names. Those are of another system, and Windows would take //host/file for
// a share and log on to it.
#define open(...) (errno = ENOENT, -1)
#define fcntl(...) (errno = EBADF, -1)
#define pread(...) (errno = EBADF, -1)
#define pwrite(...) (errno = EBADF, -1)
#define mmap(...) (errno = EBADF, MAP_FAILED)
#define munmap(...) ((void)0)
#define MAP_FAILED ((void *)-1)

// Only for the page size, by which libdw sizes its blocks of memory.
#define sysconf(name) 4096

#define stpcpy elfutils_stpcpy
static inline char *stpcpy(char *to, const char *from)
{
    size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}

typedef unsigned uid_t, gid_t;

// The format of ar(5).
#define ARMAG "!<arch>\n"
#define SARMAG 8
#define ARFMAG "`\n"
struct ar_hdr {
    char ar_name[16], ar_date[12], ar_uid[6], ar_gid[6], ar_mode[8], ar_size[10], ar_fmag[2];
};
