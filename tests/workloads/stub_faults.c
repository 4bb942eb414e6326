// Faults in a call stub again and again. A stub is one jump, on which a timer may never land.
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// lld puts the stubs last in the code.
extern char etext[];

__attribute__((noinline)) static int call_through_stub(void)
{
    uintptr_t page = getpagesize();
    char *last_pages = etext - (uintptr_t)etext % page - page;
    for (int i = 0; i < 200; i++)
        if (madvise(last_pages, 2 * page, MADV_DONTNEED) != 0 || getppid() < 0)
            return 1;
    return 0;
}

int main(void)
{
    return call_through_stub() ? 2 : 0;
}

// Keeps the functions above off the pages that are dropped.
__asm__(".section .text.zz, \"ax\"; .space 131072; .previous");
