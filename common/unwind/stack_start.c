#include "common/unwind/stack_start.h"

#include "common/base/memory.h"

enum {
    ANY = -1,
    MAX_CODE = 16,
    // bionic's _start passes the stack pointer on, makes one call and jumps to its result.
    BIONIC_START_SIZE = 12,
};

struct pattern {
    const struct arch *arch;
    uint8_t before; // how many of the bytes come before the address
    uint8_t size;
    int16_t code[MAX_CODE];
};

#define PATTERN(arch, before, ...)                                           \
    {                                                                        \
        &(arch), before, sizeof((int16_t[]){__VA_ARGS__}) / sizeof(int16_t), \
        {                                                                    \
            __VA_ARGS__                                                      \
        }                                                                    \
    }
#define CALL 0xe8, ANY, ANY, ANY, ANY

// At a return address.
static const struct pattern fiber_ends[] = {
    // glibc's makecontext: the link to the next context is fetched and tested.
    PATTERN(arch_x86_64, 0, 0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff),
    PATTERN(arch_x86, 0, 0x8d, 0x24, 0x9c, 0x83, 0x3c, 0x24, 0x00),
    PATTERN(arch_arm64, 0, 0xe0, 0x03, 0x13, 0xaa, ANY, ANY, ANY, 0xb5),
    PATTERN(arch_arm64, 0, ANY, ANY, 0x03, 0xd5, 0xe0, 0x03, 0x13, 0xaa, ANY, ANY, ANY, 0xb5),
    PATTERN(arch_arm, 0, 0x04, 0x00, 0xb0, 0xe1, ANY, ANY, ANY, 0x1a, ANY, ANY, ANY, 0xea),
    // Boost's make_fcontext: _exit(0), just after a jump or a return.
    PATTERN(arch_x86_64, 2, 0xff, 0xe3, 0x48, 0x31, 0xff, CALL, 0xf4),
    PATTERN(arch_x86_64, 2, 0xff, 0xe3, 0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x31, 0xff, CALL, 0xf4),
    PATTERN(arch_arm64, 4, 0xc0, 0x03, 0x5f, 0xd6, 0x00, 0x00, 0x80, 0xd2, ANY, ANY, ANY, 0x94),
    PATTERN(arch_arm64, 4, 0xc0, 0x03, 0x5f, 0xd6, 0x00, 0x00, 0x80, 0xd2, ANY, ANY, ANY, 0x97),
    PATTERN(arch_arm, 4, 0x1e, 0xff, 0x2f, 0xe1, 0x00, 0x00, 0xa0, 0xe3, ANY, ANY, ANY, 0xeb),
};

// At a file's entry point: the stack pointer becomes the first argument of a call.
static const struct pattern linker_starts[] = {
    PATTERN(arch_x86_64, 0, 0x48, 0x89, 0xe7, CALL, 0xff, 0xe0),
    PATTERN(arch_arm64, 0, 0xe0, 0x03, 0x00, 0x91, ANY, ANY, ANY, ANY, 0x00, 0x00, 0x1f, 0xd6),
    PATTERN(arch_arm, 0, 0x0d, 0x00, 0xa0, 0xe1, ANY, ANY, ANY, ANY, 0x10, 0xff, 0x2f, 0xe1),
};

static bool matches(const struct pattern *pattern, const struct elf_image *image, uint64_t address)
{
    uint8_t code[MAX_CODE];
    if (!elf_image_read(image, address - pattern->before, code, pattern->size))
        return false;
    for (size_t i = 0; i < pattern->size; i++)
        if (pattern->code[i] != ANY && pattern->code[i] != code[i])
            return false;
    return true;
}

// The ARM patterns are short enough to occur after a call in ordinary code.
static bool follows_arm_call(const struct elf_image *image, const struct arch *arch, uint64_t address)
{
    uint32_t before;
    if (arch_is_x86(arch) || !elf_image_read(image, address - sizeof before, &before, sizeof before))
        return false;
    // bl, and blr with or without a signature
    if (arch == &arch_arm64)
        return before >> 26 == 0x25 || (before & 0xfeff0000) == 0xd63f0000;
    // bl, blx to an address, and blx to a register
    return (before >> 24 & 0xf) == 0xb || before >> 25 == 0x7d || (before & 0x0ffffff0) == 0x012fff30;
}

bool is_fiber_end(const struct elf_image *image, const struct arch *arch, uint64_t return_address)
{
    for (size_t i = 0; i < COUNT_OF(fiber_ends); i++)
        if (fiber_ends[i].arch == arch && matches(&fiber_ends[i], image, return_address))
            return !follows_arm_call(image, arch, return_address);
    return false;
}

bool is_linker_start(const struct elf_image *image, const struct arch *arch, uint64_t address)
{
    uint64_t entry = elf_image_header(image)->e_entry;
    for (size_t i = 0; i < COUNT_OF(linker_starts) && address - entry < BIONIC_START_SIZE; i++)
        if (linker_starts[i].arch == arch && matches(&linker_starts[i], image, entry))
            return true;
    return false;
}
