// Publishes x86-64 methods as ART's JIT does: each in an ELF image of its own at first, and later packed with
// its neighbours, perhaps compressed. It shares no code with perfd.
#pragma once

#include <elf.h>
#include <lzma.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct jit_entry {
    struct jit_entry *_Atomic next;
    struct jit_entry *previous;
    void *symfile;
    uint64_t size, timestamp;
    _Atomic uint32_t seqlock;
};

struct jit_descriptor {
    uint32_t version, action;
    struct jit_entry *relevant, *_Atomic first;
    char magic[8];
    uint32_t flags, descriptor_size, entry_size;
    _Atomic uint32_t seqlock;
    uint64_t timestamp;
};

// Its code is "sub $frame, %rsp" in 4 bytes, the body, "add $frame, %rsp" in 4, and "ret".
struct method {
    uint64_t address;
    uint8_t size, frame;
    char name[64];
};

struct image {
    size_t size;
    uint8_t bytes[8192];
};

static inline size_t append(struct image *image, const void *bytes, size_t size)
{
    memcpy(image->bytes + image->size, bytes, size);
    image->size += size;
    return image->size - size;
}

// The sections are the second and later, and `contents` has NULL for those that the image lacks.
static inline void write_elf(struct image *out, const struct image *const contents[4])
{
    static const char names[] = "\0.shstrtab\0.strtab\0.symtab\0.debug_frame\0.gnu_debugdata";
    Elf64_Shdr sections[6] = {
        [1] = {.sh_name = 11, .sh_type = SHT_STRTAB},
        [2] = {.sh_name = 19, .sh_type = SHT_SYMTAB, .sh_link = 1, .sh_entsize = sizeof(Elf64_Sym)},
        [3] = {.sh_name = 27, .sh_type = SHT_PROGBITS},
        [4] = {.sh_name = 40, .sh_type = SHT_PROGBITS},
        [5] = {.sh_name = 1, .sh_type = SHT_STRTAB, .sh_size = sizeof names},
    };
    out->size = sizeof(Elf64_Ehdr);
    sections[5].sh_offset = append(out, names, sizeof names);
    for (int i = 0; i < 4; i++) {
        out->size = (out->size + 7) & ~7U;
        if (!contents[i]) {
            sections[i + 1] = (Elf64_Shdr){0};
            continue;
        }
        sections[i + 1].sh_size = contents[i]->size;
        sections[i + 1].sh_offset = append(out, contents[i]->bytes, contents[i]->size);
    }
    out->size = (out->size + 7) & ~7U;
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_DYN,
                         .e_machine = EM_X86_64,
                         .e_version = EV_CURRENT,
                         .e_shoff = append(out, sections, sizeof sections),
                         .e_ehsize = sizeof header,
                         .e_shentsize = sizeof *sections,
                         .e_shnum = 6,
                         .e_shstrndx = 5};
    memcpy(out->bytes, &header, sizeof header);
}

static inline void describe_methods(struct image *out, const struct method *methods, size_t count,
                                    bool compress)
{
    // The frame is at rsp + 8, and the return address just below it.
    static const uint8_t cie[] = {20, 0,    0, 0, 0xff, 0xff, 0xff, 0xff, 1, 0, 1, 0x78,
                                  16, 0x0c, 7, 8, 0x90, 1,    0,    0,    0, 0, 0, 0};
    struct image strings = {1, ""}, symbols = {sizeof(Elf64_Sym), ""}, frames = {0};
    append(&frames, cie, sizeof cie);
    for (const struct method *method = methods; method < methods + count; method++) {
        Elf64_Sym symbol = {append(&strings, method->name, strlen(method->name) + 1),
                            ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                            0,
                            3,
                            method->address,
                            method->size};
        append(&symbols, &symbol, sizeof symbol);
        const uint64_t fde[] = {28, method->address, method->size};
        const uint8_t rows[8] = {0x40 + 4, 0x0e, method->frame + 8, 0x40 + method->size - 5, 0x0e, 8};
        append(&frames, fde, sizeof fde);
        append(&frames, rows, sizeof rows);
    }
    write_elf(out, (const struct image *[]){&strings, &symbols, &frames, NULL});

    struct image packed = {0};
    if (compress && lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, out->bytes, out->size, packed.bytes,
                                            &packed.size, sizeof packed.bytes) == LZMA_OK)
        write_elf(out, (const struct image *[]){NULL, NULL, NULL, &packed});
}

static inline uint64_t next_timestamp(struct jit_descriptor *list)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t time = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
    return list->timestamp = time > list->timestamp ? time : list->timestamp + 1;
}

// Entries are used again and never freed.
static struct jit_entry *spare_entries;

// With no methods, the entry is one of the two empty ones before the zygote's.
static inline struct jit_entry *publish(struct jit_descriptor *list, const struct method *methods,
                                        size_t count, bool compress)
{
    struct jit_entry *entry = spare_entries;
    if (entry) {
        spare_entries = entry->next;
    } else {
        entry = calloc(1, sizeof *entry);
        entry->seqlock = 1;
    }
    struct image image;
    describe_methods(&image, methods, count, compress);
    entry->symfile = count ? memcpy(malloc(image.size), image.bytes, image.size) : NULL;
    entry->size = count ? image.size : 0;
    entry->timestamp = next_timestamp(list);

    list->seqlock++;
    entry->next = list->first;
    entry->previous = NULL;
    entry->seqlock++;
    if (entry->next)
        entry->next->previous = entry;
    list->first = entry;
    list->seqlock++;
    return entry;
}

// Accepts NULL.
static inline void withdraw(struct jit_descriptor *list, struct jit_entry *entry)
{
    if (!entry)
        return;
    list->seqlock++;
    if (entry->next)
        entry->next->previous = entry->previous;
    *(entry->previous ? &entry->previous->next : &list->first) = entry->next;
    next_timestamp(list);
    list->seqlock++;

    entry->seqlock++;
    free(entry->symfile);
    entry->symfile = NULL;
    entry->next = spare_entries;
    spare_entries = entry;
}
