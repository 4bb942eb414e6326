#include "tests/fuzz/harness.h"

#include <fcntl.h>
#include <sanitizer/allocator_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/io.h"

#define SEPARATOR "\n%%\n"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    // libFuzzer and the sanitizers still write to descriptor 2.
    stderr = must_allocate(fopen("/dev/null", "we"));
    dup2(fileno(stderr), STDOUT_FILENO);
    return 0;
}

// Coverage varies with the clock, with addresses and with threads, so a run that follows it never repeats.
// This shows libFuzzer something new in each of the first inputs, its seeds, and nothing in any other.
static void hide_coverage(size_t seeds)
{
    extern uint8_t __start___sancov_cntrs[], __stop___sancov_cntrs[];
    extern __thread uintptr_t __sancov_lowest_stack;
    static size_t inputs;
    bool is_seed = inputs <= seeds;
    size_t place = inputs++;
    memset(__start___sancov_cntrs, 0, __stop___sancov_cntrs - __start___sancov_cntrs);
    __start___sancov_cntrs[place * is_seed] = is_seed;
    __sancov_lowest_stack = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct bytes){data, size});
    const char *seeds = getenv("FUZZ_UNGUIDED_SEEDS");
    if (seeds)
        hide_coverage(strtoul(seeds, NULL, 10));
    return 0;
}

void broken(const char *condition, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

struct bytes next_piece(struct bytes *input)
{
    const uint8_t *end = memmem(input->next, input->left, SEPARATOR, strlen(SEPARATOR));
    struct bytes piece = bytes_take(input, end ? (size_t)(end - input->next) : input->left);
    bytes_take(input, end ? strlen(SEPARATOR) : 0);
    return piece;
}

uint8_t next_byte(struct bytes *input)
{
    uint8_t byte = 0;
    bytes_read(input, &byte, MIN(input->left, 1));
    return byte;
}

char *text_of(struct bytes bytes)
{
    return xstrndup((const char *)bytes.next, bytes.left);
}

void touch(const char *text)
{
    volatile size_t length = text ? strlen(text) : 0;
    (void)length;
}

int file_of(struct bytes content)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(io_write_all(fd, content.next, content.left) && lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

struct path path_of(int fd)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

// The sanitizer does not see a read past the end of a mapped file, so files are copied to the heap instead.
WRAP(mmap64);
void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    if (flags & (MAP_ANONYMOUS | MAP_SHARED))
        return __real_mmap64(address, size, protection, flags, fd, offset);
    void *copy = xcalloc(size, 1);
    io_read_at(fd, copy, size, offset);
    return copy;
}

WRAP(munmap);
int __wrap_munmap(void *address, size_t size)
{
    if (!__sanitizer_get_ownership(address))
        return __real_munmap(address, size);
    free(address);
    return 0;
}
