#include "client/os/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

// The other screen, with no cursor and no wrapping of long lines.
#define TAKE "\033[?1049h\033[?25l\033[?7l"
#define GIVE_BACK "\033[?7h\033[?25h\033[?1049l"
#define CLEAR "\033[H\033[J"

enum {
    USUAL_ROWS = 24
};

static struct termios usual_settings;

bool terminal_is_behind(FILE *stream)
{
    return isatty(fileno(stream));
}

size_t terminal_columns(FILE *stream)
{
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

size_t terminal_rows(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : USUAL_ROWS;
}

bool terminal_reader_has_gone(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

void screen_take(struct screen *screen, bool wants_keys)
{
    screen->is_taken = true;
    // A screenful is written at once, so that it does not flicker.
    static char buffer[64 << 10];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    fputs(TAKE, stdout);
    if (!wants_keys || tcgetattr(STDIN_FILENO, &usual_settings) < 0)
        return;
    struct termios keys = usual_settings;
    keys.c_lflag &= ~(ICANON | ECHO);
    keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
    keys.c_cc[VSUSP] = _POSIX_VDISABLE;
    screen->reads_keys = tcsetattr(STDIN_FILENO, TCSANOW, &keys) == 0;
}

char screen_key(const struct screen *screen)
{
    char key;
    return screen->reads_keys && read(STDIN_FILENO, &key, 1) == 1 ? key : 0;
}

void screen_clear(void)
{
    fputs(CLEAR, stdout);
}

void screen_give_back(struct screen *screen)
{
    if (screen->reads_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual_settings);
    if (screen->is_taken) {
        fputs(GIVE_BACK, stdout);
        fflush(stdout);
    }
    *screen = (struct screen){0};
}
