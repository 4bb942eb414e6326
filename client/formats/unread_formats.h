// Files that people take for recordings, but that perfctl does not read. Each gets an error that names it
// and says what to do.
#pragma once

#include "client/formats/unpack/archive.h"

// These return words that follow the file's name, or NULL. The first knows what no format may read. The
// second also guesses, and is for a file that nothing could read.
const char *unread_format_of(const struct input_stream *stream);
const char *unread_format_guess(const struct input_stream *stream);

struct unread_archive {
    const char *pattern; // of a member that gives it away
    const char *words;   // for one without a recording
    const char *no_traces_under;
};

const struct unread_archive *unread_archive_of(const struct archive *archive);
