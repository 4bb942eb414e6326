// The recording in a file that a user has named: the file itself, unpacked, or a member of the archive that
// it is.
#pragma once

#include "client/formats/input_format.h"

struct input_file {
    int fd; // seekable
    char *name;
    // The end of a name such as ARCHIVE/MEMBER, which may also be a folder in the archive. NULL for none.
    const char *member;
    bool is_nameless; // so that no member of it can be named
};

// Fails for an archive that has several recordings.
struct profile *input_file_load(const struct input_file *file, const struct load_options *options,
                                struct error *error);

// Calls `use` with the stream that input_file_load would read.
bool input_file_use(const struct input_file *file,
                    bool (*use)(struct input_stream *stream, void *context, struct error *error),
                    void *context, struct error *error);

struct found_recording {
    char *name;
    const struct input_format *format; // or NULL
};

typedef VEC(struct found_recording) found_list;

void found_list_free(found_list *list);

// Appends the recordings in an archive, as ARCHIVE/MEMBER, and fails if it has none. Appends any other file
// itself.
bool input_file_list(const struct input_file *file, found_list *found, struct error *error);
