#include "daemon/recorder/sampling/stack_packer.h"

#include <stdbool.h>
#include <string.h>

#include "common/base/memory.h"

enum {
    BLOCK = 256,
    MAX_BLOCKS = MAX_PACKED_STACK / BLOCK + 1,
    // Threads that share one only pack less well.
    SLOTS = 31,
};

// The last stack on each side of the queue, with each byte at its address modulo the size.
struct slot {
    uint8_t packed[MAX_PACKED_STACK], unpacked[MAX_PACKED_STACK];
};

struct stack_packer {
    struct slot *slots[SLOTS];
    // For each block, a byte that says whether it differs, and then the block if it does.
    uint8_t packed[MAX_PACKED_STACK + MAX_BLOCKS];
    uint8_t unpacked[MAX_PACKED_STACK];
};

struct stack_packer *stack_packer_new(void)
{
    return NEW(struct stack_packer);
}

void stack_packer_free(struct stack_packer *packer)
{
    if (!packer)
        return;
    for (size_t i = 0; i < SLOTS; i++)
        free(packer->slots[i]);
    free(packer);
}

static struct slot *slot_of(struct stack_packer *packer, struct stack_origin origin)
{
    struct slot **slot = &packer->slots[origin.tid % SLOTS];
    return *slot ? *slot : (*slot = NEW(struct slot));
}

static size_t block_length(uint64_t address, size_t left)
{
    return MIN(BLOCK - address % BLOCK, left);
}

const uint8_t *stack_packer_pack(struct stack_packer *packer, struct stack_origin origin,
                                 const uint8_t *stack, size_t size, size_t *packed_size)
{
    uint8_t *last = slot_of(packer, origin)->packed, *next = packer->packed;
    for (size_t offset = 0, length; offset < size; offset += length) {
        length = block_length(origin.sp + offset, size - offset);
        uint8_t *known = last + (origin.sp + offset) % MAX_PACKED_STACK;
        bool differs = memcmp(known, stack + offset, length) != 0;
        *next++ = differs;
        if (differs)
            next = mempcpy(next, memcpy(known, stack + offset, length), length);
    }
    *packed_size = next - packer->packed;
    return packer->packed;
}

const uint8_t *stack_packer_unpack(struct stack_packer *packer, struct stack_origin origin,
                                   const uint8_t *packed, size_t size)
{
    uint8_t *last = slot_of(packer, origin)->unpacked;
    for (size_t offset = 0, length; offset < size; offset += length) {
        length = block_length(origin.sp + offset, size - offset);
        uint8_t *known = last + (origin.sp + offset) % MAX_PACKED_STACK;
        if (*packed++) {
            memcpy(known, packed, length);
            packed += length;
        }
        memcpy(packer->unpacked + offset, known, length);
    }
    return packer->unpacked;
}
