// Which members of an archive are recordings, by their content. A member's path leads through the archives
// inside it as through folders.
#pragma once

#include "client/formats/input_format.h"
#include "client/formats/unpack/archive.h"

// Reads the stream's beginning. Unlike input_format_recognise, it does not take every text for a trace.
const struct input_format *archive_search_format(struct input_stream *stream);

// A zeroed one, but for the first two, is ready.
struct archive_search {
    const char *name;   // of the outermost archive
    const char *wanted; // a member's path, a folder's, or empty for all

    string_list recordings, others;           // paths
    VEC(const struct input_format *) formats; // of each recording, or NULL
    // About the first of the others that cannot be looked into, and the first that is of a known format.
    struct error obstacle, known;
    size_t obstacles;
    bool is_cut;
};

// Finds at least one recording, or fails with the reason that there is none. A file that is alone, or is
// wanted by its whole path, counts as one, so that its loader says what is wrong with it.
bool archive_search_run(struct archive_search *search, const struct archive *archive, struct error *error);

// "a, b and c", or as many as suit an error. The caller frees it.
char *archive_search_join(const string_list *paths);

// If `path` is `folder` or is inside it, returns the rest of it. Otherwise NULL.
const char *archive_path_within(const char *path, const char *folder);

void archive_search_free(struct archive_search *search);
