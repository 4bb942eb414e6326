// bpf_print COUNT: runs a BPF program that many times, which writes a line to the top-level trace buffer.
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const struct bpf_insn program[] = {
        // The format "hi" is on the stack.
        {.code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8, .imm = 'h' | 'i' << 8},
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = 3},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_trace_printk},
        {.code = BPF_JMP | BPF_EXIT},
    };
    static union bpf_attr load, run;
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insns = (uintptr_t)program;
    load.insn_cnt = sizeof program / sizeof *program;
    load.license = (uintptr_t) "Dual BSD/GPL";
    long fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    if (fd < 0)
        err(77, "cannot load the program");

    char packet[64] = "";
    run.test.prog_fd = fd;
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof packet;
    run.test.repeat = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) < 0)
        err(1, "cannot run the program");
    return 0;
}
