#include "common/symbols/elf_image.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/vec.h"
#include "common/symbols/xz.h"
#include "common/symbols/zip.h"

enum {
    MAX_BUILD_ID = 64,
    MAX_SEGMENTS = 256,
    MAX_PLT_SECTIONS = 8,
    // A library inside a file starts on a page, and this near to its code.
    SMALLEST_PAGE = 4096,
    MAX_BYTES_BEFORE_CODE = 64 << 20,
};

// The one part of an image that changes after it is opened.
struct mini_debug_info {
    pthread_mutex_t lock;
    const uint8_t *packed;
    size_t packed_size;
    struct elf_image *image;
    char *damage;
};

struct elf_image {
    char *name;
    uint8_t *bytes;
    size_t size;
    void *mapping;         // holds the bytes; NULL if they were allocated
    uint64_t first_offset; // what the first byte's offset is taken to be
    struct mini_debug_info *mini;
    GElf_Ehdr header;
    char *damage;
    uint8_t build_id[MAX_BUILD_ID];
    size_t build_id_size;
    VEC(GElf_Phdr) segments;
    GElf_Phdr frame_index; // .eh_frame_hdr
    struct address_range exidx;
    VEC(struct address_range) plt_sections;
    bool has_eh_frame, index_follows_eh_frame, has_debug_frame, has_interpreter, needs_libraries;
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
        else if (strcmp(name, ".debug_frame") == 0)
            image->has_debug_frame = true;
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
    read_sections(image, elf);

    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size > 0 && size <= MAX_BUILD_ID) {
        memcpy(image->build_id, id, size);
        image->build_id_size = size;
    }
    return true;
}

static struct elf_image *adopt(void *bytes, size_t size, void *mapping, const char *name, struct error *error)
{
    struct elf_image *image = NEW(struct elf_image);
    *image = (struct elf_image){.name = xstrdup(name), .bytes = bytes, .size = size, .mapping = mapping};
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
    return adopt(mapping + slack, size, mapping, name, error);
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

struct elf_image *elf_image_copy(const void *bytes, size_t size, const char *name, struct error *error)
{
    return adopt(xmemdup(bytes, size), size, NULL, name, error);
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
    if (!bytes || !(mini->image = adopt(bytes, size, NULL, name, &ignored)))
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

bool elf_image_holds(const struct elf_image *image, uint64_t offset)
{
    if (!image->first_offset)
        return offset < image->size;
    // The size of one that was found in another file is only a bound. A mapping starts at its segment's page.
    VEC_EACH (segment, &image->segments)
        if (offset - image->first_offset < segment->p_offset + segment->p_filesz)
            return offset - image->first_offset < image->size;
    return false;
}

size_t elf_image_build_id(const struct elf_image *image, const uint8_t **bytes)
{
    *bytes = image->build_id;
    return image->build_id_size;
}

bool elf_image_address(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
    if (image->segments.count == 0) {
        *address = offset;
        return true;
    }
    offset -= image->first_offset;
    VEC_EACH (segment, &image->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool elf_image_find_plt(const struct elf_image *image, uint64_t address, struct address_range *section)
{
    VEC_EACH (range, &image->plt_sections) {
        if (address >= range->start && address < range->end) {
            *section = *range;
            return true;
        }
    }
    return false;
}

bool elf_image_can_start(const struct elf_image *image)
{
    return image->header.e_entry && (image->has_interpreter || !image->needs_libraries);
}

struct address_range elf_image_exidx(const struct elf_image *image)
{
    return image->exidx;
}

static bool can_hide_sections(const struct elf_image *image)
{
    uint64_t end = image->header.e_shoff;
    return end <= image->size && image->frame_index.p_offset < end &&
           image->frame_index.p_filesz <= end - image->frame_index.p_offset;
}

bool elf_image_has_frame_index(const struct elf_image *image)
{
    return image->frame_index.p_filesz > 0 && (!image->index_follows_eh_frame || can_hide_sections(image));
}

// libdw overlooks an index whose section comes second, which is where gold puts it. In a file that ends
// before its section headers, it goes by the segments, and finds it.
Elf *elf_image_eh_frame_handle(const struct elf_image *image)
{
    return image->index_follows_eh_frame && elf_image_has_frame_index(image)
               ? elf_memory((char *)image->bytes, image->header.e_shoff)
               : elf_image_handle(image);
}

bool elf_image_has_debug_frame(const struct elf_image *image)
{
    return image->has_debug_frame;
}

uint64_t elf_image_code_bias(const struct elf_image *image)
{
    VEC_EACH (segment, &image->segments)
        if (segment->p_flags & PF_X)
            return segment->p_vaddr - segment->p_offset;
    return 0;
}

bool elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t size)
{
    VEC_EACH (segment, &image->segments) {
        uint64_t offset = address - segment->p_vaddr + segment->p_offset;
        if (address - segment->p_vaddr < segment->p_filesz && offset < image->size &&
            size <= image->size - offset) {
            memcpy(bytes, image->bytes + offset, size);
            return true;
        }
    }
    return false;
}

// libdw searches this table too, but does not tell where a function starts. Only the encodings that linkers
// really write are read.
bool elf_image_function_start(const struct elf_image *image, uint64_t address, uint64_t *start)
{
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        int32_t pointer;
        uint32_t count;
    } index;
    struct {
        int32_t start, fde;
    } row;
    struct {
        uint32_t length, cie;
        int32_t start;
        uint32_t size;
    } fde;

    uint64_t base = image->frame_index.p_vaddr, rows = base + sizeof index;
    if (!image->frame_index.p_filesz || !elf_image_read(image, base, &index, sizeof index) ||
        index.count_encoding != DW_EH_PE_udata4 ||
        index.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;

    uint64_t low = 0;
    for (uint64_t high = index.count; high - low > 1;) {
        uint64_t middle = (low + high) / 2;
        if (!elf_image_read(image, rows + middle * sizeof row, &row, sizeof row))
            return false;
        *(base + row.start <= address ? &low : &high) = middle;
    }
    if (!elf_image_read(image, rows + low * sizeof row, &row, sizeof row) ||
        !elf_image_read(image, base + row.fde, &fde, sizeof fde))
        return false;
    *start = base + row.start;
    return base + row.fde + offsetof(__typeof__(fde), start) + fde.start == *start &&
           address - *start < fde.size;
}
