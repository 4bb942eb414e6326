// A zygote, if started under that name. On a line of input it forks a child, which works for two seconds on a
// large stack that keeps changing, and only then becomes com.example, with uid 10123.
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static FUNCTION void scribble(double seconds)
{
    volatile uint64_t room[6000];
    uint64_t count = 0;
    FOR_CPU_SECONDS(seconds)
    {
        for (size_t i = 0; i < sizeof room / sizeof *room; i++)
            room[i] = count++;
    }
}

int main(int argc, char **argv)
{
    char line;
    if (argc != 2 || read(STDIN_FILENO, &line, 1) != 1)
        return 1;
    if (fork() != 0)
        return wait(NULL) < 0;
    scribble(2);
    // The argument is there to make room for the name.
    memcpy(argv[0], "com.example", sizeof "com.example");
    if (setuid(10123) < 0)
        return 1;
    scribble(0.5);
    return 0;
}
