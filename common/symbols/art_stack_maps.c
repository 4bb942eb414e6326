// Before a method's code are two words: the distance back to its CodeInfo, and its size. A CodeInfo is a
// stream of bits, with a few numbers and then tables. Each table says how many rows it has and how wide each
// column is.
#include "common/symbols/art_stack_maps.h"

#include <elf.h>

enum {
    BLOCK_SIZE = 512,
    MAX_ROWS = 1 << 14,
    MAX_COLUMNS = 8,
    MAX_SMALL_NUMBER = 11, // a larger one is a count of the bytes that follow, plus this
};

#define NO_VALUE UINT32_MAX
#define SHOULD_DEOPTIMIZE (UINT32_C(1) << 31) // a flag in the size

enum table_id {
    STOPS,
    REGISTER_MASKS,
    STACK_MASKS,
    CALLS,
    TABLE_COUNT
};
enum stop_column {
    STOP_PC = 1,
    STOP_CALL = 5
};
enum call_column {
    CALL_IS_LAST = 0,
    CALL_METHOD_HIGH = 3,
    CALL_METHOD_LOW = 4
};

struct code_header {
    uint32_t distance, size;
};

struct bits {
    const struct memory_reader *memory;
    bool is_android_11, has_failed;
    uint64_t start, position; // an address, and the bits from there
    uint64_t block_address;
    uint8_t block[BLOCK_SIZE];
};

struct table {
    uint64_t position;
    uint32_t rows, offsets[MAX_COLUMNS + 1]; // of the columns, and of the row's end
    unsigned columns;
};

static uint32_t take(struct bits *bits, uint32_t count)
{
    uint32_t value = 0;
    bits->has_failed |= count > 32;
    for (uint32_t i = 0; i < count && !bits->has_failed; i++, bits->position++) {
        uint64_t address = bits->start + bits->position / 8, block = address - address % BLOCK_SIZE;
        if (block != bits->block_address)
            bits->has_failed = !memory_read(bits->memory, block, bits->block, BLOCK_SIZE);
        bits->block_address = block;
        value |= (uint32_t)(bits->block[address - block] >> bits->position % 8 & 1) << i;
    }
    return value;
}

// Each starts with four bits. Android 11 has those of a group first, and then the rest of each.
static void take_numbers(struct bits *bits, uint32_t *numbers, unsigned count)
{
    for (unsigned i = 0; bits->is_android_11 && i < count; i++)
        numbers[i] = take(bits, 4);
    for (unsigned i = 0; i < count; i++) {
        uint32_t head = bits->is_android_11 ? numbers[i] : take(bits, 4);
        numbers[i] = head > MAX_SMALL_NUMBER ? take(bits, 8 * (head - MAX_SMALL_NUMBER)) : head;
    }
}

static struct table take_table(struct bits *bits, unsigned columns)
{
    uint32_t shape[1 + MAX_COLUMNS] = {0};
    take_numbers(bits, shape, bits->is_android_11 ? 1 + columns : 1);
    if (!bits->is_android_11 && shape[0])
        take_numbers(bits, shape + 1, columns);
    struct table table = {.position = bits->position, .rows = shape[0], .columns = columns};
    for (unsigned i = 0; i < columns; i++)
        table.offsets[i + 1] = table.offsets[i] + (uint16_t)shape[1 + i];
    bits->has_failed |= table.rows > MAX_ROWS;
    bits->position += (uint64_t)table.rows * table.offsets[columns];
    return table;
}

// A table may be shared with another method, but only in a file that was compiled ahead of time.
static void take_tables(struct bits *bits, struct table *tables)
{
    static const unsigned columns[TABLE_COUNT] = {8, 2, 1, 6};
    uint32_t header[6] = {0};
    take_numbers(bits, header, bits->is_android_11 ? 6 : 4);
    uint32_t present = bits->is_android_11 ? header[5] : UINT8_MAX;
    for (int id = 0; id < TABLE_COUNT; id++) {
        bool is_shared = bits->is_android_11 ? present > UINT8_MAX : take(bits, 1);
        bits->has_failed |= is_shared;
        tables[id] = present >> id & 1 ? take_table(bits, columns[id]) : (struct table){0};
    }
}

