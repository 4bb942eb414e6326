// An ELF file in memory, and the facts about it that both unwinding and naming need. Once open it never
// changes, so threads may share it; each takes its own libelf handle.
#pragma once

#include <gelf.h>
#include <stdint.h>

#include "common/base/error.h"

struct elf_image;

enum {
    ELF_MAX_BUILD_ID = 64
};

// Bits for what an image has.
enum elf_contents {
    ELF_CODE = 1 << 0, // a separate debug file has none
    ELF_SYMBOLS = 1 << 1,
    ELF_LINES = 1 << 2,
    ELF_DEBUG_FRAME = 1 << 3,
    ELF_COMPRESSED_SECTIONS = 1 << 4,
};

struct address_range {
    uint64_t start, end;
};

// Maps the file. `fd` stays the caller's. `name` is for messages.
struct elf_image *elf_image_open(int fd, const char *name, struct error *error);

// The image that a mapping of `fd` at `offset` is part of: the whole file, or the library there if the file
// is an APK, or holds it in some other way. Such a library is named "NAME!/ENTRY", and the offsets that it
// takes are still those of `fd`.
struct elf_image *elf_image_open_mapped(int fd, uint64_t offset, const char *name, struct error *error);

// A regular file, or an entry as in "base.apk!/lib/arm64-v8a/libx.so", whose offsets count from its own
// start.
struct elf_image *elf_image_open_path(const char *path, struct error *error);

// Copies an image that is already in memory, such as the vDSO. It may have no segments, as those that
// describe ART's generated code do not; then offsets and addresses are the same.
struct elf_image *elf_image_copy(const void *bytes, size_t size, const char *name, struct error *error);

// Accepts NULL. Every handle must have been ended.
void elf_image_close(struct elf_image *image);

// A new handle, for elf_end.
Elf *elf_image_handle(const struct elf_image *image);

const char *elf_image_name(const struct elf_image *image);
const GElf_Ehdr *elf_image_header(const struct elf_image *image);

// A sentence about damage that still leaves the file partly usable, or NULL.
const char *elf_image_damage(const struct elf_image *image);

// The image that the file has packed in .gnu_debugdata, with symbols and perhaps .debug_frame; or NULL. The
// first call unpacks it. If that fails, `*damage` is a sentence; else NULL. Both last as long as `image`.
const struct elf_image *elf_image_mini_debug_info(const struct elf_image *image, const char **damage);

// Whether an offset of the file that it was opened from is inside the image.
bool elf_image_holds(const struct elf_image *image, uint64_t offset);

// Returns the size of the GNU build id, or 0.
size_t elf_image_build_id(const struct elf_image *image, const uint8_t **bytes);

// The virtual address of the code at a file offset. Goes by segment, not by mapping: lld puts the ends of two
// segments in one page.
bool elf_image_address(const struct elf_image *image, uint64_t offset, uint64_t *address);

// An address in the first executable segment less its offset in the ELF file.
uint64_t elf_image_code_bias(const struct elf_image *image);

// What would be loaded at `address`, to the end of the file; or NULL, with a size of 0.
const uint8_t *elf_image_bytes_at(const struct elf_image *image, uint64_t address, size_t *size);

// Copies from the file what would be loaded at `address`.
bool elf_image_read(const struct elf_image *image, uint64_t address, void *bytes, size_t size);

// Whether a process can begin at the file's entry point: it is a program, or a dynamic linker.
bool elf_image_can_start(const struct elf_image *image);

// Whether the address is in one of the linker's call stubs, and if so in which section of them.
bool elf_image_find_plt(const struct elf_image *image, uint64_t address, struct address_range *section);

// Where .ARM.exidx is loaded; empty if there is none.
struct address_range elf_image_exidx(const struct elf_image *image);

// Whether libdw can find an address in .eh_frame without reading all that comes before it.
bool elf_image_has_frame_index(const struct elf_image *image);

// As elf_image_handle, for dwarf_getcfi_elf.
Elf *elf_image_eh_frame_handle(const struct elf_image *image);

unsigned elf_image_contents(const struct elf_image *image);

// The file name in .gnu_debuglink, and that file's CRC-32; or NULL.
const char *elf_image_debug_link(const struct elf_image *image, uint32_t *checksum);

// The separate debug file that it was given, or NULL.
const struct elf_image *elf_image_debug_file(const struct elf_image *image);

// A sentence about one that was found and not used, if it has none; else NULL.
const char *elf_image_debug_objection(const struct elf_image *image);

// The image itself if it has any of `contents`, else its debug file if that has; else NULL.
const struct elf_image *elf_image_holder_of(const struct elf_image *image, unsigned contents);

// A function, and where .eh_frame describes it.
struct frame_entry {
    uint64_t start, end, address;
};

// The function around `address`, from .eh_frame_hdr. It works in stripped files.
bool elf_image_find_frame_entry(const struct elf_image *image, uint64_t address, struct frame_entry *entry);

// Its first address alone.
bool elf_image_function_start(const struct elf_image *image, uint64_t address, uint64_t *start);
