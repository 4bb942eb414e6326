// nameless run|load FOLDER|memfd FILE ARG: copies FILE to a file that has no name. Then it runs that program
// with ARG, or loads that library and calls its function ARG for a while.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "work.h"

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    int copy =
        strcmp(argv[2], "memfd") == 0 ? memfd_create("copy", 0) : open(argv[2], O_TMPFILE | O_RDWR, 0700);
    if (sendfile(copy, open(argv[3], O_RDONLY), NULL, 1 << 30) <= 0)
        return 1;
    // A file that is open for writing cannot be run.
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    dup2(open(path, O_RDONLY), copy);
    if (strcmp(argv[1], "run") == 0)
        return execl(path, "copy", argv[4], NULL);
    void (*function)(void) = dlsym(dlopen(path, RTLD_NOW), argv[4]);
    FOR_CPU_SECONDS(0.2)
    {
        function();
    }
    return 0;
}
