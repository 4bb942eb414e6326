// An ELF file, alone or inside another file: its names, its source lines and its unwind tables, and a walk up
// a stack by them. The pieces are the registers and the stack, the file, and perhaps its MiniDebugInfo, which
// is packed here.
#include <lzma.h>
#include <unistd.h>

#include "client/load/naming/source_lines.h"
#include "common/symbols/elf_symbols.h"
#include "common/symbols/zip.h"
#include "common/unwind/table.h"
#include "common/unwind/walk.h"
#include "tests/fuzz/harness.h"

// Stands for the offset and the size of .gnu_debugdata in a 64-bit section header.
#define MINI_DEBUG_INFO_MARK "MiniDebugInfo..."
#define IN_OTHER_FILE 'A'

enum {
    ADDRESSES = 48,
    MAX_FRAMES = 64
};

static size_t pack(struct bytes plain, uint8_t *packed, size_t room)
{
    lzma_options_lzma options;
    lzma_lzma_preset(&options, 0);
    options.dict_size = LZMA_DICT_SIZE_MIN;
    lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, NULL}};
    size_t size = 0;
    REQUIRE(lzma_stream_buffer_encode(filters, LZMA_CHECK_CRC32, NULL, plain.next, plain.left, packed, &size,
                                      room) == LZMA_OK);
    return size;
}

static int file_with(struct bytes file, struct bytes mini)
{
    size_t room = lzma_stream_buffer_bound(mini.left);
    uint8_t *bytes = memcpy(xmalloc(file.left + room), file.next, file.left);
    uint64_t section[2] = {file.left, 0};
    uint8_t *mark = memmem(bytes, file.left, MINI_DEBUG_INFO_MARK, sizeof section);
    if (mark) {
        section[1] = pack(mini, bytes + file.left, room);
        memcpy(mark, section, sizeof section);
    }
    int fd = file_of((struct bytes){bytes, file.left + section[1]});
    free(bytes);
    return fd;
}

static const struct unwind_rule *add_frame(void *table, const struct unwind_cursor *cursor, bool is_innermost)
{
    (void)is_innermost;
    return &unwind_table_find(table, unwind_address(cursor))->rule;
}

static bool share_mapping(void *table, uint64_t address, uint64_t other)
{
    (void)table;
    return address >> 16 == other >> 16;
}

static void add_dex_frame(void *table, uint64_t dex_pc)
{
    (void)table, (void)dex_pc;
}

// The stack's first words are the registers too.
static void walk(const struct arch *arch, struct unwind_table *table, uint64_t pc, struct bytes stack)
{
    static const struct walk_hooks hooks = {add_frame, share_mapping, add_dex_frame, NULL};
    struct unwind_cursor cursor = {0};
    struct bytes words = stack;
    for (size_t i = 0; i < arch->register_count; i++)
        bytes_read(&words, &cursor.registers[i], arch->word_size);
    cursor.registers[arch->pc] = pc;
    unwind_begin(&cursor, arch, stack.next, stack.left);
    unwind_walk(&cursor, &hooks, table, MAX_FRAMES);
}

static void explore(const struct elf_image *image, uint64_t offset, uint8_t step, struct bytes stack)
{
    const struct arch *arch = arch_for_elf_machine(elf_image_header(image)->e_machine);
    struct elf_symbols *symbols = elf_symbols_load(image);
    struct unwind_table *table = unwind_table_load(image);
    struct source_lines *lines = source_lines_open(image);
    source_place_list places = {0};
    touch(elf_image_damage(image));
    touch(elf_symbols_damage(symbols));
    for (int i = 0; i < ADDRESSES; i++, offset += step) {
        uint64_t address = offset;
        elf_image_address(image, offset, &address);
        struct symbol symbol = elf_symbols_find(symbols, address);
        touch(symbol.name);
        free(elf_symbols_source(symbols, symbol));
        if (arch)
            walk(arch, table, offset, stack);
        if (lines)
            source_lines_find(lines, address, &places);
        VEC_EACH (place, &places) {
            touch(place->symbol);
            touch(place->file);
            touch(place->folder);
            touch(place->static_in);
        }
    }
    VEC_FREE(&places);
    source_lines_close(lines);
    unwind_table_free(table);
    elf_symbols_free(symbols);
}

void fuzz(struct bytes input)
{
    struct bytes stack = next_piece(&input), file = next_piece(&input);
    uint8_t place = next_byte(&stack), step = next_byte(&stack);
    uint32_t offset = bytes_u32(&stack);
    uint8_t *own_stack = xmemdup(stack.next ? stack.next : file.next, stack.left);
    int fd = file_with(file, input);
    struct error error;
    struct elf_image *image = place == IN_OTHER_FILE ? elf_image_open_mapped(fd, offset, "file", &error)
                                                     : elf_image_open(fd, "file", &error);
    if (image)
        explore(image, offset, step, (struct bytes){own_stack, stack.left});
    struct zip_entry entry;
    if (place == IN_OTHER_FILE && zip_find_name(fd, "file", "lib/a.so", &entry, &error))
        REQUIRE(entry.offset + entry.size <= (uint64_t)lseek(fd, 0, SEEK_END));
    elf_image_close(image);
    close(fd);
    free(own_stack);
}
