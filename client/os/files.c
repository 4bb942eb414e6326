// What is the same on every host.
#include "client/os/files.h"

#include <string.h>
#include <zlib.h>

#include "common/base/io.h"

bool file_is_same(struct file_status a, struct file_status b)
{
    return a.kind != FILE_MISSING && b.kind != FILE_MISSING && a.volume == b.volume && a.number == b.number;
}

int file_duplicate(FILE *stream)
{
    return io_duplicate(fileno(stream));
}

size_t file_path_length(const char *path)
{
    char *start = xstrdup(path);
    for (char *slash; !file_exists(start) && (slash = strrchr(start, '/'));)
        *slash = '\0';
    size_t length = strlen(file_status(start).kind == FILE_REGULAR ? start : path);
    free(start);
    return length;
}

bool file_checksum(int fd, uint64_t *size, uint32_t *crc)
{
    unsigned char piece[64 << 10];
    ssize_t count;
    for (*size = *crc = 0; (count = io_read_at(fd, piece, sizeof piece, *size)) > 0; *size += count)
        *crc = crc32(*crc, piece, count);
    return count == 0;
}
