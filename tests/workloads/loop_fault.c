// A library for LD_PRELOAD that fails one allocation in the tracer: the FAULT-th of those that libevent
// makes to watch a descriptor or a timer.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <execinfo.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");

static long until_fault;

static __attribute__((constructor)) void read_fault(int argc, char **argv)
{
    // The first backtrace allocates.
    void *frame;
    backtrace(&frame, 1);
    const char *fault = getenv("FAULT");
    if (fault && argc > 1 && strcmp(argv[1], "--tracer") == 0)
        until_fault = strtol(fault, NULL, 10);
}

static bool fails(void)
{
    if (!until_fault)
        return false;
    void *frames[32];
    for (int i = backtrace(frames, sizeof frames / sizeof *frames); i-- > 0;) {
        Dl_info code;
        if (dladdr(frames[i], &code) && code.dli_sname && strcmp(code.dli_sname, "event_add") == 0)
            return --until_fault == 0;
    }
    return false;
}

void *malloc(size_t size)
{
    return fails() ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : real_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return fails() ? NULL : real_realloc(memory, size);
}
