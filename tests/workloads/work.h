// What the workloads spend their time on.
#pragma once

#include <stdint.h>
#include <time.h>

// A function that stays one, under its own name.
#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif

// After a call, keeps it from becoming a jump, so that the caller stays on the stack.
#define KEEP_FRAME() __asm__ volatile("")

// Even at -O0. C++ has dropped the keyword.
#ifdef __cplusplus
#define IN_REGISTER
#else
#define IN_REGISTER register
#endif

// Each step waits for the one before, and touches no memory, so its speed does not depend on where the loop
// is placed.
#define SPIN(steps)                                                              \
    for (IN_REGISTER uint64_t left_ = (steps), value_ = 3; left_ > 0; left_--) { \
        value_ = value_ * value_ + 1;                                            \
        __asm__ volatile("" : "+r"(value_));                                     \
    }

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Repeats a statement until this thread has used that much more CPU time.
#define FOR_CPU_SECONDS(seconds)                                          \
    for (double until_ = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (seconds); \
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < until_;)
