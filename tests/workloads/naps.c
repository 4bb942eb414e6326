// naps: for each line on standard input, sleeps briefly that many times in a row, and then prints "done".
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) static void nap(long times)
{
    while (times-- > 0)
        usleep(20);
}

int main(void)
{
    setlinebuf(stdout);
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); puts("done"))
        nap(strtol(line, NULL, 10));
    return 0;
}
