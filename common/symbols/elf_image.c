#include "common/symbols/elf_image.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/text.h"
#include "common/symbols/elf_image_parts.h"
#include "common/symbols/xz.h"

enum {
    MAX_SEGMENTS = 256,
    MAX_PLT_SECTIONS = 8,
};

static void note_damage(struct elf_image *image, const char *cause)
{
    if (!image->damage)
        image->damage = xasprintf("%s is a malformed ELF file: %s", image->name, cause);
}

static bool needs_libraries(Elf *elf, const GElf_Phdr *dynamic)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_NEEDED)
            return true;
    return false;
}

static bool read_segments(struct elf_image *image, Elf *elf, struct error *error)
{
    GElf_Phdr segment;
    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            VEC_PUSH(&image->segments, segment);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            image->frame_index = segment;
        else if (segment.p_type == PT_ARM_EXIDX && image->header.e_machine == EM_ARM)
            image->exidx = (struct address_range){segment.p_vaddr, segment.p_vaddr + segment.p_filesz};
        else if (segment.p_type == PT_INTERP)
            image->has_interpreter = true;
        else if (segment.p_type == PT_DYNAMIC)
            image->needs_libraries = needs_libraries(elf, &segment);
    }
    return image->segments.count > 0 || !image->mapping ||
           FAIL(error, ERROR_INVALID, "%s is a malformed ELF file: it has no loadable segment", image->name);
}

static void note_mini_debug_info(struct elf_image *image, const GElf_Shdr *section)
{
    image->mini = NEW(struct mini_debug_info);
    pthread_mutex_init(&image->mini->lock, NULL);
    image->mini->packed = image->bytes + section->sh_offset;
    image->mini->packed_size = section->sh_size;
}

static void note_contents(struct elf_image *image, const GElf_Shdr *section, const char *name)
{
    if (section->sh_type == SHT_NOBITS) {
        if (section->sh_flags & SHF_EXECINSTR)
            image->contents &= ~ELF_CODE;
        return;
    }
    image->contents |=
        (section->sh_type == SHT_SYMTAB ? ELF_SYMBOLS : 0) |
        (text_ends_with(name, "debug_line") ? ELF_LINES : 0) |
        (text_ends_with(name, "debug_frame") ? ELF_DEBUG_FRAME : 0) |
        (section->sh_flags & SHF_COMPRESSED || text_starts_with(name, ".zdebug") ? ELF_COMPRESSED_SECTIONS
                                                                                 : 0);
}

static void read_sections(struct elf_image *image, Elf *elf)
{
    // libelf takes a table that is out of bounds for no table at all.
    size_t count = 0, names;
    if (image->header.e_shoff && (elf_getshdrnum(elf, &count) != 0 || count == 0))
        note_damage(image, "its section headers are not inside the file");
    if (count == 0 || elf_getshdrstrndx(elf, &names) != 0)
        return;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name)
            note_contents(image, &header, name);
        if (!name)
            note_damage(image, "its sections' names cannot be read");
        else if (header.sh_type == SHT_NOBITS)
            continue;
        else if (header.sh_offset > image->size || header.sh_size > image->size - header.sh_offset)
            note_damage(image, "one of its sections is not inside the file");
        else if (strcmp(name, ".eh_frame") == 0)
            image->has_eh_frame = true;
        else if (strcmp(name, ".eh_frame_hdr") == 0)
            image->index_follows_eh_frame = image->has_eh_frame;
        else if (strcmp(name, ".gnu_debugdata") == 0 && !image->mini)
            note_mini_debug_info(image, &header);
        else if ((text_starts_with(name, ".plt") || strcmp(name, ".iplt") == 0) &&
                 image->plt_sections.count < MAX_PLT_SECTIONS)
            VEC_PUSH(&image->plt_sections,
                     (struct address_range){header.sh_addr, header.sh_addr + header.sh_size});
    }
}

