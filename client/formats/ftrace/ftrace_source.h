// The lines of a trace, whatever it is wrapped in: plain text, gzip, or the zlib stream that `atrace -z`
// writes after "TRACE:". It holds a few lines at a time.
#pragma once

#include <stddef.h>

#include "common/base/error.h"

struct ftrace_source;

// Whether a file that begins so is compressed in one of those ways.
bool ftrace_source_is_packed(const char *head, size_t size);

// `fd` must be seekable, and stays the caller's.
struct ftrace_source *ftrace_source_open(int fd, const char *name);

// The next line, without its ending, which the caller may change. Very long lines are cut. NULL at the end.
char *ftrace_source_next(struct ftrace_source *source);

// Frees the source. Returns false if it could not be read. `*whole` is false if its compressed data is cut or
// damaged.
bool ftrace_source_close(struct ftrace_source *source, bool *whole, struct error *error);
