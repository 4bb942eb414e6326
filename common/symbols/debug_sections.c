#include "common/symbols/debug_sections.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "common/base/text.h"
#include "common/base/vec.h"

enum {
    COMPRESSED_WITH_ZSTD = 2, // ELFCOMPRESS_ZSTD, which older headers lack
    // DWARF shrinks to about a quarter.
    MAX_RATIO = 200,
    ALWAYS_ALLOWED = 1 << 20,
    MAX_SECTIONS = 64,
    ALIGNMENT = 8,
    GNU_HEADER_SIZE = 12, // "ZLIB", and the size with its high byte first
};

struct section {
    const char *name; // without the dot, or the ".z" that marks GNU's compression
    const uint8_t *bytes;
    size_t size;
    uint32_t method; // an ELFCOMPRESS value, or 0
    uint64_t plain_size;
};

typedef VEC(struct section) section_list;

// NULL for a section that is not needed.
static const char *needed_name(const char *name, enum debug_use use)
{
    static const char *const for_lines[] = {
        "debug_info", "debug_abbrev", "debug_line",     "debug_line_str",    "debug_str",
        "debug_addr", "debug_ranges", "debug_rnglists", "debug_str_offsets", "gnu_debugaltlink"};
    if (!name || *name != '.')
        return NULL;
    name += text_starts_with(name, ".z") ? 2 : 1;
    for (size_t i = 0; use == DEBUG_LINES && i < COUNT_OF(for_lines); i++)
        if (strcmp(name, for_lines[i]) == 0)
            return name;
    return use == DEBUG_FRAMES && strcmp(name, "debug_frame") == 0 ? name : NULL;
}

static bool read_compression(Elf *elf, Elf_Scn *source, struct section *section)
{
    GElf_Chdr header;
    size_t size = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (section->size < size || !gelf_getchdr(source, &header) || !header.ch_type)
        return false;
    *section = (struct section){section->name, section->bytes + size, section->size - size, header.ch_type,
                                header.ch_size};
    return true;
}

static void read_gnu_compression(struct section *section)
{
    if (section->size < GNU_HEADER_SIZE || memcmp(section->bytes, "ZLIB", 4) != 0)
        return;
    uint64_t size = 0;
    for (size_t i = 4; i < GNU_HEADER_SIZE; i++)
        size = size << 8 | section->bytes[i];
    *section = (struct section){section->name, section->bytes + GNU_HEADER_SIZE,
                                section->size - GNU_HEADER_SIZE, ELFCOMPRESS_ZLIB, size};
}

// These return NULL, or why they failed.
static const char *list_sections(Elf *elf, enum debug_use use, section_list *sections)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *source = NULL; sections->count < MAX_SECTIONS && (source = elf_nextscn(elf, source)) &&
                                 gelf_getshdr(source, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name), *needed = needed_name(name, use);
        if (!needed || header.sh_type == SHT_NOBITS || !header.sh_size)
            continue;
        const Elf_Data *data = elf_rawdata(source, NULL);
        if (!data || !data->d_buf)
            return "a section is not inside the file";
        struct section section = {needed, data->d_buf, data->d_size, 0, data->d_size};
        if (header.sh_flags & SHF_COMPRESSED && !read_compression(elf, source, &section))
            return "a compressed section has no valid header";
        if (!section.method && name[1] == 'z')
            read_gnu_compression(&section);
        VEC_PUSH(sections, section);
    }
    return NULL;
}

static const char *unpack(const struct section *section, uint8_t *plain)
{
    uLongf size = section->plain_size;
    switch (section->method) {
    case 0:
        memcpy(plain, section->bytes, section->size);
        return NULL;
    case ELFCOMPRESS_ZLIB:
        return uncompress(plain, &size, section->bytes, section->size) == Z_OK && size == section->plain_size
                   ? NULL
                   : "a section is not valid zlib data";
    case COMPRESSED_WITH_ZSTD:
        return ZSTD_decompress(plain, section->plain_size, section->bytes, section->size) ==
                       section->plain_size
                   ? NULL
                   : "a section is not valid zstd data";
    default:
        return "a section is compressed with neither zlib nor zstd";
    }
}

