// The C side of main.go.
#include "../work.h"

void plain_c(void);
void c_without_frame_pointer(void);

void plain_c(void)
{
    SPIN(1000000)
}

// Counts in the register, as optimised code may.
void c_without_frame_pointer(void)
{
    __asm__ volatile("mov $5000000, %%ebp; 1: dec %%ebp; jnz 1b" : : : "rbp", "cc");
}
