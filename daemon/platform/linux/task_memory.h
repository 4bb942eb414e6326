// Another process's memory, which takes the right to trace it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Copies up to the first page that is not mapped. Returns how many bytes, or -1 with errno set.
ssize_t task_memory_read(pid_t tid, uint64_t address, void *bytes, size_t size);

// Whether the thread lives, and this process has that right.
bool task_memory_is_readable(pid_t tid);
