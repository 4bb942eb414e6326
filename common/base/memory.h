// Allocation that does not return failure. Running out of memory ends the process, which is a crash like any
// other: the catalogue and the recordings are built to survive it.
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> // MIN and MAX

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// A zeroed object.
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
// One with these initialisers.
#define NEW_WITH(type, ...) ((type *)xmemdup(&(type){__VA_ARGS__}, sizeof(type)))

__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) void *xmemdup(const void *memory, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t length);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *xasprintf(const char *format, ...);

// For another library's allocator: returns `memory` unless it is NULL.
__attribute__((returns_nonnull)) void *must_allocate(void *memory);
