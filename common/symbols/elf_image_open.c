#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/symbols/elf_image_parts.h"
#include "common/symbols/zip.h"

enum {
    // A library inside a file starts on a page, and this near to its code.
    SMALLEST_PAGE = 4096,
    MAX_BYTES_BEFORE_CODE = 64 << 20,
};

static struct elf_image *map_part(int fd, uint64_t offset, uint64_t size, const char *name,
                                  struct error *error)
{
    size_t slack = offset % sysconf(_SC_PAGESIZE);
    if (size == 0 || size > SIZE_MAX - slack) {
        error_set(error, ERROR_INVALID, "%s is %s", name, size ? "too large to map" : "empty");
        return NULL;
    }
    // Writable, though private: libelf assumes that it may change an image that it was handed.
    uint8_t *mapping =
        mmap(NULL, slack + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, offset - slack);
    if (mapping == MAP_FAILED) {
        error_set_errno(error, "cannot map %s", name);
        return NULL;
    }
    return elf_image_adopt(mapping + slack, size, mapping, name, error);
}

struct elf_image *elf_image_open(int fd, const char *name, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) == 0)
        return map_part(fd, 0, status.st_size, name, error);
    error_set_errno(error, "cannot read %s", name);
    return NULL;
}

static bool starts_with(int fd, uint64_t offset, const char *magic)
{
    char start[SELFMAG];
    return io_read_at(fd, start, sizeof start, offset) == sizeof start &&
           memcmp(start, magic, strlen(magic)) == 0;
}

static struct elf_image *map_entry(int fd, const struct zip_entry *entry, const char *name,
                                   struct error *error)
{
    char *full_name = xasprintf("%s" ZIP_SEPARATOR "%s", name, entry->name);
    struct elf_image *image = map_part(fd, entry->offset, entry->size, full_name, error);
    if (image)
        image->first_offset = entry->offset;
    free(full_name);
    return image;
}

// android_dlopen_ext loads a library from any offset of any file. Nothing lists it there, so it is named
// after that offset.
static struct elf_image *find_embedded(int fd, uint64_t offset, const char *name)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || offset >= (uint64_t)status.st_size)
        return NULL;
    uint64_t start = offset - offset % SMALLEST_PAGE;
    for (; !starts_with(fd, start, ELFMAG); start -= SMALLEST_PAGE)
        if (start == 0 || offset - start > MAX_BYTES_BEFORE_CODE)
            return NULL;

    struct zip_entry entry = {.offset = start, .size = status.st_size - start};
    snprintf(entry.name, sizeof entry.name, "0x%" PRIx64, start);
    struct error ignored;
    struct elf_image *image = map_entry(fd, &entry, name, &ignored);
    if (image && elf_image_holds(image, offset))
        return image;
    elf_image_close(image);
    return NULL;
}

struct elf_image *elf_image_open_mapped(int fd, uint64_t offset, const char *name, struct error *error)
{
    if (starts_with(fd, 0, "PK")) {
        struct zip_entry entry;
        return zip_find_offset(fd, name, offset, &entry, error) ? map_entry(fd, &entry, name, error) : NULL;
    }
    struct elf_image *embedded = starts_with(fd, 0, ELFMAG) ? NULL : find_embedded(fd, offset, name);
    return embedded ? embedded : elf_image_open(fd, name, error);
}

static int open_regular_file(const char *path, struct error *error)
{
    // A look first, because opening a device can have effects.
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, ERROR_INVALID, "%s is not a regular file", path);
        return -1;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        error_set_errno(error, "cannot read %s", path);
    return fd;
}

struct elf_image *elf_image_open_path(const char *path, struct error *error)
{
    // A folder's name may end in '!' too.
    const char *separator = access(path, F_OK) == 0 ? NULL : strstr(path, ZIP_SEPARATOR);
    char *file = xstrndup(path, separator ? (size_t)(separator - path) : strlen(path));
    int fd = open_regular_file(file, error);
    struct elf_image *image = NULL;
    struct zip_entry entry;
    if (fd >= 0 && !separator)
        image = elf_image_open(fd, path, error);
    else if (fd >= 0 && zip_find_name(fd, file, separator + strlen(ZIP_SEPARATOR), &entry, error))
        image = map_part(fd, entry.offset, entry.size, path, error);
    io_close(&fd);
    free(file);
    return image;
}
