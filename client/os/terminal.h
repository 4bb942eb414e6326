// What is behind the standard streams.
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum {
    TERMINAL_USUAL_ROWS = 24
};

bool terminal_is_behind(FILE *stream);

// 0 if there is no terminal.
size_t terminal_columns(FILE *stream);

// Of standard output's terminal, or else the usual number.
size_t terminal_rows(void);

// Whether standard output is a pipe that nobody reads any more.
bool terminal_reader_has_gone(void);

// Between these, keys come one by one and are not shown. The first fails if there is no keyboard.
bool terminal_take_keys(void);
void terminal_give_keys_back(void);

// The next key that was pressed, or 0. It does not wait.
char terminal_next_key(void);
