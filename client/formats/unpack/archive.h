// The files in a zip or a tar. Nothing is ever extracted under its name.
#pragma once

#include "client/formats/unpack/input_stream.h"
#include "client/model/intern.h"
#include "common/base/vec.h"

enum {
    ARCHIVE_MAX_MEMBERS = 100000 // with those of the archives inside it
};

struct archive_member {
    const char *name; // printable, unique, and with '/' after each folder
    struct input_part part;
    const char *obstacle; // why it cannot be read, in words that follow its name; or NULL
};

struct archive {
    struct input_stream *stream;
    const char *noun;
    VEC(struct archive_member) members; // without folders, links and what macOS adds
    struct key_table names;
    bool is_cut; // or damaged, so that there may have been more
};

struct archive_kind {
    const char *noun;
    bool (*recognises)(const char *head, size_t size);
    // Calls archive_add for each file, until that returns false.
    void (*list)(struct archive *archive, int fd);
};

extern const struct archive_kind zip_archive, tar_archive;

bool archive_recognises(const struct input_stream *stream);

// Of a stream that is recognised, and has not been read. It must be closed even if this fails.
bool archive_open(struct archive *archive, struct input_stream *stream, struct error *error);

// The member's name may be any bytes.
bool archive_add(struct archive *archive, struct archive_member member);

void archive_close(struct archive *archive);
