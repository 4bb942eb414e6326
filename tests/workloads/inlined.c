// Three quarters of its time are in a function that is inlined, and the rest on a line of its caller.
#include "work.h"

static inline __attribute__((always_inline)) void inlined_leaf(void){
    SPIN(300000) // in the leaf
}

FUNCTION static void outer(void)
{
    inlined_leaf(); // the call
    SPIN(100000)    // its own
}

int main(void)
{
    FOR_CPU_SECONDS(0.4)
    outer();
}
