// The daemon's log: a line for each thing that an operator would want to know.
#pragma once

#include <stdbool.h>

enum log_level {
    LOG_LEVEL_INFO = 4, // Android's priorities
    LOG_LEVEL_ERROR = 6,
};

// Keeps to errors.
void log_set_quiet(bool quiet);

// Writes to standard error, and to logd where there is one.
__attribute__((format(printf, 2, 3))) void log_write(enum log_level level, const char *format, ...);

#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
