// The malloc family, in front of the allocator that the program would have had. C++'s `new` calls it.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "preload/sampling.h"

#define EXPORTED __attribute__((visibility("default")))
#define RARE(condition) __builtin_expect(!!(condition), 0)

#define FUNCTIONS(ROW) \
    ROW(free)          \
    ROW(calloc) ROW(realloc) ROW(posix_memalign) ROW(aligned_alloc) ROW(memalign) ROW(valloc) ROW(malloc)

#define POINTER(name) __typeof__(name) *name;
static struct {
    FUNCTIONS(POINTER)
} next;

// Before glibc 2.34 dlsym itself calls calloc, and does without the memory if that fails.
static __attribute__((cold, noinline)) bool find_next(void)
{
    static __thread volatile bool is_looking;
    if (is_looking)
        return false;
    is_looking = true;
#define FIND(name) __atomic_store_n(&next.name, dlsym(RTLD_NEXT, #name), __ATOMIC_RELEASE);
    FUNCTIONS(FIND)
    is_looking = false;
    return true;
}

#define IS_KNOWN(name) (!RARE(!__atomic_load_n(&next.name, __ATOMIC_ACQUIRE)) || find_next())

// A wrapper, such as `new`, has one return address for all its callers, so the depth of the stack counts too.
static inline __attribute__((always_inline)) void *count(void *block, size_t size)
{
    if (block && RARE((bytes_left -= (int64_t)size) < 0))
        sampling_take_candidate(
            block, size, (uintptr_t)__builtin_return_address(0) * 31 + (uintptr_t)__builtin_dwarf_cfa());
    return block;
}

// Before the block is let go, since another thread may get its address at once.
static inline __attribute__((always_inline)) void uncount(void *block)
{
    if (RARE(__atomic_load_n(&bucket_counts[bucket_of(block)], __ATOMIC_RELAXED)))
        sampling_forget(block);
}

EXPORTED void *malloc(size_t size)
{
    return IS_KNOWN(malloc) ? count(next.malloc(size), size) : NULL;
}

EXPORTED void *calloc(size_t items, size_t size)
{
    return IS_KNOWN(calloc) ? count(next.calloc(items, size), items * size) : NULL;
}

EXPORTED void *realloc(void *block, size_t size)
{
    uncount(block);
    return IS_KNOWN(realloc) ? count(next.realloc(block, size), size) : NULL;
}

EXPORTED void free(void *block)
{
    uncount(block);
    if (IS_KNOWN(free))
        next.free(block);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    int cause = IS_KNOWN(posix_memalign) ? next.posix_memalign(block, alignment, size) : ENOMEM;
    if (!cause)
        count(*block, size);
    return cause;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return IS_KNOWN(aligned_alloc) ? count(next.aligned_alloc(alignment, size), size) : NULL;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return IS_KNOWN(memalign) ? count(next.memalign(alignment, size), size) : NULL;
}

EXPORTED void *valloc(size_t size)
{
    return IS_KNOWN(valloc) ? count(next.valloc(size), size) : NULL;
}

// jemalloc's and tcmalloc's `new` does not call malloc.
static bool allocator_has_new(void)
{
    void *operator_new = dlsym(RTLD_DEFAULT, "_Znwm");
    dlerror();
    Dl_info of_new, of_malloc;
    return operator_new && dladdr(operator_new, &of_new) && dladdr(next.malloc, &of_malloc) &&
           of_new.dli_fbase == of_malloc.dli_fbase;
}

// A program's own definition comes before any library's. So does its stub, if it is not position-independent
// and takes the function's address, so only a call can tell.
static __attribute__((constructor)) void begin(void)
{
    int saved = errno;
    void *(*allocate)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    void (*release)(void *) = dlsym(RTLD_DEFAULT, "free");
    int64_t left = bytes_left;
    bytes_left = INT64_MAX;
    release(allocate(1));
    bool is_called = bytes_left != INT64_MAX;
    sampling_begin(is_called && !allocator_has_new());
    // Only now, since what a failed dlsym allocates is not the program's.
    bytes_left = left;
    errno = saved;
}
