#include <dwarf.h>
#include <string.h>

#include "common/symbols/elf_image_parts.h"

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

uint64_t elf_image_code_bias(const struct elf_image *image)
{
    VEC_EACH (segment, &image->segments)
        if (segment->p_flags & PF_X)
            return segment->p_vaddr - segment->p_offset;
    return 0;
}

const uint8_t *elf_image_bytes_at(const struct elf_image *image, uint64_t address, size_t *size)
{
    VEC_EACH (segment, &image->segments) {
        uint64_t inside = address - segment->p_vaddr, offset = inside + segment->p_offset;
        if (inside < segment->p_filesz && offset < image->size) {
            *size = image->size - offset;
            return image->bytes + offset;
        }
    }
    *size = 0;
    return NULL;
}

bool elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t size)
{
    size_t available;
    const uint8_t *source = elf_image_bytes_at(image, address, &available);
    return source && size <= available && memcpy(bytes, source, size);
}

// libdw searches this table too, but does not tell where a function starts. Only the encodings that linkers
// really write are read.
bool elf_image_find_frame_entry(const struct elf_image *image, uint64_t address, struct frame_entry *entry)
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

    size_t available, low = 0;
    const uint8_t *table = elf_image_bytes_at(image, rows, &available);
    if (!index.count || index.count > available / sizeof row)
        return false;
    // Both halves are asked for at once, since each step would otherwise wait for memory.
    for (size_t count = index.count; count > 1; count -= count / 2) {
        __builtin_prefetch(table + (low + count / 4) * sizeof row);
        __builtin_prefetch(table + (low + count / 2 + count / 4) * sizeof row);
        memcpy(&row, table + (low + count / 2) * sizeof row, sizeof row);
        low += base + row.start <= address ? count / 2 : 0;
    }
    memcpy(&row, table + low * sizeof row, sizeof row);
    if (!elf_image_read(image, base + row.fde, &fde, sizeof fde))
        return false;
    *entry = (struct frame_entry){base + row.start, base + row.start + fde.size, base + row.fde};
    return entry->address + offsetof(__typeof__(fde), start) + fde.start == entry->start &&
           address - entry->start < fde.size;
}

bool elf_image_function_start(const struct elf_image *image, uint64_t address, uint64_t *start)
{
    struct frame_entry entry = {0};
    bool found = elf_image_find_frame_entry(image, address, &entry);
    *start = entry.start;
    return found;
}
