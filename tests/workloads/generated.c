// generated STEP...: writes a loop into one page, describes it in its perf map and runs it, as a runtime
// does. Build with frame pointers. The steps:
//   memory=memfd|PATH  the page is a file's, not anonymous
//   add=NAME           appends a line for the page; write=NAME starts the map afresh, and swap=NAME renames a
//                      new file over it
//   run=SECONDS        of CPU time
//   fork               the child takes the next steps, and the parent those after its "exit"
//   pause              prints "ready", and waits for a line
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

enum {
    PAGE = 4096
};

__attribute__((section("template"))) static FUNCTION void loop(void (*callee)(void))
{
    callee();
    SPIN(1000000)
    KEEP_FRAME();
}
extern const char __start_template[], __stop_template[];

static FUNCTION void nothing(void)
{
    KEEP_FRAME();
}

static char *make_page(const char *memory)
{
    int fd = !memory                        ? -1
             : strcmp(memory, "memfd") == 0 ? memfd_create("code", 0)
                                            : open(memory, O_RDWR | O_CREAT, 0600);
    if (memory && ftruncate(fd, PAGE) < 0)
        abort();
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      memory ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
    memcpy(page, __start_template, __stop_template - __start_template);
    __builtin___clear_cache(page, page + PAGE);
    return page;
}

static void describe(const char *page, const char *name, const char *mode, const char *suffix)
{
    char path[64], written[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    snprintf(written, sizeof written, "/tmp/perf-%d.map%s", getpid(), suffix);
    FILE *map = fopen(written, mode);
    fprintf(map, "%lx %x %s\n", (unsigned long)page, PAGE, name);
    fclose(map);
    rename(written, path);
}

static FUNCTION void run(const char *page, double seconds)
{
    FOR_CPU_SECONDS(seconds)
    {
        ((void (*)(void (*)(void)))(page + ((const char *)loop - __start_template)))(nothing);
    }
}

// Returns the step at which the parent goes on.
static char **await_child(char **step)
{
    wait(NULL);
    for (int depth = 1; depth > 0 && step[1];) {
        step++;
        depth += (strcmp(*step, "fork") == 0) - (strcmp(*step, "exit") == 0);
    }
    return step;
}

static const char *value_of(const char *step, const char *key)
{
    return strncmp(step, key, strlen(key)) == 0 ? step + strlen(key) : NULL;
}

int main(int argc, char **argv)
{
    char *page = make_page(argc > 1 ? value_of(argv[1], "memory=") : NULL);
    for (char **step = argv + 1; *step && strcmp(*step, "exit") != 0; step++) {
        const char *value;
        if ((value = value_of(*step, "add=")))
            describe(page, value, "a", "");
        else if ((value = value_of(*step, "write=")))
            describe(page, value, "w", "");
        else if ((value = value_of(*step, "swap=")))
            describe(page, value, "w", ".new");
        else if ((value = value_of(*step, "run=")))
            run(page, strtod(value, NULL));
        else if (strcmp(*step, "fork") == 0 && fork() != 0)
            step = await_child(step);
        else if (strcmp(*step, "pause") == 0 && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
            return 1;
    }
    return 0;
}
