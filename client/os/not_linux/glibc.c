#include "client/os/not_linux/glibc.h"

#include "common/base/memory.h"

typedef int comparison(const void *, const void *);

static void merge(const char *from, size_t middle, size_t end, size_t size, char *to, comparison *compare)
{
    size_t left = 0, right = middle;
    for (; left < middle && right < end; to += size) {
        size_t *next = compare(from + left, from + right) <= 0 ? &left : &right;
        memcpy(to, from + *next, size);
        *next += size;
    }
    memcpy(to, from + left, middle - left);
    memcpy(to + middle - left, from + right, end - right);
}

void stable_sort(void *items, size_t count, size_t size, comparison *compare)
{
    size_t total = count * size;
    char *spare = xmalloc(total), *from = items, *to = spare;
    for (size_t run = size; run < total; run *= 2) {
        for (size_t at = 0; at < total; at += 2 * run)
            merge(from + at, MIN(run, total - at), MIN(2 * run, total - at), size, to + at, compare);
        char *merged = to;
        to = from;
        from = merged;
    }
    if (from == spare)
        memcpy(items, spare, total);
    free(spare);
}

void *find_last_byte(const void *bytes, int byte, size_t size)
{
    for (const unsigned char *all = bytes; size--;)
        if (all[size] == (unsigned char)byte)
            return (void *)(all + size);
    return NULL;
}

char *find_byte_or_end(const char *text, int byte)
{
    return (char *)text + strcspn(text, (char[]){(char)byte, '\0'});
}
