// A library for `scenes dlopen`. Build it with -DPLUGIN_WORK=name.
#include "work.h"

#ifndef PLUGIN_WORK
#define PLUGIN_WORK plugin_work
#endif

static FUNCTION void PLUGIN_WORK(void)
{
    SPIN(1000000)
}

void plugin_main(double seconds)
{
    FOR_CPU_SECONDS(seconds)
    {
        PLUGIN_WORK();
    }
}