static uint32_t cell(struct bits *bits, const struct table *table, uint32_t row, unsigned column)
{
    bits->position =
        table->position + (uint64_t)row * table->offsets[table->columns] + table->offsets[column];
    return take(bits, table->offsets[column + 1] - table->offsets[column]) + NO_VALUE;
}

static void read_calls(struct bits *bits, const struct table *table, struct art_stack_maps *maps)
{
    for (uint32_t row = 0; row < table->rows && !bits->has_failed; row++) {
        uint64_t high = cell(bits, table, row, CALL_METHOD_HIGH),
                 low = cell(bits, table, row, CALL_METHOD_LOW);
        bool is_last = cell(bits, table, row, CALL_IS_LAST) == NO_VALUE;
        bits->has_failed |= low == NO_VALUE || (row == table->rows - 1 && !is_last);
        VEC_PUSH(&maps->calls, (struct art_inlined_call){memory_untagged(high << 32 | low), is_last});
    }
}

// A stop is known by the end of its instruction, which is counted in the machine's smallest instructions.
static void read_stops(struct bits *bits, const struct table *table, uint32_t unit, uint32_t size,
                       struct art_stack_maps *maps)
{
    for (uint32_t row = 0; row < table->rows && !bits->has_failed; row++) {
        uint32_t call = cell(bits, table, row, STOP_CALL);
        if (call == NO_VALUE)
            continue;
        uint64_t end = (uint64_t)cell(bits, table, row, STOP_PC) * unit;
        bits->has_failed |= call >= maps->calls.count || end == 0 || end > size;
        VEC_PUSH(&maps->stops, (struct art_stop){end - unit, end, call});
    }
}

static int compare_stops(const void *left, const void *right)
{
    const struct art_stop *a = left, *b = right;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

static bool read_header(const struct memory_reader *memory, uint64_t code, struct code_header *header)
{
    if (!memory_read(memory, code - sizeof *header, header, sizeof *header))
        return false;
    header->size &= ~SHOULD_DEOPTIMIZE;
    return true;
}

bool art_code_is_replaced(const struct memory_reader *memory, uint64_t code, uint32_t size)
{
    struct code_header header;
    return read_header(memory, code, &header) && header.size != size;
}

struct art_stack_maps art_stack_maps_read(const struct art_descriptor *process, unsigned version,
                                          uint64_t code, uint32_t size)
{
    struct art_stack_maps maps = {0};
    struct code_header header;
    if (!read_header(process->memory, code, &header) || !header.distance || header.size != size)
        return maps;

    struct bits bits = {.memory = process->memory,
                        .is_android_11 = version > 1,
                        .start = code - header.distance,
                        .block_address = UINT64_MAX};
    struct table tables[TABLE_COUNT];
    take_tables(&bits, tables);
    read_calls(&bits, &tables[CALLS], &maps);
    unsigned machine = process->elf_machine;
    if (maps.calls.count)
        read_stops(&bits, &tables[STOPS], machine == EM_AARCH64 ? 4 : machine == EM_ARM ? 2 : 1, size, &maps);
    if (bits.has_failed)
        art_stack_maps_free(&maps);
    VEC_SORT(&maps.stops, compare_stops);
    return maps;
}

const struct art_stop *art_stack_maps_find(const struct art_stack_maps *maps, uint32_t offset)
{
    struct art_stop key = {.start = offset, .end = offset + 1};
    return maps->stops.count ? bsearch(&key, maps->stops.items, maps->stops.count, sizeof key, compare_stops)
                             : NULL;
}

void art_stack_maps_free(struct art_stack_maps *maps)
{
    VEC_FREE(&maps->stops);
    VEC_FREE(&maps->calls);
}
