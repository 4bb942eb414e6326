// The tutorial's janky program. It draws 120 frames, and marks each as Android's Choreographer does.
// Every tenth frame needs a photo, and decodes it on the main thread. -DFIXED leaves that to a worker.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline))

static inline __attribute__((always_inline)) void compute(long microseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
}

FUNCTION void draw_rows(void)
{
    compute(4000);
}

FUNCTION void *decode_photo(void *unused)
{
    compute(30000);
    return unused;
}

FUNCTION void bind_row(void)
{
#ifdef FIXED
    pthread_t worker;
    pthread_create(&worker, NULL, decode_photo, NULL);
    pthread_detach(worker);
#else
    decode_photo(NULL);
#endif
}

int main(void)
{
    int marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    for (int frame = 0; frame < 120; frame++) {
        dprintf(marker, "B|%d|Choreographer#doFrame", getpid());
        if (frame % 10 == 5)
            bind_row();
        draw_rows();
        dprintf(marker, "E|%d", getpid());
        usleep(12000);
    }
}
