#include "daemon/recorder/code/truncation.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t page_size;

static void replace_missing_page(int number, siginfo_t *fault, void *context)
{
    (void)context;
    void *page = (void *)((uintptr_t)fault->si_addr & -page_size);
    if (fault->si_code != BUS_ADRERR || mmap(page, page_size, PROT_READ | PROT_WRITE,
                                             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void truncation_survive(void)
{
    page_size = sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO},
              NULL);
}
