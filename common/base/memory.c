#include "common/base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

void *must_allocate(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return must_allocate(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return must_allocate(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return must_allocate(count > SIZE_MAX / size ? NULL : realloc(memory, MAX(count, 1) * size));
}

void *xmemdup(const void *memory, size_t size)
{
    // An empty array may be NULL, which memcpy must not be given.
    return memcpy(xmalloc(size), size ? memory : "", size);
}

char *xstrdup(const char *text)
{
    return must_allocate(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return must_allocate(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must_allocate(length < 0 ? NULL : text);
}
