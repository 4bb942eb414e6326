#include "common/unwind/arch.h"

#include <elf.h>
#include <string.h>

enum {
    // A signal frame has a siginfo, unless it is ARM's older kind, and then a ucontext with the registers.
    SIGINFO_SIZE = 128,
    ARM64_CONTEXT_HEAD = 184,
    ARM_CONTEXT_HEAD = 32,

    ARM_EXIT = 1,
    ARM_SIGRETURN = 119,
    ARM_RT_SIGRETURN = 173,
};

const struct arch arch_x86_64 = {
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .register_count = 17,
    .pc = 16,
    .sp = 7,
    .frame_pointer = 6,
    .return_address = 16,
    .code_mask = UINT64_MAX,
    .data_mask = UINT64_MAX,
};

const struct arch arch_x86 = {
    .elf_machine = EM_386,
    .word_size = 4,
    .register_count = 9,
    .pc = 8,
    .sp = 4,
    .frame_pointer = 5,
    .return_address = 8,
    .code_mask = UINT32_MAX,
    .data_mask = UINT32_MAX,
};

const struct arch arch_arm64 = {
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .register_count = 33,
    .pc = 32,
    .sp = 31,
    .frame_pointer = 29,
    .return_address = 30,
    .code_mask = (UINT64_C(1) << 48) - 1,
    .data_mask = (UINT64_C(1) << 56) - 1,
};

const struct arch arch_arm = {
    .elf_machine = EM_ARM,
    .word_size = 4,
    .register_count = 16,
    .pc = 15,
    .sp = 13,
    .frame_pointer = NO_REGISTER,
    .return_address = 14,
    .code_mask = UINT32_MAX - 1,
    .data_mask = UINT32_MAX,
};

const struct arch *arch_for_elf_machine(unsigned machine)
{
    return machine == EM_X86_64    ? &arch_x86_64
           : machine == EM_386     ? &arch_x86
           : machine == EM_AARCH64 ? &arch_arm64
           : machine == EM_ARM     ? &arch_arm
                                   : NULL;
}

uint64_t arch_perf_register_mask(const struct arch *kernel)
{
    // On x86-64, ax to ip and r8 to r15: flags and segments lie between them.
    return kernel == &arch_x86_64 ? 0xff01ff : (UINT64_C(1) << kernel->register_count) - 1;
}

const struct arch *arch_read_perf_registers(const struct arch *kernel, bool is_32_bit,
                                            const uint64_t *sampled, uint64_t registers[MAX_REGISTERS])
{
    if (kernel == &arch_x86_64) {
        // perf's order is ax bx cx dx si di bp sp ip r8...; DWARF's is ax dx cx bx si di bp sp r8... ip.
        static const uint8_t dwarf_number[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
        for (size_t i = 0; i < sizeof dwarf_number; i++)
            registers[dwarf_number[i]] = sampled[i];
        if (!is_32_bit)
            return kernel;
        // For 32-bit code it is ax cx dx bx sp bp si di ip.
        static const uint8_t number_32[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};
        for (size_t i = 0; i < sizeof number_32; i++)
            registers[number_32[i]] = (uint32_t)sampled[i];
        return &arch_x86;
    }
    memcpy(registers, sampled, kernel->register_count * sizeof *sampled);
    if (!is_32_bit)
        return kernel;
    registers[arch_arm.pc] = sampled[kernel->pc];
    return &arch_arm;
}

// The number of the system call that ARM, Thumb or Thumb-2 code makes at once, or 0.
static unsigned arm_system_call(const uint8_t code[8])
{
    // mov r7, #number; svc #0
    const uint8_t arm[] = {code[0], 0x70, 0xa0, 0xe3, 0x00, 0x00, 0x00, 0xef};
    const uint8_t thumb[] = {code[0], 0x27, 0x00, 0xdf};
    const uint8_t thumb2[] = {0x4f, 0xf0, code[2], 0x07, 0x00, 0xdf};
    if (memcmp(code, arm, sizeof arm) == 0 || memcmp(code, thumb, sizeof thumb) == 0)
        return code[0];
    return memcmp(code, thumb2, sizeof thumb2) == 0 ? code[2] : 0;
}

size_t arch_signal_registers(const struct arch *arch, const uint8_t code[8])
{
    // mov x8, #__NR_rt_sigreturn; svc #0
    static const uint8_t arm64[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
    if (arch == &arch_arm64 && memcmp(code, arm64, sizeof arm64) == 0)
        return SIGINFO_SIZE + ARM64_CONTEXT_HEAD;
    unsigned call = arch == &arch_arm ? arm_system_call(code) : 0;
    return call == ARM_RT_SIGRETURN ? SIGINFO_SIZE + ARM_CONTEXT_HEAD
           : call == ARM_SIGRETURN  ? ARM_CONTEXT_HEAD
                                    : 0;
}

bool arch_is_thread_exit(const struct arch *arch, const uint8_t code[8])
{
    return arch == &arch_arm && arm_system_call(code) == ARM_EXIT;
}
