// A library with many kinds of frame in little code, as a seed for the ELF fuzzer. It is never run.
void outside(void *);

static inline void inlined(char *bytes)
{
    outside(bytes + 1);
}

int leaf(int number)
{
    return number * 3;
}

void large_frame(void)
{
    char bytes[5000];
    inlined(bytes);
}

double saves_registers(int size, double number)
{
    __attribute__((aligned(64))) char aligned[64];
    outside(aligned);
    outside(__builtin_alloca(size));
    return number + size;
}

#ifdef __x86_64__
// The frame and a register by expressions, and then the rule with which ART's interpreter gives its dex pc.
__asm__(".text\n"
        "by_expressions: .cfi_startproc\n"
        ".cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22\n"
        ".cfi_escape 0x10, 6, 3, 0x77, 16, 0x06\n"
        ".skip 8\n"
        ".cfi_escape 0x0f, 5, 0x76, 0x78, 0x06, 0x23, 16\n"
        ".cfi_escape 0x16, 0, 9, 0x0c, 0x44, 0x45, 0x58, 0x31, 0x13, 0x92, 12, 0\n"
        ".skip 8\n"
        ".cfi_endproc");
#elif defined __aarch64__
// The return from a signal handler.
__asm__(".text\n mov x8, #139\n svc #0");
#else
__asm__(".text\n mov r7, #119\n svc #0");
#endif
