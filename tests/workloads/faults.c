// A library for LD_PRELOAD that makes calls fail at random. FAULTS names a file that holds a `struct
// control`, which the test and all processes share. Only files on the same file system are affected.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum kind {
    WRITES = 1,
    SYNCS,
    ALLOCATIONS
};

static struct control {
    _Atomic uint64_t kind, one_in, seed, failures;
} * control;
static dev_t device;

static __attribute__((constructor)) void map_control(void)
{
    struct stat file;
    const char *path = getenv("FAULTS");
    int fd = path ? open(path, O_RDWR) : -1;
    if (fd < 0 || fstat(fd, &file) < 0)
        abort();
    device = file.st_dev;
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static uint64_t next_random(void)
{
    uint64_t bits = atomic_fetch_add(&control->seed, 0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    return (bits ^ bits >> 27) * 0x94d049bb133111eb >> 32;
}

static bool fails(enum kind kind, int cause)
{
    if (!control || control->kind != kind || next_random() % control->one_in != 0)
        return false;
    control->failures++;
    errno = cause;
    return true;
}

static bool fails_on(int fd, enum kind kind)
{
    struct stat file;
    return control && control->kind == kind && fstat(fd, &file) == 0 && file.st_dev == device &&
           fails(kind, next_random() % 2 ? EIO : ENOSPC);
}

// A write that fails may have done half of its work.
ssize_t write(int fd, const void *bytes, size_t size)
{
    bool failing = fails_on(fd, WRITES);
    ssize_t written = syscall(SYS_write, fd, bytes, failing ? size / 2 * (next_random() % 2) : size);
    return failing ? -1 : written;
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    return fails_on(fd, WRITES) ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}

int fsync(int fd)
{
    return fails_on(fd, SYNCS) ? -1 : (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    return fails_on(fd, SYNCS) ? -1 : (int)syscall(SYS_fdatasync, fd);
}

// A sanitizer has an allocator of its own.
#ifndef KEEP_ALLOCATOR
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");

void *malloc(size_t size)
{
    return fails(ALLOCATIONS, ENOMEM) ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails(ALLOCATIONS, ENOMEM) ? NULL : real_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return fails(ALLOCATIONS, ENOMEM) ? NULL : real_realloc(memory, size);
}
#endif
