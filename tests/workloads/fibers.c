// fibers [boost]: computes on a stack of its own, made by the C library or by Boost.Context.
#include <stdlib.h>
#include <ucontext.h>

#include "work.h"

enum {
    STACK_SIZE = 1 << 16
};

// Boost's own interface to its assembly, so that its headers are not needed.
struct transfer {
    void *context, *data;
};
__attribute__((weak)) void *make_fcontext(void *top, size_t size, void (*function)(struct transfer));
__attribute__((weak)) struct transfer jump_fcontext(void *context, void *data);

static FUNCTION void in_fiber(void)
{
    FOR_CPU_SECONDS(0.2)
    {
        SPIN(100000)
    }
}

static FUNCTION void begin_boost_fiber(struct transfer from)
{
    in_fiber();
    jump_fcontext(from.context, NULL);
}

int main(int argc, __attribute__((unused)) char **argv)
{
    static char stack[STACK_SIZE];
    if (argc > 1) {
        jump_fcontext(make_fcontext(stack + STACK_SIZE, STACK_SIZE, begin_boost_fiber), NULL);
        return 0;
    }
    ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    fiber.uc_link = &caller;
    makecontext(&fiber, in_fiber, 0);
    return swapcontext(&caller, &fiber);
}
