#include "common/symbols/kernel_symbols.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/io.h"

enum {
    BLOCK_SIZE = 8 << 10,
    READ_SIZE = 4 << 10,
};

// Entries are the low half of an address, then a name and its terminator. Modules' addresses are in no order.
struct block {
    uint64_t lowest, highest; // their high halves are equal
    size_t size;
    char *entries;
    char *module; // "[name]", or empty
};

struct kernel_symbols {
    VEC(struct block) blocks;
};

static void add_symbol(struct kernel_symbols *symbols, uint64_t address, const char *name, size_t length,
                       const char *module)
{
    uint32_t low_half = address;
    size_t size = sizeof low_half + length + 1;
    struct block *block = symbols->blocks.count ? &symbols->blocks.items[symbols->blocks.count - 1] : NULL;
    if (!block || block->size + size > BLOCK_SIZE || (block->lowest ^ address) > UINT32_MAX ||
        strcmp(block->module, module) != 0) {
        VEC_PUSH(&symbols->blocks, (struct block){address, address, 0, xmalloc(BLOCK_SIZE), xstrdup(module)});
        block = &symbols->blocks.items[symbols->blocks.count - 1];
    }
    char *entry = block->entries + block->size;
    memcpy(entry, &low_half, sizeof low_half);
    memcpy(entry + sizeof low_half, name, length);
    entry[size - 1] = '\0';
    block->size += size;
    block->lowest = MIN(block->lowest, address);
    block->highest = MAX(block->highest, address);
}

// A line is "ffffffff81000000 T name", perhaps with "\t[module]" after it. `end` is at its terminator.
static void add_line(struct kernel_symbols *symbols, const char *line, const char *end)
{
    // strtoull would take a third as long as the kernel does to write the line.
    uint64_t address = 0;
    for (; *line > ' '; line++)
        address = address << 4 | ((*line & 0xf) + 9 * (*line >> 6));
    if (!address || end - line <= 3 || ((line[1] | 0x20) != 't' && (line[1] | 0x20) != 'w'))
        return;
    const char *name = line + 3, *tab = end[-1] == ']' ? memchr(name, '\t', end - name) : NULL;
    add_symbol(symbols, address, name, strnlen(name, (tab ? tab : end) - name), tab ? tab + 1 : "");
}

static void read_lines(struct kernel_symbols *symbols, int fd)
{
    char text[READ_SIZE];
    size_t kept = 0;
    for (ssize_t size; (size = read(fd, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + size;
        for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
            *newline = '\0';
            add_line(symbols, line, newline);
        }
        memmove(text, line, kept = end - line);
    }
}

struct kernel_symbols *kernel_symbols_load(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(error, "the kernel's functions have no names: cannot read %s", path);
        return NULL;
    }
    struct kernel_symbols *symbols = NEW(struct kernel_symbols);
    read_lines(symbols, fd);
    io_close(&fd);
    if (symbols->blocks.count > 0)
        return symbols;
    error_set(error, ERROR_PERMISSION,
              "the kernel's functions have no names: %s hides their addresses; %s "
              "kernel.kptr_restrict below 2 (on Android, setprop security.lower_kptr_restrict 1)",
              path, geteuid() == 0 ? "perfd needs CAP_SYSLOG, and" : "run perfd as root, with");
    kernel_symbols_free(symbols);
    return NULL;
}

// Of aliases, the one with the fewest underscores is the one that programmers write.
static void find_in_block(const struct block *block, uint64_t address, struct symbol *nearest)
{
    for (const char *entry = block->entries; entry < block->entries + block->size;) {
        uint32_t low_half;
        memcpy(&low_half, entry, sizeof low_half);
        uint64_t start = (block->lowest & ~(uint64_t)UINT32_MAX) | low_half;
        const char *name = entry + sizeof low_half;
        if (start <= address &&
            (start > nearest->address ||
             (start == nearest->address && nearest->name && strspn(name, "_") < strspn(nearest->name, "_"))))
            *nearest = (struct symbol){.address = start, .name = name};
        entry = name + strlen(name) + 1;
    }
}

struct symbol kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
    struct symbol nearest = {.address = address - MIN(address, MAX_KERNEL_FUNCTION)};
    for (size_t i = symbols->blocks.count; i-- > 0;) {
        const struct block *block = &symbols->blocks.items[i];
        if (block->lowest <= address && block->highest >= nearest.address)
            find_in_block(block, address, &nearest);
    }
    return nearest.name ? nearest : (struct symbol){.address = address, .name = ""};
}

const char *kernel_symbols_module(const struct kernel_symbols *symbols, struct symbol function)
{
    VEC_EACH (block, &symbols->blocks)
        if ((uintptr_t)function.name - (uintptr_t)block->entries < block->size)
            return block->module;
    return "";
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    VEC_EACH (block, &symbols->blocks) {
        free(block->entries);
        free(block->module);
    }
    VEC_FREE(&symbols->blocks);
    free(symbols);
}
