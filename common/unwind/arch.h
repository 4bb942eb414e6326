// The architectures that can be unwound, whatever this program was built for. Registers have DWARF's numbers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_REGISTERS = 33,
    NO_REGISTER = 0xff,
};

struct arch {
    uint16_t elf_machine;
    uint8_t word_size;
    uint8_t register_count;
    uint8_t pc, sp;
    // Points at a saved {frame pointer, return address} pair in code that keeps one; else NO_REGISTER.
    uint8_t frame_pointer;
    // Holds the return address after a call: the link register, or the pc's column where a call pushes it.
    uint8_t return_address;
    // Clear pointer-authentication codes, tags and the Thumb bit.
    uint64_t code_mask, data_mask;
};

extern const struct arch arch_x86_64, arch_x86, arch_arm64, arch_arm;

static inline bool arch_is_x86(const struct arch *arch)
{
    return arch == &arch_x86_64 || arch == &arch_x86;
}

// NULL for a machine that cannot be unwound.
const struct arch *arch_for_elf_machine(unsigned machine);

// The registers that perf events must sample on a kernel of this architecture: attr.sample_regs_user.
uint64_t arch_perf_register_mask(const struct arch *kernel);

// Puts the registers of a perf sample, taken with that mask, in DWARF's order. Returns the architecture of
// the sampled code.
const struct arch *arch_read_perf_registers(const struct arch *kernel, bool is_32_bit,
                                            const uint64_t *sampled, uint64_t registers[MAX_REGISTERS]);

// If the bytes are a signal return trampoline that tables do not describe well, how far above the stack
// pointer the kernel saved the registers, in DWARF's order. Else 0.
size_t arch_signal_registers(const struct arch *arch, const uint8_t code[8]);

// Whether the bytes end the thread, as they do after the call that a new thread begins with.
bool arch_is_thread_exit(const struct arch *arch, const uint8_t code[8]);
