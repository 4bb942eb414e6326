// Forks as many children as its argument says, one after another. Each keeps 4,000 bytes.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        if (fork() == 0) {
            sink = malloc(4000);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
