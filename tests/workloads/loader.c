// loader DELAY SECONDS [LIBRARY FILE OFFSET]...: computes for DELAY, and then runs each library for SECONDS
// of CPU time from its copy at an offset of another file, mapping the segments as Android's linker does with
// an APK. The headers are read from LIBRARY, so those of the copy may be damaged.
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

enum {
    ADDRESS_SPACE = 256 << 20
};

typedef void entry_point(void);

static entry_point *load(const char *library, const char *file, off_t offset)
{
    int headers = open(library, O_RDONLY), fd = open(file, O_RDONLY);
    char *base = mmap(NULL, ADDRESS_SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    Elf64_Ehdr header;
    if (base == MAP_FAILED || read(headers, &header, sizeof header) != sizeof header)
        abort();
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(headers, &segment, sizeof segment, header.e_phoff + i * sizeof segment) != sizeof segment)
            abort();
        size_t slack = segment.p_offset % getpagesize();
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            mmap(base + segment.p_vaddr - slack, segment.p_filesz + slack, PROT_READ | PROT_EXEC,
                 MAP_PRIVATE | MAP_FIXED, fd, offset + segment.p_offset - slack) == MAP_FAILED)
            abort();
    }
    close(headers);
    close(fd);
    return (entry_point *)(base + header.e_entry);
}

static FUNCTION void own_work(void)
{
    SPIN(100000)
}

static FUNCTION void repeat(entry_point *function, const char *seconds)
{
    FOR_CPU_SECONDS(strtod(seconds, NULL))
    {
        function();
    }
}

int main(int argc, char **argv)
{
    if (argc % 3)
        return 2;
    for (double until = seconds_on(CLOCK_MONOTONIC) + strtod(argv[1], NULL);
         seconds_on(CLOCK_MONOTONIC) < until;)
        own_work();
    for (char **next = argv + 3; *next; next += 3)
        repeat(load(next[0], next[1], strtol(next[2], NULL, 10)), argv[2]);
    return 0;
}
