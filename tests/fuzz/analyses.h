// Runs perfctl's commands on a file, and checks what holds for their output whatever the file is.
#pragma once

#include <stdint.h>

// One command of a list, so that an input costs little. `fd` stays the caller's.
void analyse(int fd, uint8_t choice);
