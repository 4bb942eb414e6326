// Android's ids and files.
#pragma once

#include <stdbool.h>
#include <unistd.h>

enum {
    ANDROID_SHELL_UID = 2000
};

#define ANDROID_GETPROP "/system/bin/getprop"

static inline bool android_is_present(void)
{
    return access(ANDROID_GETPROP, F_OK) == 0;
}
