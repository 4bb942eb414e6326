// Where this process runs.
#pragma once

#include <stdbool.h>

#define ANDROID_GETPROP "/system/bin/getprop"

// The daemon's socket. Abstract, because Android's shell may not create socket files.
#define ADDRESS_DEFAULT "@perfd"
// Followed by random hex digits, if another user has that.
#define ADDRESS_ALTERNATIVE_PREFIX ADDRESS_DEFAULT "-"

enum {
    ANDROID_SHELL_UID = 2000,
    ADDRESS_SUFFIX_DIGITS = 16,
};

bool address_is_alternative(const char *address);

bool android_is_present(void);

// What to tell a user whose perfd was refused a right, as the end of a sentence.
const char *advice_on_rights(void);
