// Completion for bash and zsh, made from the command table. What a value can be is read from its name in the
// help: FILE, DIR, a|b|c, or a name that `words_for` knows.
#pragma once

#include <stdio.h>

#include "client/text/command.h"

struct completion {
    const struct command *const *commands; // ends with NULL
    // The words, by place, that a value of this name can be; NULL past the last.
    const char *(*words_for)(const char *value, size_t place);
};

void completion_write_bash(FILE *out, struct completion completion);

void completion_write_zsh(FILE *out, struct completion completion);
