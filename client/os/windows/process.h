// Starts other programs, and reads what they print. Failures leave errno set.
#pragma once

#include "client/os/windows/win32.h"

// `program` is a path, or a name to look for on the PATH. The process gets `streams` as its standard ones,
// with NUL for a NULL, and no other handle. Ctrl-C does not reach it. Returns NULL on failure.
HANDLE process_start(const char *program, char *const *argv, const HANDLE streams[3]);

// This end of a pipe, which can be waited for.
struct pipe_reader {
    HANDLE pipe; // NULL once it has ended
    OVERLAPPED request;
    char bytes[16 << 10];
};

// Returns the end to write to, or NULL. Close the reader also after a failure, and do not move it.
HANDLE pipe_reader_open(struct pipe_reader *reader);

// Is set when pipe_reader_take would not wait.
HANDLE pipe_reader_event(const struct pipe_reader *reader);

// `bytes` must have room for as many as the reader has. Returns their number, which may be 0.
size_t pipe_reader_take(struct pipe_reader *reader, char *bytes);

void pipe_reader_close(struct pipe_reader *reader);
