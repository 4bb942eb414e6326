// churn FAULTS: chains of threads, each creating the next, until a line comes on standard input. Then each
// thread that is left takes exactly FAULTS page faults in touch_pages, and prints its id.
//
// A thread inherits whatever events its creator had, so one that was missed, or attached twice, shows in all
// that follow it.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

enum {
    CHAINS = 4,
    LIFE_US = 10000
};

static atomic_bool finishing;
static atomic_int living;
static long faults;

static FUNCTION void touch_pages(volatile char *pages, long count, long page_size)
{
    for (long i = 0; i < count; i++)
        pages[i * page_size] = 1;
}

static void *live(void *unused);

static void spawn(void)
{
    pthread_t thread;
    living++;
    if (pthread_create(&thread, NULL, live, NULL) != 0)
        abort();
    pthread_detach(thread);
}

static void *live(void *unused)
{
    usleep(100);
    if (!finishing) {
        spawn();
        usleep(LIFE_US);
    }
    if (finishing) {
        long page_size = sysconf(_SC_PAGESIZE);
        char *pages =
            mmap(NULL, faults * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, faults * page_size, MADV_NOHUGEPAGE);
        touch_pages(pages, faults, page_size);
        printf("%d\n", gettid());
    }
    living--;
    return unused;
}

int main(int argc, char **argv)
{
    faults = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    // So that fetching its code faults in no thread.
    touch_pages(NULL, 0, 0);
    for (int i = 0; i < CHAINS; i++)
        spawn();
    puts("ready");
    fflush(stdout);
    getchar();
    finishing = true;
    while (living > 0)
        usleep(1000);
    return 0;
}
