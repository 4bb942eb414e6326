#include "daemon/platform/linux/kernel_lookup.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/io.h"

// The kernel lends its formatter only to programs under such terms. They cover the instructions below.
#define PROGRAM_LICENCE "Dual MIT/GPL"

enum {
    ANSWER_SIZE = 640
};

struct kernel_lookup {
    int format_map, answer_map, program;
    char answer[ANSWER_SIZE];
    const char *module; // in the answer, or NULL
};

// The kernel wants every byte of the union that a command does not use to be zero, which an initialiser of
// one member does not promise.
#define CALL_BPF(command, ...)                                    \
    ({                                                            \
        union bpf_attr request;                                   \
        memset(&request, 0, sizeof request);                      \
        __VA_ARGS__;                                              \
        (int)syscall(SYS_bpf, command, &request, sizeof request); \
    })

static int make_map(uint32_t value_size, uint32_t flags)
{
    return CALL_BPF(BPF_MAP_CREATE, request.map_type = BPF_MAP_TYPE_ARRAY,
                    request.key_size = sizeof(uint32_t), request.value_size = value_size,
                    request.max_entries = 1, request.map_flags = flags);
}

static bool access_map(int command, int map, const void *value)
{
    uint32_t key = 0;
    return CALL_BPF(command, request.map_fd = map, request.key = (uintptr_t)&key,
                    request.value = (uintptr_t)value) == 0;
}

// bpf_snprintf(answer, sizeof answer, format, &arguments[0], 8)
static int load_program(const struct kernel_lookup *lookup)
{
    const struct bpf_insn program[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_2, -8, 0},
        {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, lookup->answer_map},
        {0},
        {BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, ANSWER_SIZE},
        {BPF_LD | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, lookup->format_map},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -8},
        {BPF_ALU64 | BPF_MOV, BPF_REG_5, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    return CALL_BPF(BPF_PROG_LOAD, request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
                    request.insns = (uintptr_t)program, request.insn_cnt = COUNT_OF(program),
                    request.license = (uintptr_t)PROGRAM_LICENCE);
}

static bool ask(struct kernel_lookup *lookup, uint64_t address)
{
    return CALL_BPF(BPF_PROG_TEST_RUN, request.test.prog_fd = lookup->program,
                    request.test.ctx_in = (uintptr_t)&address,
                    request.test.ctx_size_in = sizeof address) == 0 &&
           access_map(BPF_MAP_LOOKUP_ELEM, lookup->answer_map, lookup->answer);
}

// It lasts as long as the process.
static struct kernel_lookup *prepared;

void kernel_lookup_prepare(void)
{
    static const char format[] = "%pS";
    struct kernel_lookup *lookup = NEW(struct kernel_lookup);
    lookup->answer_map = lookup->program = -1;
    if ((lookup->format_map = make_map(sizeof format, BPF_F_RDONLY_PROG)) >= 0 &&
        access_map(BPF_MAP_UPDATE_ELEM, lookup->format_map, format) &&
        CALL_BPF(BPF_MAP_FREEZE, request.map_fd = lookup->format_map) == 0 &&
        (lookup->answer_map = make_map(ANSWER_SIZE, 0)) >= 0 &&
        (lookup->program = load_program(lookup)) >= 0 && ask(lookup, 0)) {
        prepared = lookup;
        return;
    }
    io_close(&lookup->program);
    io_close(&lookup->answer_map);
    io_close(&lookup->format_map);
    free(lookup);
}

struct kernel_lookup *kernel_lookup_get(void)
{
    return prepared;
}

struct symbol kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address)
{
    // The answer is "name+0x12/0x40", perhaps with " [module]" after it; or, with no name, the address.
    char *offset = ask(lookup, address) ? strchr(lookup->answer, '+') : NULL;
    lookup->module = offset ? strchr(offset, '[') : NULL;
    if (!offset)
        return (struct symbol){.address = address, .name = ""};
    *offset = '\0';
    return (struct symbol){.address = address - strtoull(offset + 1, NULL, 16), .name = lookup->answer};
}

const char *kernel_lookup_module(const struct kernel_lookup *lookup)
{
    return lookup->module ? lookup->module : "";
}
