// Takes the place of libebl, which would bring every architecture's backend and disassembler. libdw asks it
// only for the unwind rules that an ABI implies.
#include <elfutils/libdw.h>

struct ebl;
typedef int abi_rules(struct ebl *backend, Dwarf_CIE *rules);

struct ebl {
    GElf_Half machine;
    abi_rules *rules;
};

abi_rules aarch64_abi_cfi, arm_abi_cfi, i386_abi_cfi, x86_64_abi_cfi;

// Never NULL, with which libdw would go on without an ABI's rules.
struct ebl *ebl_openbackend(Elf *elf)
{
    static struct ebl backends[] = {
        {EM_AARCH64, aarch64_abi_cfi}, {EM_ARM, arm_abi_cfi}, {EM_386, i386_abi_cfi},
        {EM_X86_64, x86_64_abi_cfi},   {EM_NONE, NULL},
    };
    GElf_Ehdr header;
    GElf_Half machine = gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
    struct ebl *backend = backends;
    while (backend->rules && backend->machine != machine)
        backend++;
    return backend;
}

int ebl_abi_cfi(struct ebl *backend, Dwarf_CIE *rules)
{
    return backend->rules ? backend->rules(backend, rules) : -1;
}

void ebl_closebackend(struct ebl *backend)
{
    (void)backend;
}
