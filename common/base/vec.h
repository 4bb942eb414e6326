// A growable array of any type. A zeroed one is empty. Growing moves the items.
//
//     VEC(int) numbers = {0};
//     VEC_PUSH(&numbers, 7);
//     VEC_EACH (number, &numbers)
//         printf("%d\n", *number);
//     VEC_FREE(&numbers);
#pragma once

#include "common/base/memory.h"

#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

// Makes room for `extra` more items.
#define VEC_RESERVE(vec, extra) \
    ((vec)->items =             \
         vec_with_room((vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof *(vec)->items))

// The item must not itself use `vec`.
#define VEC_PUSH(vec, ...) (VEC_RESERVE(vec, 1), (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))

// Adds zeroed items until there is one at `place`.
#define VEC_EXTEND_TO(vec, place)   \
    while ((vec)->count <= (place)) \
    VEC_PUSH(vec, (__typeof__(*(vec)->items)){0})

#define VEC_EACH(item, vec) \
    for (__typeof__(&*(vec)->items) item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define VEC_SORT(vec, compare) \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

// For VEC_SORT's comparison functions: -1, 0 or 1.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *vec_with_room(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = MAX(needed, *capacity * 2 + 8);
    return xreallocarray(items, *capacity, item_size);
}

// Strings that the list owns.
typedef VEC(char *) string_list;

static inline void string_list_free(string_list *list)
{
    VEC_EACH (text, list)
        free(*text);
    VEC_FREE(list);
}
