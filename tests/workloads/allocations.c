// allocations SECONDS [LEAK]: threads that churn, fill a cache, and leak that many bytes at a time. It prints
// what each function allocated and retained. Without SECONDS: a loop of malloc and free, and the ns that a
// turn takes.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

enum {
    CHURNERS = 2,
    CACHE_ENTRIES = 3000,
    CACHE_ENTRY_SIZE = 8000,
    TURNS = 20000000,
};

static double started, seconds;
static size_t leak_size = 6000;
static void *volatile sink;

struct count {
    unsigned long long allocated, retained;
};

// How many of `all` steps are due by now, or -1 once the time is up.
static long due(long all)
{
    usleep(1000);
    double share = (seconds_on(CLOCK_MONOTONIC) - started) / seconds;
    return share < 1 ? (long)(share * (double)all) : -1;
}

static FUNCTION void *churn(void *context)
{
    struct count *count = context;
    while (due(1) >= 0)
        for (size_t size = 16; size < 2000; size += 8) {
            void *block = malloc(size);
            sink = block;
            free(block);
            count->allocated += size;
        }
    return NULL;
}

// It is full after a third of the time, and then replaces its entries.
static FUNCTION void *cache(void *context)
{
    static void *entries[CACHE_ENTRIES];
    struct count *count = context;
    for (long step = 0, until; (until = due(3L * CACHE_ENTRIES)) >= 0;)
        for (; step < until; step++) {
            count->retained += entries[step % CACHE_ENTRIES] ? 0 : CACHE_ENTRY_SIZE;
            free(entries[step % CACHE_ENTRIES]);
            sink = entries[step % CACHE_ENTRIES] = calloc(1, CACHE_ENTRY_SIZE);
            count->allocated += CACHE_ENTRY_SIZE;
        }
    return NULL;
}

static FUNCTION void *leak(void *context)
{
    struct count *count = context;
    for (long step = 0, until; leak_size && (until = due(2000)) >= 0;)
        for (; step < until; step++) {
            sink = malloc(leak_size); // NOLINT(clang-analyzer-unix.Malloc)
            count->retained = count->allocated += leak_size;
        }
    return NULL;
}

static int time_loop(void)
{
    double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (size_t turn = 0; turn < TURNS; turn++) {
        void *block = malloc(16 + turn % 512);
        sink = block;
        free(block);
    }
    printf("%.2f\n", (seconds_on(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9 / TURNS);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return time_loop();
    seconds = strtod(argv[1], NULL);
    leak_size = argc > 2 ? strtoul(argv[2], NULL, 10) : leak_size;
    started = seconds_on(CLOCK_MONOTONIC);
    struct count counts[CHURNERS + 2] = {{0}};
    pthread_t threads[CHURNERS + 2];
    for (int i = 0; i < CHURNERS + 2; i++)
        pthread_create(&threads[i], NULL, i == 0 ? leak : i == 1 ? cache : churn, &counts[i]);
    for (int i = 0; i < CHURNERS + 2; i++)
        pthread_join(threads[i], NULL);
    printf("leak %llu %llu\ncache %llu %llu\nchurn %llu 0\n", counts[0].allocated, counts[0].retained,
           counts[1].allocated, counts[1].retained, counts[2].allocated + counts[3].allocated);
    return 0;
}
