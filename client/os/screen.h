// `top` takes a terminal over: its other screen, and its keys one by one.
#pragma once

#include <stdbool.h>

// A zeroed one has not been taken.
struct screen {
    bool is_taken, reads_keys;
};

void screen_take(struct screen *screen, bool wants_keys);

// The next key that was pressed, or 0. It does not wait.
char screen_key(const struct screen *screen);

// What is printed on standard output from now until a flush replaces what was shown.
void screen_clear(void);

void screen_give_back(struct screen *screen);