static uint64_t aligned(uint64_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

// An ELF file with nothing but those sections: its header, the sections' headers, their names, their bytes.
struct layout {
    bool is_32_bit;
    size_t count, names_at, names_size, bytes_at, size;
};

static const char *plan(const section_list *sections, bool is_32_bit, struct layout *layout)
{
    *layout = (struct layout){.is_32_bit = is_32_bit, .count = sections->count + 2, .names_size = 1};
    layout->names_at = sizeof(Elf64_Ehdr) + layout->count * sizeof(Elf64_Shdr);
    uint64_t allowed = ALWAYS_ALLOWED, plain = 0;
    VEC_EACH (section, sections)
        allowed += (uint64_t)section->size * MAX_RATIO;
    allowed = MIN(allowed, is_32_bit ? INT32_MAX : SIZE_MAX / 4);
    VEC_EACH (section, sections) {
        layout->names_size += sizeof "." + strlen(section->name);
        if (section->plain_size > allowed || (plain += aligned(section->plain_size)) > allowed)
            return "its sections unpack to more than is allowed";
    }
    layout->bytes_at = aligned(layout->names_at + layout->names_size);
    layout->size = layout->bytes_at + plain;
    return NULL;
}

#define PUT(place, type, ...) memcpy(place, &(type){__VA_ARGS__}, sizeof(type))

static void put_header(uint8_t *file, const struct layout *layout, const GElf_Ehdr *original)
{
#define FIELDS(section_header)                                                                      \
    .e_type = original->e_type, .e_machine = original->e_machine, .e_version = EV_CURRENT,          \
    .e_shoff = sizeof(Elf64_Ehdr), .e_shentsize = sizeof(section_header), .e_shnum = layout->count, \
    .e_shstrndx = 1
    if (layout->is_32_bit)
        PUT(file, Elf32_Ehdr, FIELDS(Elf32_Shdr));
    else
        PUT(file, Elf64_Ehdr, FIELDS(Elf64_Shdr));
#undef FIELDS
    memcpy(file, original->e_ident, EI_NIDENT);
}

static void put_section_header(uint8_t *file, const struct layout *layout, size_t index, Elf64_Shdr header)
{
    uint8_t *table = file + sizeof(Elf64_Ehdr);
    if (layout->is_32_bit)
        PUT(table + index * sizeof(Elf32_Shdr), Elf32_Shdr, .sh_name = header.sh_name,
            .sh_type = header.sh_type, .sh_offset = header.sh_offset, .sh_size = header.sh_size);
    else
        memcpy(table + index * sizeof header, &header, sizeof header);
}

static const char *put_sections(uint8_t *file, const struct layout *layout, const section_list *sections)
{
    put_section_header(
        file, layout, 1,
        (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = layout->names_at, .sh_size = layout->names_size});
    char *names = (char *)file + layout->names_at, *name = names + 1;
    size_t offset = layout->bytes_at, index = 2;
    VEC_EACH (section, sections) {
        put_section_header(file, layout, index++,
                           (Elf64_Shdr){.sh_name = name - names,
                                        .sh_type = SHT_PROGBITS,
                                        .sh_offset = offset,
                                        .sh_size = section->plain_size});
        name = stpcpy(stpcpy(name, "."), section->name) + 1;
        const char *cause = unpack(section, file + offset);
        if (cause)
            return cause;
        offset += aligned(section->plain_size);
    }
    return NULL;
}

static const char *switch_to_unpacked(struct debug_sections *opened, const struct elf_image *image,
                                      const section_list *sections)
{
    const GElf_Ehdr *header = elf_image_header(image);
    struct layout layout;
    const char *cause = plan(sections, header->e_ident[EI_CLASS] == ELFCLASS32, &layout);
    // The size is the file's word, so a refusal is no reason to abort.
    if (cause || !(opened->unpacked = calloc(1, layout.size)))
        return cause ? cause : "its sections unpack to more than there is memory for";
    put_header(opened->unpacked, &layout, header);
    cause = put_sections(opened->unpacked, &layout, sections);
    elf_end(opened->elf);
    opened->elf = elf_memory((char *)opened->unpacked, layout.size);
    return cause;
}

struct debug_sections debug_sections_open(const struct elf_image *image, enum debug_use use)
{
    struct debug_sections opened = {.elf = elf_image_handle(image)};
    section_list sections = {0};
    const char *cause = list_sections(opened.elf, use, &sections);
    if (!cause && sections.count && elf_image_contents(image) & ELF_COMPRESSED_SECTIONS)
        cause = switch_to_unpacked(&opened, image, &sections);
    if (!cause && sections.count && !(opened.dwarf = dwarf_begin_elf(opened.elf, DWARF_C_READ, NULL)))
        cause = dwarf_errmsg(-1);
    VEC_FREE(&sections);
    if (cause) {
        debug_sections_close(&opened);
        opened.damage =
            xasprintf("the %s of %s cannot be read: %s", use == DEBUG_FRAMES ? ".debug_frame" : "DWARF",
                      elf_image_name(image), cause);
    }
    return opened;
}

void debug_sections_close(struct debug_sections *sections)
{
    dwarf_end(sections->dwarf);
    elf_end(sections->elf);
    free(sections->unpacked);
    free(sections->damage);
    *sections = (struct debug_sections){0};
}
