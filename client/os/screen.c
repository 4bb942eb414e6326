#include "client/os/screen.h"

#include "client/os/terminal.h"

// The other screen, with no cursor and no wrapping of long lines.
#define TAKE "\033[?1049h\033[?25l\033[?7l"
#define GIVE_BACK "\033[?7h\033[?25h\033[?1049l"
#define CLEAR "\033[H\033[J"

void screen_take(struct screen *screen, bool wants_keys)
{
    // A screenful is written at once, so that it does not flicker.
    static char buffer[64 << 10];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    fputs(TAKE, stdout);
    *screen = (struct screen){.is_taken = true, .reads_keys = wants_keys && terminal_take_keys()};
}

char screen_key(const struct screen *screen)
{
    return screen->reads_keys ? terminal_next_key() : 0;
}

void screen_clear(void)
{
    fputs(CLEAR, stdout);
}

void screen_give_back(struct screen *screen)
{
    if (screen->reads_keys)
        terminal_give_keys_back();
    if (screen->is_taken) {
        fputs(GIVE_BACK, stdout);
        fflush(stdout);
    }
    *screen = (struct screen){0};
}
