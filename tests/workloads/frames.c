// frames ROUNDS: one chain of short functions with frames of every shape, so that most samples fall in a
// prologue or an epilogue. It runs in the main thread, in another and in a signal handler. For 32-bit ARM,
// its functions take turns in the two instruction sets. It prints whether its return addresses are signed.
#include <alloca.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "work.h"

#ifdef __arm__
#define AS_ARM FUNCTION __attribute__((target("arm")))
#define AS_THUMB FUNCTION __attribute__((target("thumb")))
#else
#define AS_ARM FUNCTION
#define AS_THUMB FUNCTION
#endif

static int rounds;

static AS_THUMB int leaf(int value)
{
    return value * 3;
}

static AS_ARM int keeps_registers(int a, int b, int c)
{
    return leaf(a) * b + leaf(b) * c + a;
}

static AS_THUMB int keeps_doubles(double a, double b)
{
    return (int)(keeps_registers((int)a, 2, 3) * a + b);
}

static AS_THUMB int takes_any(int count, ...)
{
    va_list values;
    va_start(values, count);
    int result = keeps_doubles(va_arg(values, int), count);
    va_end(values);
    return result + 1;
}

static AS_ARM int grows_its_frame(int size)
{
    volatile char *bytes = alloca(size);
    bytes[0] = 1;
    return takes_any(1, size) + bytes[0];
}

static AS_THUMB int has_a_large_frame(int size)
{
    volatile char bytes[3000];
    bytes[0] = 1;
    return grows_its_frame(size) + bytes[0];
}

static AS_THUMB void chain(void)
{
    for (int i = 0; i < rounds; i++)
        has_a_large_frame(16);
}

static FUNCTION int in_thread(void *unused)
{
    (void)unused;
    chain();
    return 0;
}

static FUNCTION void handler(int number)
{
    (void)number;
    chain();
    KEEP_FRAME();
}

// A signature can be zero by chance, but not at each of many depths.
static FUNCTION int has_signed_return(int depth)
{
#ifdef __aarch64__
    if (((void **)__builtin_frame_address(0))[1] != __builtin_return_address(0))
        return 1;
#endif
    int found = depth > 0 && has_signed_return(depth - 1);
    KEEP_FRAME();
    return found;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    rounds = (int)strtol(argv[1], NULL, 10);
    puts(has_signed_return(8) ? "signed" : "not signed");
    // Written first: the kernel copies no stack past a page that was never touched.
    _Alignas(16) char thread_stack[32 << 10] = {0};
    // glibc's own start_thread has no table on 32-bit ARM.
    waitpid(clone(in_thread, thread_stack + sizeof thread_stack, CLONE_VM | SIGCHLD, NULL), NULL, 0);
    chain();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    return 0;
}
