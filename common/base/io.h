// Whole reads and writes on blocking descriptors. Failures leave errno set.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

bool io_write_all(int fd, const void *bytes, size_t size);

// Returns fewer than `size` bytes only at the end of the input, and -1 on an error.
ssize_t io_read_all(int fd, void *bytes, size_t size);

// As io_read_all, at `offset` in a file.
ssize_t io_read_at(int fd, void *bytes, size_t size, off_t offset);

// Reads the start of a small file, as in /proc and /sys, into a string without its final newline.
__attribute__((format(printf, 3, 4))) bool io_read_text(char *text, size_t size, const char *path_format,
                                                        ...);

// Programs executed later inherit neither of these.
int io_duplicate(int fd);
bool io_pipe(int ends[2]);

// Closes `*fd` unless it is -1, sets it to -1, and leaves errno alone.
void io_close(int *fd);
