// sysfs files that hold one number, kept open so that polling them is one system call.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CPUFREQ_FOLDER "/sys/devices/system/cpu/cpufreq"

// Returns -1 on a failure.
__attribute__((format(printf, 1, 2))) int sysfs_open(const char *path_format, ...);

// Reads it afresh. On a failure, `*number` is left alone.
bool sysfs_read_number(int fd, int64_t *number);
