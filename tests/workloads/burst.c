// burst: for each line on standard input, takes that many page faults and then prints "done".
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    size_t size = sysconf(_SC_PAGESIZE);
    volatile char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    setlinebuf(stdout);
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); puts("done")) {
        for (long left = strtol(line, NULL, 10); left > 0; left--) {
            *page = 1;
            madvise((void *)page, size, MADV_DONTNEED);
        }
    }
    return 0;
}
