// tar, as POSIX, GNU and macOS write it.
#include <string.h>

#include "client/formats/unpack/archive.h"
#include "common/base/io.h"

enum {
    BLOCK = 512,
    MAX_EXTENSION_BYTES = 4096,
    GNU_LONG_NAME = 'L',
    PAX_ATTRIBUTES = 'x',
};

struct header {
    char name[100], mode_and_owner[24], size[12], time[12], checksum[8], type, link[100];
    char magic[6], version[2], owner_and_device[80], prefix[155], padding[12];
};

static uint64_t octal(const char *field, size_t size)
{
    char text[16] = {0};
    memcpy(text, field, size);
    return strtoull(text + strspn(text, " +-"), NULL, 8) & ((UINT64_C(1) << 36) - 1);
}

static bool is_valid(const struct header *header)
{
    struct header blanked = *header;
    memset(blanked.checksum, ' ', sizeof blanked.checksum);
    uint64_t sum = 0;
    for (size_t i = 0; i < BLOCK; i++)
        sum += ((const uint8_t *)&blanked)[i];
    return sum == octal(header->checksum, sizeof header->checksum);
}

static bool recognises(const char *head, size_t size)
{
    const struct header *header = (const struct header *)head;
    return size >= BLOCK && memcmp(header->magic, "ustar", strlen("ustar")) == 0 && is_valid(header);
}

// The name that an entry of this type gives to the next one, or NULL.
static char *read_long_name(int fd, char type, struct input_part part)
{
    char text[MAX_EXTENSION_BYTES + 1] = {0};
    if ((type != GNU_LONG_NAME && type != PAX_ATTRIBUTES) ||
        io_read_at(fd, text, MIN(part.size, MAX_EXTENSION_BYTES), part.offset) < 0)
        return NULL;
    if (type == GNU_LONG_NAME)
        return xstrdup(text);
    const char *path = strstr(text, " path=");
    path = path ? path + strlen(" path=") : NULL;
    return path ? xstrndup(path, strcspn(path, "\n")) : NULL;
}

static char *name_in(const struct header *header)
{
    // GNU's headers, whose magic ends in a space, have other things in the prefix's place.
    int prefix = header->magic[sizeof header->magic - 1] ? 0 : (int)sizeof header->prefix;
    return xasprintf("%.*s/%.*s", prefix, header->prefix, (int)sizeof header->name, header->name);
}

static void list(struct archive *archive, int fd)
{
    struct header header;
    char *name = NULL;
    ssize_t size;
    for (uint64_t at = 0; (size = io_read_at(fd, &header, BLOCK, at)) == BLOCK && is_valid(&header);) {
        struct input_part part = {at + BLOCK, .size = octal(header.size, sizeof header.size)};
        at = part.offset + (part.size + BLOCK - 1) / BLOCK * BLOCK;
        name = name ? name : name_in(&header);
        bool is_file = header.type == '0' || !header.type;
        if (is_file && !archive_add(archive, (struct archive_member){name, part, NULL}))
            break;
        free(name);
        name = read_long_name(fd, header.type, part);
    }
    free(name);
    archive->is_cut = size != BLOCK || memcmp(&header, &(struct header){0}, BLOCK) != 0;
}

const struct archive_kind tar_archive = {"tar", recognises, list};