static bool read_headers(struct elf_image *image, Elf *elf, struct error *error)
{
    if (image->size < SELFMAG || memcmp(image->bytes, ELFMAG, SELFMAG) != 0)
        return FAIL(error, ERROR_UNSUPPORTED, "%s is not an ELF file", image->name);
    if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &image->header))
        return FAIL(error, ERROR_INVALID, "%s is a malformed ELF file: its header is not valid", image->name);
    if (!read_segments(image, elf, error))
        return false;
    image->contents = ELF_CODE;
    read_sections(image, elf);
    const char *link = dwelf_elf_gnu_debuglink(elf, &image->debug_checksum);
    image->debug_link = link && *link && !strchr(link, '/') ? xstrndup(link, NAME_MAX) : NULL;

    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size > 0 && size <= ELF_MAX_BUILD_ID) {
        memcpy(image->build_id, id, size);
        image->build_id_size = size;
    }
    return true;
}

struct elf_image *elf_image_adopt(void *bytes, size_t size, void *mapping, const char *name,
                                  struct error *error)
{
    struct elf_image *image =
        NEW_WITH(struct elf_image, .name = xstrdup(name), .bytes = bytes, .size = size, .mapping = mapping);
    elf_version(EV_CURRENT);
    Elf *elf = elf_image_handle(image);
    bool valid = read_headers(image, elf, error);
    elf_end(elf);
    if (!valid) {
        elf_image_close(image);
        return NULL;
    }
    return image;
}

struct elf_image *elf_image_copy(const void *bytes, size_t size, const char *name, struct error *error)
{
    return elf_image_adopt(xmemdup(bytes, size), size, NULL, name, error);
}

void elf_image_close(struct elf_image *image)
{
    if (!image)
        return;
    if (image->mini) {
        elf_image_close(image->mini->image);
        pthread_mutex_destroy(&image->mini->lock);
        free(image->mini->damage);
        free(image->mini);
    }
    if (image->mapping)
        munmap(image->mapping, image->bytes + image->size - (uint8_t *)image->mapping);
    else
        free(image->bytes);
    elf_image_close(image->debug_file);
    free(image->debug_link);
    free(image->debug_objection);
    VEC_FREE(&image->segments);
    VEC_FREE(&image->plt_sections);
    free(image->damage);
    free(image->name);
    free(image);
}

Elf *elf_image_handle(const struct elf_image *image)
{
    return elf_memory((char *)image->bytes, image->size);
}

const char *elf_image_name(const struct elf_image *image)
{
    return image->name;
}

const GElf_Ehdr *elf_image_header(const struct elf_image *image)
{
    return &image->header;
}

const char *elf_image_damage(const struct elf_image *image)
{
    return image->damage;
}

static void unpack_mini_debug_info(struct mini_debug_info *mini, const char *name)
{
    struct error ignored;
    const char *cause = "holds no valid ELF file";
    size_t size;
    void *bytes = xz_unpack(mini->packed, mini->packed_size, &size, &cause);
    if (!bytes || !(mini->image = elf_image_adopt(bytes, size, NULL, name, &ignored)))
        mini->damage = xasprintf("%s is a malformed ELF file: its .gnu_debugdata %s", name, cause);
}

const struct elf_image *elf_image_mini_debug_info(const struct elf_image *image, const char **damage)
{
    struct mini_debug_info *mini = image->mini;
    *damage = NULL;
    if (!mini)
        return NULL;
    pthread_mutex_lock(&mini->lock);
    if (!mini->image && !mini->damage)
        unpack_mini_debug_info(mini, image->name);
    pthread_mutex_unlock(&mini->lock);
    *damage = mini->image ? mini->image->damage : mini->damage;
    return mini->image;
}

unsigned elf_image_contents(const struct elf_image *image)
{
    return image->contents;
}

const char *elf_image_debug_link(const struct elf_image *image, uint32_t *checksum)
{
    *checksum = image->debug_checksum;
    return image->debug_link;
}

const struct elf_image *elf_image_debug_file(const struct elf_image *image)
{
    return image->debug_file;
}

const char *elf_image_debug_objection(const struct elf_image *image)
{
    return image->debug_file ? NULL : image->debug_objection;
}

const struct elf_image *elf_image_holder_of(const struct elf_image *image, unsigned contents)
{
    if (image->contents & contents)
        return image;
    return image->debug_file && image->debug_file->contents & contents ? image->debug_file : NULL;
}
