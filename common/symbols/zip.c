#include "common/symbols/zip.h"

#include <inttypes.h>
#include <minizip/unzip.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/text.h"

enum {
    STORED = 0
};

static void *open_descriptor(void *unused, const void *descriptor, int mode)
{
    (void)unused;
    (void)mode;
    int fd = io_duplicate(*(const int *)descriptor);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "rb");
    if (!file)
        io_close(&fd);
    return file;
}

static unzFile open_zip(int fd, const char *path, struct error *error)
{
    zlib_filefunc64_def functions;
    fill_fopen64_filefunc(&functions);
    functions.zopen64_file = open_descriptor;
    unzFile zip = unzOpen2_64(&fd, &functions);
    if (!zip)
        error_set(error, ERROR_INVALID, "%s is a malformed zip file: its directory cannot be read", path);
    return zip;
}

static bool read_current(unzFile zip, struct zip_entry *entry, bool *stored)
{
    unz_file_info64 info;
    entry->name[sizeof entry->name - 1] = '\0';
    if (unzGetCurrentFileInfo64(zip, &info, entry->name, sizeof entry->name - 1, NULL, 0, NULL, 0) != UNZ_OK)
        return false;
    entry->size = info.uncompressed_size;
    *stored = info.compression_method == STORED;
    return true;
}

// Only the entry's own header says where its data starts: zipalign pads that one alone.
static bool locate_current(unzFile zip, int fd, struct zip_entry *entry)
{
    struct stat status;
    if (unzOpenCurrentFile(zip) != UNZ_OK)
        return false;
    entry->offset = unzGetCurrentFileZStreamPos64(zip);
    unzCloseCurrentFile(zip);
    return fstat(fd, &status) == 0 && entry->offset <= (uint64_t)status.st_size &&
           entry->size <= status.st_size - entry->offset;
}

static bool go_to_name(unzFile zip, const char *name, struct zip_entry *entry, bool *stored)
{
    for (int at = unzGoToFirstFile(zip); at == UNZ_OK && read_current(zip, entry, stored);
         at = unzGoToNextFile(zip))
        if (strcmp(entry->name, name) == 0)
            return true;
    return false;
}

static bool find_name(unzFile zip, int fd, const char *path, const char *name, struct zip_entry *entry,
                      struct error *error)
{
    bool stored;
    if (!go_to_name(zip, name, entry, &stored))
        return FAIL(error, ERROR_NOT_FOUND, "%s has no entry %s", path, name);
    if (!stored)
        return FAIL(error, ERROR_UNSUPPORTED, "%s is compressed in %s, so no code ran from it there", name,
                    path);
    return locate_current(zip, fd, entry) ||
           FAIL(error, ERROR_INVALID, "%s is a malformed zip file: the header of %s is not valid", path,
                name);
}

bool zip_find_name(int fd, const char *path, const char *name, struct zip_entry *entry, struct error *error)
{
    unzFile zip = open_zip(fd, path, error);
    if (!zip)
        return false;
    bool found = find_name(zip, fd, path, name, entry, error);
    unzClose(zip);
    return found;
}

uint8_t *zip_unpack(int fd, const char *name, size_t *budget, size_t *size)
{
    unzFile zip = open_zip(fd, "", &(struct error){0});
    if (!zip)
        return NULL;
    struct zip_entry entry;
    bool stored;
    uint8_t *bytes = NULL;
    if (go_to_name(zip, name, &entry, &stored) && entry.size <= MIN(*budget, INT32_MAX) &&
        unzOpenCurrentFile(zip) == UNZ_OK) {
        *budget -= *size = entry.size;
        bytes = xmalloc(*size + 1);
        // Closing checks the CRC.
        if (unzReadCurrentFile(zip, bytes, *size) != (int)*size || unzCloseCurrentFile(zip) != UNZ_OK) {
            free(bytes);
            bytes = NULL;
        }
    }
    unzClose(zip);
    return bytes;
}

static bool find_offset(unzFile zip, int fd, uint64_t offset, bool among_code, struct zip_entry *entry)
{
    bool stored;
    for (int at = unzGoToFirstFile(zip); at == UNZ_OK && read_current(zip, entry, &stored);
         at = unzGoToNextFile(zip)) {
        bool is_code = text_ends_with(entry->name, ".so") || text_ends_with(entry->name, ".dex");
        if (stored && is_code == among_code && locate_current(zip, fd, entry) &&
            offset - entry->offset < entry->size)
            return true;
    }
    return false;
}

bool zip_find_offset(int fd, const char *path, uint64_t offset, struct zip_entry *entry, struct error *error)
{
    unzFile zip = open_zip(fd, path, error);
    if (!zip)
        return false;
    // Each entry that is tried costs a read from the disk, and an APK stores thousands of pictures.
    bool found = find_offset(zip, fd, offset, true, entry) || find_offset(zip, fd, offset, false, entry);
    unzClose(zip);
    return found || FAIL(error, ERROR_INVALID,
                         "%s is a malformed zip file: no stored entry holds offset 0x%" PRIx64, path, offset);
}

static bool describe_current(unzFile zip, struct zip_member *member)
{
    unz_file_info64 info;
    *member = (struct zip_member){0};
    if (unzGetCurrentFileInfo64(zip, &info, member->name, sizeof member->name - 1, NULL, 0, NULL, 0) !=
        UNZ_OK)
        return false;
    member->packed_size = info.compressed_size;
    member->crc = info.crc;
    member->flags = info.flag;
    member->method = info.compression_method;
    if (unzOpenCurrentFile2(zip, NULL, NULL, true) == UNZ_OK) {
        uint64_t offset = unzGetCurrentFileZStreamPos64(zip);
        member->offset = offset < INT64_MAX / 2 ? offset : 0;
        unzCloseCurrentFile(zip);
    }
    return true;
}

bool zip_list(int fd, bool (*take)(const struct zip_member *member, void *context), void *context)
{
    unzFile zip = open_zip(fd, "", &(struct error){0});
    if (!zip)
        return false;
    struct zip_member member;
    int at = unzGoToFirstFile(zip);
    while (at == UNZ_OK && describe_current(zip, &member) && take(&member, context))
        at = unzGoToNextFile(zip);
    unzClose(zip);
    return at == UNZ_END_OF_LIST_OF_FILE;
}
