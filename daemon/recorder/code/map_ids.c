#include "daemon/recorder/code/map_ids.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/symbols/zip.h"

#define FIRST_DEX "classes.dex"
#define EXTRACTED " extracted in memory from "

enum {
    MAX_APKS = 1024,
    // Of compressed dex files, so that a recording of the whole system does not unpack every app.
    MAX_UNPACKED_BYTES = 64 << 20,
};

// The base APK of the app whose Java code is at a path, or NULL. Each installation gets a new folder in
// /data/app, so what is there is what runs. An APK elsewhere may have been replaced.
static char *base_apk_of(const char *path)
{
    if (strstr(path, EXTRACTED))
        path = strstr(path, EXTRACTED) + strlen(EXTRACTED);
    const char *app = strstr(path, "/data/app/");
    if (!app || text_ends_with(path, ".so"))
        return NULL;
    const char *end = strstr(app, "/oat/");
    // A package's name may have ".apk" in it too.
    const char *member = strstr(app, ".apk!"),
               *archive = member ? member : strstr(text_basename(app), ".apk");
    if (!end && archive)
        end = memrchr(path, '/', archive - path);
    return end ? xasprintf("%.*s/base.apk", (int)(end - path), path) : NULL;
}

static struct r8_map_id read_dex(const uint8_t *bytes, size_t size)
{
    struct r8_map_id id = {""};
    struct dex_file *dex = dex_file_open_strings(bytes, size);
    if (dex)
        r8_marker_read(dex, &id);
    dex_file_close(dex);
    return id;
}

static struct r8_map_id read_stored(int fd, const struct zip_entry *entry)
{
    size_t size = entry->offset + entry->size;
    uint8_t *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapping == MAP_FAILED)
        return (struct r8_map_id){""};
    struct r8_map_id id = read_dex(mapping + entry->offset, entry->size);
    munmap(mapping, size);
    return id;
}

static struct r8_map_id read_compressed(struct map_ids *ids, int fd)
{
    size_t size, budget = MAX_UNPACKED_BYTES - ids->unpacked_bytes;
    uint8_t *bytes = zip_unpack(fd, FIRST_DEX, &budget, &size);
    ids->unpacked_bytes = MAX_UNPACKED_BYTES - budget;
    struct r8_map_id id = bytes ? read_dex(bytes, size) : (struct r8_map_id){""};
    free(bytes);
    return id;
}

static struct r8_map_id read_apk(struct map_ids *ids, const char *path)
{
    // A look first, because opening a device can have effects.
    struct stat status;
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
                 : -1;
    if (fd < 0)
        return (struct r8_map_id){""};
    struct zip_entry entry;
    struct r8_map_id id = zip_find_name(fd, path, FIRST_DEX, &entry, &(struct error){0})
                              ? read_stored(fd, &entry)
                              : read_compressed(ids, fd);
    io_close(&fd);
    return id;
}

static struct r8_map_id id_of_apk(struct map_ids *ids, const char *path)
{
    VEC_EACH (known, &ids->apks)
        if (strcmp(known->path, path) == 0)
            return known->id;
    if (ids->apks.count == MAX_APKS)
        return (struct r8_map_id){""};
    struct r8_map_id id = read_apk(ids, path);
    VEC_PUSH(&ids->apks, (struct known_apk){xstrdup(path), id});
    return id;
}

struct r8_map_id map_ids_find(struct map_ids *ids, const struct binary *binary)
{
    struct r8_map_id id = {""};
    // All the dex files that are only in memory have one name.
    if (binary->dex && binary->path[0] == '/' && r8_marker_read(binary->dex, &id))
        return id;
    char *apk = base_apk_of(binary->path);
    id = apk ? id_of_apk(ids, apk) : id;
    free(apk);
    return id;
}

void map_ids_free(struct map_ids *ids)
{
    VEC_EACH (known, &ids->apks)
        free(known->path);
    VEC_FREE(&ids->apks);
}
