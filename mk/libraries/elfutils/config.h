// What elfutils expects of its configure script and of glibc, for Windows and macOS. All that stands in for
// the C library is a macro or static, so that a program may define the same names.
#pragma once

// The system's declarations come before the macros that rename them.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "search_tree.h"

#define HAVE_ERR_H 1
#define HAVE_STDATOMIC_H 1

// The default is a long, which on Windows would drop half of a type unit's signature.
#define HASHTYPE size_t

#include <eu-config.h>

// Mach-O has no aliases, and these only keep deprecated names alive.
#undef strong_alias
#define strong_alias(name, alias)

#define dgettext(domain, text) (text)

#define bswap_16 __builtin_bswap16
#define bswap_32 __builtin_bswap32
#define bswap_64 __builtin_bswap64

// Every host is little-endian.
#define be64toh bswap_64
#define htobe64 bswap_64

#ifndef BYTE_ORDER
#define LITTLE_ENDIAN __ORDER_LITTLE_ENDIAN__
#define BIG_ENDIAN __ORDER_BIG_ENDIAN__
#define BYTE_ORDER __BYTE_ORDER__
#endif

#define tsearch elfutils_tree_add
#define tfind elfutils_tree_find
#define tdestroy elfutils_tree_free

#define memrchr elfutils_memrchr
static inline void *memrchr(const void *bytes, int wanted, size_t size)
{
    for (const unsigned char *at = (const unsigned char *)bytes + size; at != bytes;)
        if (*--at == (unsigned char)wanted)
            return (void *)at;
    return NULL;
}

// libdw calls it only to give up when memory runs out.
#define error elfutils_give_up
static inline void error(int status, int number, const char *subject, ...)
{
    fprintf(stderr, "%s: %s\n", subject, strerror(number));
    exit(status);
}

// libdw only asks it for /proc/self/fd/N, which these hosts lack.
#define realpath(path, resolved) ((char *)NULL)

#ifdef _WIN32
#include "windows_libc.h"
#endif
