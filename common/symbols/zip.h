// Finds the entries of an APK or another zip file that are stored without compression. Those are the only
// ones that Android maps, and so the only ones in which code runs. Also reads or lists any member.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

// Between an archive's path and an entry's name, as in "base.apk!/lib/arm64-v8a/libx.so".
#define ZIP_SEPARATOR "!/"

struct zip_entry {
    uint64_t offset, size; // of its data, which is inside the file
    char name[1024];
};

// In both, `fd` stays the caller's, though its position changes, and `path` is for messages.
bool zip_find_name(int fd, const char *path, const char *name, struct zip_entry *entry, struct error *error);

// The entry whose data holds a file offset.
bool zip_find_offset(int fd, const char *path, uint64_t offset, struct zip_entry *entry, struct error *error);

// An entry's contents, for the caller to free, or NULL. They are taken from `*budget`, and must fit in it.
uint8_t *zip_unpack(int fd, const char *name, size_t *budget, size_t *size);

struct zip_member {
    uint64_t offset, packed_size; // of its data; the offset is 0 if that cannot be found
    uint32_t crc;
    uint16_t flags, method;
    char name[1024];
};

// Calls `take` for each, until that returns false. Returns whether the whole directory was read.
bool zip_list(int fd, bool (*take)(const struct zip_member *member, void *context), void *context);
