// Keeps 8 MB from each way to allocate, in blocks too large to be missed, also in a thread, a fork and an
// exec. With OWN_MALLOC it has an allocator of its own.
#include <initializer_list>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static const size_t SIZE = 8000000;
static void *volatile sink;

#ifdef OWN_MALLOC
extern "C" void *__libc_malloc(size_t); // NOLINT(bugprone-reserved-identifier)
void *malloc(size_t size)
{
    return __libc_malloc(size);
}
#endif

static void *aligned_by_posix()
{
    void *block;
    return posix_memalign(&block, 64, SIZE) ? nullptr : block;
}

#define KEEP(name, expression)      \
    extern "C" FUNCTION void name() \
    {                               \
        sink = (expression);        \
    }

struct alignas(256) Wide {
    char bytes[SIZE];
};

KEEP(by_malloc, malloc(SIZE))
KEEP(by_calloc, calloc(SIZE / 8, 8))
KEEP(by_realloc, realloc(sink = malloc(SIZE / 2), SIZE))
KEEP(by_reallocarray, reallocarray(nullptr, SIZE / 8, 8))
KEEP(by_aligned_alloc, aligned_alloc(64, SIZE))
KEEP(by_memalign, memalign(64, SIZE))
KEEP(by_new, new char[SIZE])
KEEP(by_aligned_new, new Wide)
KEEP(in_thread, malloc(SIZE))
KEEP(in_fork, malloc(SIZE))
KEEP(before_exec, malloc(SIZE))
KEEP(after_exec, malloc(SIZE))
KEEP(freed_elsewhere, malloc(SIZE))
KEEP(deleted, new char[SIZE])

int main(int argc, char **argv)
{
    if (argc > 1) {
        after_exec();
        return 0;
    }
    for (auto keep : {by_malloc, by_calloc, by_realloc, by_reallocarray, by_aligned_alloc, by_memalign,
                      by_new, by_aligned_new})
        keep();
    sink = aligned_by_posix();
    deleted();
    delete[] static_cast<char *>(sink);
    freed_elsewhere();
    pthread_t thread;
    auto work = [](void *block) -> void * {
        free(block);
        in_thread();
        return nullptr;
    };
    pthread_create(&thread, nullptr, work, sink);
    pthread_join(thread, nullptr);
    // The first child frees its copy of the thread's block, which the parent still has.
    if (fork() == 0) {
        free(sink);
        in_fork();
        _exit(0);
    }
    if (fork() == 0) {
        before_exec();
        execl(argv[0], argv[0], "again", nullptr);
    }
    while (wait(nullptr) > 0)
        continue;
    return 0;
}
