// Private mappings of files, which is all that perfctl maps.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PROT_READ 1
#define PROT_WRITE 2
#define MAP_PRIVATE 0
#define MAP_NORESERVE 0
#define MAP_FAILED ((void *)-1)

// A mapping starts at a multiple of this, on every Windows.
#define sysconf(page_size) (64 << 10)

void *mmap(void *address, size_t size, int protection, int flags, int fd, uint64_t offset);
int munmap(void *address, size_t size);
