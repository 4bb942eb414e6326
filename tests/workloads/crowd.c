// crowd THREADS: each thread computes for a moment, five times a second, until the process is killed.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

enum {
    SLEEP_US = 200000
};

static FUNCTION void take_turn(int depth)
{
    if (depth > 0)
        take_turn(depth - 1);
    else
        SPIN(150000)
    KEEP_FRAME();
}

static void *live(void *number)
{
    unsigned seed = (uintptr_t)number;
    for (;;) {
        usleep(rand_r(&seed) % (2 * SLEEP_US));
        take_turn((int)((uintptr_t)number % 32));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (uintptr_t i = 1; argc == 2 && i < strtoul(argv[1], NULL, 10); i++)
        if (pthread_create(&thread, NULL, live, (void *)i) != 0)
            return 1;
    live(NULL);
}
