#include "common/symbols/debug_file.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "common/base/text.h"
#include "common/symbols/elf_image_parts.h"

static bool is_same_build(const struct elf_image *image, const struct elf_image *debug)
{
    size_t size = image->build_id_size;
    if (size && debug->build_id_size)
        return size == debug->build_id_size && memcmp(image->build_id, debug->build_id, size) == 0;
    return image->debug_link && image->debug_checksum == crc32_z(0, debug->bytes, debug->size);
}

// Frees `path`. Returns whether the search is over.
static bool try_file(struct elf_image *image, char *path)
{
    struct error error;
    struct elf_image *debug = elf_image_open_path(path, &error);
    // A link may have the name of the stripped file itself.
    bool is_other = debug && !debug->debug_link;
    bool is_of_build = is_other && is_same_build(image, debug);
    bool serves = is_of_build && debug->contents & (ELF_SYMBOLS | ELF_LINES | ELF_DEBUG_FRAME);
    bool is_unusable = !debug && (error_is(&error, ERROR_INVALID) || error_is(&error, ERROR_UNSUPPORTED));
    if (!image->debug_objection && is_other && !is_of_build)
        image->debug_objection =
            xasprintf("%s was not used: it is of another build than %s", path, image->name);
    else if (!image->debug_objection && is_unusable)
        image->debug_objection = xasprintf("%s, so it was not used", error.message);
    if (serves)
        image->debug_file = debug;
    else
        elf_image_close(debug);
    free(path);
    return serves;
}

static bool try_build_id(struct elf_image *image, const char *root)
{
    const uint8_t *id = image->build_id;
    if (image->build_id_size < 2)
        return false;
    char rest[2 * ELF_MAX_BUILD_ID];
    for (size_t i = 1; i < image->build_id_size; i++)
        snprintf(rest + 2 * (i - 1), 3, "%02x", id[i]);
    return try_file(image, xasprintf("%s" SYSTEM_DEBUG_FOLDER "/.build-id/%02x/%s.debug", root, id[0], rest));
}

static void try_link(struct elf_image *image, const char *root, const char *path)
{
    static const struct {
        const char *before, *after; // the image's folder
    } places[] = {{"", ""}, {"", ".debug/"}, {SYSTEM_DEBUG_FOLDER, ""}};
    const char *name = image->debug_link;
    int folder = (int)(text_basename(path) - path);
    for (size_t i = 0; name && i < COUNT_OF(places); i++)
        if ((!*places[i].before || *path == '/') &&
            try_file(image,
                     xasprintf("%s%s%.*s%s%s", root, places[i].before, folder, path, places[i].after, name)))
            return;
}

void debug_file_attach(struct elf_image *image, const char *root, const char *path)
{
    bool is_whole = image->contents & ELF_SYMBOLS && !image->debug_link;
    if (!is_whole && !image->debug_file && !try_build_id(image, root))
        try_link(image, root, path);
}
