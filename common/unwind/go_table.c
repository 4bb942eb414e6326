#include "common/unwind/go_table.h"

#include "common/unwind/section.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    // In a function's record.
    NAME_OFFSET = 4,
    FRAME_SIZES_OFFSET = 16,
    FLAGS_OFFSET_1_18 = 37,
    FLAGS_OFFSET_1_20 = 41,
    BEGINS_STACK = 1 << 0,
    SETS_STACK_POINTER = 1 << 1,

    // From Go 1.26, only the runtime's record of the module says where the code starts.
    MODULE_TEXT_OFFSET = 22 * 8,
    HEADER_ALIGNMENT = 8,
    WORD = 8,
};

static struct bytes rest_from(struct bytes bytes, uint64_t offset)
{
    bytes_take(&bytes, offset);
    return bytes;
}

static uint32_t u32_at(struct bytes bytes, uint64_t offset)
{
    bytes_take(&bytes, offset);
    return bytes_u32(&bytes);
}

static bool read_header(struct go_table *table, struct bytes start)
{
    struct {
        uint32_t magic;
        uint8_t padding[2], instruction_size, word_size;
        uint64_t count, file_count, text, names, units, files, values, functions;
    } header = {0};
    bytes_read(&(struct bytes){start.next, start.left}, &header, sizeof header);
    if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || header.padding[0] ||
        header.padding[1] || header.word_size != WORD || header.functions > start.left ||
        header.count >= start.left / WORD)
        return false;
    *table = (struct go_table){
        .text = header.text,
        .count = header.count,
        .flags_offset = header.magic == MAGIC_1_18 ? FLAGS_OFFSET_1_18 : FLAGS_OFFSET_1_20,
        .names = rest_from(start, header.names),
        .values = rest_from(start, header.values),
        .functions = rest_from(start, header.functions),
    };
    return true;
}

struct go_table go_table_load(Elf *elf)
{
    // A C linker merges the table of a position-independent program into the last.
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    struct go_table table = {0};
    if (!section_named(elf, ".go.buildinfo").bytes.left)
        return table;
    for (size_t i = 0; i < sizeof homes / sizeof *homes && !table.count; i++)
        for (struct bytes rest = section_named(elf, homes[i]).bytes; rest.left && !read_header(&table, rest);)
            bytes_take(&rest, HEADER_ALIGNMENT);
    struct bytes in_module = rest_from(section_named(elf, ".go.module").bytes, MODULE_TEXT_OFFSET);
    table.text = table.text ? table.text : bytes_u64(&in_module);
    return table.text ? table : (struct go_table){0};
}

// The list has a start and the place of a record for each function, and then the end of the last.
static struct bytes find_function(const struct go_table *table, uint64_t offset)
{
    uint64_t low = 0, high = table->count;
    if (!high || offset < u32_at(table->functions, 0) || offset >= u32_at(table->functions, high * WORD))
        return (struct bytes){0};
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(u32_at(table->functions, middle * WORD) <= offset ? &low : &high) = middle;
    }
    return rest_from(table->functions, u32_at(table->functions, low * WORD + sizeof(uint32_t)));
}

bool go_table_function_start(const struct go_table *table, uint64_t address, uint64_t *start)
{
    struct bytes function = find_function(table, address - table->text);
    *start = table->text + u32_at(function, 0);
    return function.next;
}

static uint32_t read_varint(struct bytes *bytes)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint8_t byte = 0;
        bytes_read(bytes, &byte, sizeof byte);
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

// How far the function has moved the stack pointer, or -1. Each step of the table is a signed change of that,
// and for how many bytes of code it holds.
static int64_t frame_size_at(struct bytes steps, uint64_t offset)
{
    int64_t size = -1;
    for (uint64_t end = 0; end <= offset; end += read_varint(&steps)) {
        uint32_t change = read_varint(&steps);
        if (!change)
            return -1;
        size += change % 2 ? -(int64_t)(change / 2) - 1 : change / 2;
    }
    return size;
}

// Before Go 1.21, a prologue makes its frame one instruction before it saves the frame pointer.
static bool is_saving_frame_pointer(const struct elf_image *image, uint64_t address)
{
    // mov %rbp, OFFSET(%rsp)
    uint8_t code[4];
    return elf_image_read(image, address, code, sizeof code) && code[0] == 0x48 && code[1] == 0x89 &&
           (code[2] & 0x3f) == 0x2c && code[3] == 0x24;
}

static struct unwind_rule x86_rule(int64_t frame_size, bool has_saved_frame_pointer)
{
    if (frame_size < 0 || frame_size > INT32_MAX - WORD)
        return rule_none;
    struct unwind_rule rule = rule_at_entry(&arch_x86_64);
    rule.cfa_offset += (int32_t)frame_size;
    if (frame_size > 0 && has_saved_frame_pointer) {
        rule.saved.offsets[rule.saved_count] = -2;
        rule.saved.registers[rule.saved_count++] = arch_x86_64.frame_pointer;
    }
    return rule;
}

struct unwind_rule go_table_rule(const struct go_table *table, const struct elf_image *image,
                                 const struct arch *arch, uint64_t address)
{
    struct bytes function = find_function(table, address - table->text);
    if (!function.next)
        return rule_none;
    struct bytes name_bytes = rest_from(table->names, u32_at(function, NAME_OFFSET));
    const char *name = bytes_string(&name_bytes);
    uint8_t flags = (uint8_t)u32_at(function, table->flags_offset);
    // These two leave their goroutine for good: it may be running on another thread by now.
    if (strcmp(name, "runtime.mcall") == 0 || strcmp(name, "runtime.morestack") == 0)
        return (struct unwind_rule){.kind = RULE_OUTERMOST};
    if (flags & BEGINS_STACK && strcmp(name, "runtime.sigtramp") != 0)
        return (struct unwind_rule){.kind = RULE_OUTERMOST};
    if (flags & (BEGINS_STACK | SETS_STACK_POINTER))
        return (struct unwind_rule){.kind = RULE_OTHER_STACK};
    if (arch != &arch_x86_64)
        return rule_none;
    struct bytes frame_sizes = rest_from(table->values, u32_at(function, FRAME_SIZES_OFFSET));
    return x86_rule(frame_size_at(frame_sizes, address - table->text - u32_at(function, 0)),
                    !is_saving_frame_pointer(image, address));
}
