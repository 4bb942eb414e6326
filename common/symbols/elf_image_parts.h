// The inside of an elf_image: elf_image_open.c finds its bytes, elf_image.c reads its headers,
// elf_image_code.c answers questions about its addresses, and debug_file.c gives it its debug file.
#pragma once

#include <pthread.h>

#include "common/base/vec.h"
#include "common/symbols/elf_image.h"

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
    uint8_t build_id[ELF_MAX_BUILD_ID];
    size_t build_id_size;
    VEC(GElf_Phdr) segments;
    GElf_Phdr frame_index; // .eh_frame_hdr
    struct address_range exidx;
    VEC(struct address_range) plt_sections;
    bool has_eh_frame, index_follows_eh_frame, has_interpreter, needs_libraries;
    unsigned contents;
    char *debug_link, *debug_objection;
    uint32_t debug_checksum;
    struct elf_image *debug_file;
};

// Takes over the bytes: those of `mapping`, or allocated ones if that is NULL.
struct elf_image *elf_image_adopt(void *bytes, size_t size, void *mapping, const char *name,
                                  struct error *error);
