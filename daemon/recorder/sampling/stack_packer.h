// Packs stacks that wait in a queue. Most of a thread's stack is as it was a sample ago, so only the blocks
// that differ are kept. It is exact, provided that all are unpacked, in the order in which they were packed.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct stack_packer;

enum {
    MAX_PACKED_STACK = 64 << 10
};

// Where a stack was. Any values will do, but the right ones pack best.
struct stack_origin {
    uint32_t tid;
    uint64_t sp;
};

struct stack_packer *stack_packer_new(void);

// Accepts NULL.
void stack_packer_free(struct stack_packer *packer);

// The results of both last until the next call of the same.
const uint8_t *stack_packer_pack(struct stack_packer *packer, struct stack_origin origin,
                                 const uint8_t *stack, size_t size, size_t *packed_size);
const uint8_t *stack_packer_unpack(struct stack_packer *packer, struct stack_origin origin,
                                   const uint8_t *packed, size_t size);
