// A terminal that `top` has taken over: its other screen, and its keys one by one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <termios.h>

// A zeroed one has not been taken.
struct screen {
    bool is_taken, reads_keys;
    struct termios settings; // to put back
};

void screen_take(struct screen *screen, bool wants_keys);

// The next key that was pressed, or 0. It does not wait.
char screen_key(const struct screen *screen);

size_t screen_rows(void);

// What is printed on standard output between the two replaces what was shown.
void screen_begin_frame(void);
void screen_end_frame(void);

void screen_give_back(struct screen *screen);
