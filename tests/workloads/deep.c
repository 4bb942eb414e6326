// deep SECONDS DEPTH FRAME_BYTES: computes at the bottom of a recursion.
#include <alloca.h>
#include <stdlib.h>

#include "work.h"

static FUNCTION void bottom(void)
{
    SPIN(500000)
}

static FUNCTION void descend(long depth, size_t frame_bytes)
{
    // The kernel stops copying a stack at the first page that was never touched.
    volatile char *frame = alloca(frame_bytes + 1);
    for (size_t i = 0; i <= frame_bytes; i += 1024)
        frame[i] = 0;
    if (depth > 1)
        descend(depth - 1, frame_bytes);
    else
        bottom();
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    FOR_CPU_SECONDS(strtod(argv[1], NULL))
    {
        descend(strtol(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
    }
    return 0;
}
