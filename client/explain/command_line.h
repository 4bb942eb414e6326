// Commands for the user to paste.
#pragma once

#include <stdio.h>

// Writes a space and the word, so that it is printable and a shell reads back the very same bytes.
void command_line_add(FILE *out, const char *word);

// The same for a recording's name, which must not be taken for a flag.
void command_line_add_file(FILE *out, const char *name);
