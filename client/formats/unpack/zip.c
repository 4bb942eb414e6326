// zip. Its directory is at its end, so the members of one that was cut are found by their own headers.
#include "common/symbols/zip.h"

#include <string.h>

#include "client/formats/unpack/archive.h"
#include "common/base/io.h"
#include "common/perf_data/bytes.h"

#define MEMBER_MAGIC "PK\3\4"
#define END_MAGIC "PK\5\6"
#define SIZES_MAGIC "PK\7\10"

enum {
    MAGIC_BYTES = 4,
    HEADER_BYTES = 30,
    END_BYTES = 22,
    SIZES_BYTES = 16,
    ZIP64_SIZES_BYTES = 24,
    ZIP64_FIELD = 1,
};

enum {
    ENCRYPTED = 1 << 0,
    SIZES_FOLLOW_DATA = 1 << 3,
};

enum method {
    STORED = 0,
    DEFLATE = 8,
    DEFLATE64 = 9,
    BZIP2 = 12,
    LZMA = 14,
    ZSTD = 93,
    XZ = 95,
};

#define UNREAD_METHOD(name) \
    "is compressed with " name ", which perfctl does not read in a zip; unpack it first, as with '7z x'"

static const char *obstacle_of(const struct zip_member *member)
{
    if (member->flags & ENCRYPTED)
        return "is encrypted; unpack it first, with its password";
    switch (member->method) {
    case STORED:
    case DEFLATE:
        return member->offset ? NULL : "is damaged: its header is not where the zip's directory says";
    case DEFLATE64:
        return UNREAD_METHOD("Deflate64");
    case BZIP2:
        return UNREAD_METHOD("bzip2");
    case LZMA:
        return UNREAD_METHOD("LZMA");
    case ZSTD:
        return UNREAD_METHOD("zstd");
    case XZ:
        return UNREAD_METHOD("xz");
    default:
        return UNREAD_METHOD("an unknown method");
    }
}

static bool add_member(const struct zip_member *member, void *archive)
{
    struct input_part part = {member->offset, member->packed_size, member->method == DEFLATE, true,
                              member->crc};
    return archive_add(archive, (struct archive_member){member->name, part, obstacle_of(member)});
}

// For a member whose sizes follow its data. Without them it reaches to the end of the file, and past it.
static void find_sizes(int fd, struct zip_member *member)
{
    uint8_t bytes[4096];
    ssize_t size;
    member->packed_size = INT64_MAX / 2;
    for (uint64_t at = 0; (size = io_read_at(fd, bytes, sizeof bytes, member->offset + at)) >= SIZES_BYTES;
         at += size - SIZES_BYTES + 1)
        for (ssize_t i = 0; i + SIZES_BYTES <= size; i++) {
            if (memcmp(bytes + i, SIZES_MAGIC, MAGIC_BYTES) != 0)
                continue;
            struct bytes fields = {.next = bytes + i + MAGIC_BYTES, .left = SIZES_BYTES - MAGIC_BYTES};
            member->crc = bytes_u32(&fields);
            if (bytes_u32(&fields) == (uint32_t)(at + i)) {
                member->packed_size = at + i;
                return;
            }
        }
}

static uint16_t next_u16(struct bytes *fields)
{
    struct bytes field = bytes_take(fields, 2);
    return field.left == 2 ? field.next[0] | field.next[1] << 8 : 0;
}

static uint64_t zip64_packed_size(struct bytes extra)
{
    while (extra.left >= 4) {
        uint16_t id = next_u16(&extra);
        struct bytes field = bytes_take(&extra, next_u16(&extra));
        bytes_u64(&field); // the unpacked size
        if (id == ZIP64_FIELD)
            return bytes_u64(&field) & INT64_MAX / 2;
    }
    return UINT32_MAX;
}

static bool read_header(int fd, uint64_t at, struct zip_member *member)
{
    uint8_t bytes[4096];
    ssize_t size = io_read_at(fd, bytes, sizeof bytes, at);
    if (size < HEADER_BYTES || memcmp(bytes, MEMBER_MAGIC, MAGIC_BYTES) != 0)
        return false;
    struct bytes fields = {.next = bytes, .left = size};
    bytes_take(&fields, MAGIC_BYTES + 2); // and the version
    member->flags = next_u16(&fields);
    member->method = next_u16(&fields);
    bytes_u32(&fields); // the time
    member->crc = bytes_u32(&fields);
    member->packed_size = bytes_u32(&fields);
    bytes_u32(&fields); // the unpacked size
    uint16_t name_size = next_u16(&fields), extra_size = next_u16(&fields);
    const char *name = (const char *)bytes_take(&fields, name_size).next;
    if (HEADER_BYTES + name_size > size)
        return false;
    snprintf(member->name, sizeof member->name, "%.*s", name_size, name);
    member->offset = at + HEADER_BYTES + name_size + extra_size;
    fields.left = MIN(fields.left, extra_size);
    if (member->flags & SIZES_FOLLOW_DATA)
        find_sizes(fd, member);
    else if (member->packed_size == UINT32_MAX)
        member->packed_size = zip64_packed_size(fields);
    return true;
}

static bool read_next_header(int fd, struct zip_member *member)
{
    uint64_t end = member->offset + member->packed_size;
    if (!(member->flags & SIZES_FOLLOW_DATA))
        return read_header(fd, end, member);
    return read_header(fd, end + SIZES_BYTES, member) || read_header(fd, end + ZIP64_SIZES_BYTES, member);
}

static void list(struct archive *archive, int fd)
{
    const struct input_stream *stream = archive->stream;
    bool is_empty = memcmp(stream->head, END_MAGIC, MAGIC_BYTES) == 0 && stream->head_size >= END_BYTES;
    if (is_empty || zip_list(fd, add_member, archive))
        return;
    archive->is_cut = true;
    if (archive->members.count)
        return;
    struct zip_member member;
    for (bool found = read_header(fd, 0, &member); found && add_member(&member, archive);)
        found = read_next_header(fd, &member);
}

static bool recognises(const char *head, size_t size)
{
    return size >= MAGIC_BYTES &&
           (memcmp(head, MEMBER_MAGIC, MAGIC_BYTES) == 0 || memcmp(head, END_MAGIC, MAGIC_BYTES) == 0);
}

const struct archive_kind zip_archive = {"zip", recognises, list};
