#include "common/symbols/debug_file.h"

#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

static bool is_same_build(const struct elf_image *image, const struct elf_image *debug)
{
    const uint8_t *id, *debug_id;
    size_t size = elf_image_build_id(image, &id), debug_size = elf_image_build_id(debug, &debug_id);
    if (size && debug_size)
        return size == debug_size && memcmp(id, debug_id, size) == 0;
    uint32_t checksum;
    return elf_image_debug_link(image, &checksum) && checksum == elf_image_checksum(debug);
}

// Frees `path`. Returns whether the search is over.
static bool try_file(struct elf_image *image, char *path)
{
    struct error error;
    struct elf_image *debug = elf_image_open_path(path, &error);
    // A link may have the name of the stripped file itself.
    bool is_other = debug && !elf_image_debug_link(debug, &(uint32_t){0});
    bool is_of_build = is_other && is_same_build(image, debug);
    bool serves = is_of_build && elf_image_contents(debug) & (ELF_SYMBOLS | ELF_LINES | ELF_DEBUG_FRAME);
    if (is_other && !is_of_build)
        elf_image_refuse_debug_file(
            image, xasprintf("%s was not used: it is of another build than %s", path, elf_image_name(image)));
    else if (!debug && (error_is(&error, ERROR_INVALID) || error_is(&error, ERROR_UNSUPPORTED)))
        elf_image_refuse_debug_file(image, xasprintf("%s, so it was not used", error.message));
    if (serves)
        elf_image_adopt_debug_file(image, debug);
    else
        elf_image_close(debug);
    free(path);
    return serves;
}

static bool try_build_id(struct elf_image *image, const char *root)
{
    const uint8_t *id;
    size_t size = elf_image_build_id(image, &id);
    if (size < 2)
        return false;
    char rest[2 * ELF_MAX_BUILD_ID];
    for (size_t i = 1; i < size; i++)
        snprintf(rest + 2 * (i - 1), 3, "%02x", id[i]);
    return try_file(image, xasprintf("%s" SYSTEM_DEBUG_FOLDER "/.build-id/%02x/%s.debug", root, id[0], rest));
}

static void try_link(struct elf_image *image, const char *root, const char *path)
{
    static const struct {
        const char *before, *after; // the image's folder
    } places[] = {{"", ""}, {"", ".debug/"}, {SYSTEM_DEBUG_FOLDER, ""}};
    uint32_t checksum;
    const char *name = elf_image_debug_link(image, &checksum);
    int folder = (int)(text_basename(path) - path);
    for (size_t i = 0; name && i < COUNT_OF(places); i++)
        if ((!*places[i].before || *path == '/') &&
            try_file(image,
                     xasprintf("%s%s%.*s%s%s", root, places[i].before, folder, path, places[i].after, name)))
            return;
}

void debug_file_attach(struct elf_image *image, const char *root, const char *path)
{
    bool is_whole = elf_image_contents(image) & ELF_SYMBOLS && !elf_image_debug_link(image, &(uint32_t){0});
    if (!is_whole && !elf_image_debug_file(image) && !try_build_id(image, root))
        try_link(image, root, path);
}
