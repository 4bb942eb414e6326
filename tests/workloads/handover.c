// handover ROUNDS: one thread computes for about 20 microseconds, and then waits for another's answer. It
// prints its CPU seconds.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

static int questions[2], answers[2];

static FUNCTION void compute(void)
{
    SPIN(20000)
}

static void *echo(void *unused)
{
    for (char byte; read(questions[0], &byte, 1) == 1 && write(answers[1], &byte, 1) == 1;)
        ;
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 2 || pipe(questions) || pipe(answers) || pthread_create(&thread, NULL, echo, NULL))
        return 1;
    char byte = 0;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        compute();
        if (write(questions[1], &byte, 1) != 1 || read(answers[0], &byte, 1) != 1)
            return 1;
    }
    printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
