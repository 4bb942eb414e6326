// ticks: three threads each wake about 900 times a second, which is a phone's rate of switches, until it is
// killed.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

static void *tick(void *number)
{
    for (unsigned seed = (uintptr_t)number;;) {
        usleep(rand_r(&seed) % 2000);
        SPIN(40000)
    }
    return NULL;
}

int main(void)
{
    pthread_t thread;
    for (uintptr_t i = 1; i < 3; i++)
        if (pthread_create(&thread, NULL, tick, (void *)i) != 0)
            return 1;
    tick(NULL);
}
