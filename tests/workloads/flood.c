// flood ROUNDS [churn | hog]: two threads hand a byte back and forth, from two places in turn, of which one
// waits for work and the other for none. Meanwhile a third thread naps a few times. With `churn`, it is the
// last of hundreds that come and go. With `hog`, it takes their CPU now and then instead.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

static int there[2], back[2];

static FUNCTION void exchange(char work)
{
    if (write(there[1], &work, 1) != 1 || read(back[0], &work, 1) != 1)
        exit(1);
    KEEP_FRAME();
}

static FUNCTION void ask_much(void)
{
    exchange(1);
    KEEP_FRAME();
}

static FUNCTION void ask_little(void)
{
    exchange(0);
    KEEP_FRAME();
}

static FUNCTION void rest_long(void)
{
    usleep(400000);
    KEEP_FRAME();
}

static void *answer(void *unused)
{
    for (char work; read(there[0], &work, 1) == 1;) {
        SPIN(work * 50000)
        if (write(back[1], &work, 1) != 1)
            break;
    }
    return unused;
}

static FUNCTION void *nap_often(void *unused)
{
    for (;;)
        usleep(2000);
    return unused;
}

static void *nap_once(void *unused)
{
    usleep(100);
    return unused;
}

static void *churn(void *unused)
{
    pthread_t thread;
    usleep(200000);
    for (int i = 0; i <= 400; i++)
        if (pthread_create(&thread, NULL, i < 400 ? nap_once : nap_often, NULL) || pthread_join(thread, NULL))
            exit(1);
    return unused;
}

static void *hog(void *unused)
{
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    for (;;) {
        usleep(150000);
        FOR_CPU_SECONDS(0.03);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    const char *mode = argc > 2 ? argv[2] : "";
    void *(*third)(void *) = strcmp(mode, "hog") == 0 ? hog : strcmp(mode, "churn") == 0 ? churn : nap_often;
    if (argc < 2 || pipe(there) || pipe(back) || pthread_create(&thread, NULL, third, NULL) ||
        pthread_create(&thread, NULL, answer, NULL))
        return 1;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        ask_much();
        ask_little();
    }
    rest_long();
    return 0;
}
