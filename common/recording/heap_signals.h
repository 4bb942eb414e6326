// How the library that is preloaded into a command tells the recorder of an allocation. It writes to an
// address that a perf event watches, with its news in three registers. The kernel takes the stack as for any
// sample, so the program never waits for perfd, and without perfd the write is only a write.
#pragma once

#include <stdint.h>

#define HEAP_LIBRARY "libperfd-heap.so"

// Below where any linker puts a program.
#define HEAP_SIGNAL_PAGE 0x1f0000
// In the upper half of the third register, since another program may use that page.
#define HEAP_SIGNAL_MAGIC UINT64_C(0x70666468)

// The page's words. Only the first is sampled with a stack.
enum heap_word {
    HEAP_WORD_ALLOCATED, // the address; the size; how many times the chance of a sample was halved
    HEAP_WORD_OTHER,     // an address, or 0; 0; a heap_news
    HEAP_WORD_COUNT,
};

enum heap_news {
    HEAP_FREED,
    HEAP_WATCHING,      // the program has begun, and calls the library's malloc
    HEAP_OWN_ALLOCATOR, // it has begun, and does not
    HEAP_TABLE_FULL,    // a sample was left out, since its free could not have been seen
};

enum {
    // Each byte has one chance in this many of making its allocation a candidate for a sample.
    HEAP_MEAN_DISTANCE = 8 << 10,
    HEAP_MOST_HALVINGS = 24,
};
