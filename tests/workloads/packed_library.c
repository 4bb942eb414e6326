// A library for `loader`: it needs no relocation and no libc. Build it with -DWORK=name and
// -Wl,-e,library_main.
#include "work.h"

#ifndef WORK
#define WORK library_work
#endif

static FUNCTION void WORK(void)
{
    SPIN(100000)
}

static FUNCTION void library_middle(void)
{
    WORK();
    KEEP_FRAME();
}

void library_main(void)
{
    library_middle();
    KEEP_FRAME();
}
