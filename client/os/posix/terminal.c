#include "client/os/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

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
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : TERMINAL_USUAL_ROWS;
}

bool terminal_reader_has_gone(void)
{
    // macOS tells of a hang-up only beside an event that was asked for.
    struct pollfd output = {.fd = STDOUT_FILENO, .events = POLLOUT};
    return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

bool terminal_take_keys(void)
{
    if (tcgetattr(STDIN_FILENO, &usual_settings) < 0)
        return false;
    struct termios keys = usual_settings;
    keys.c_lflag &= ~(ICANON | ECHO);
    keys.c_cc[VMIN] = keys.c_cc[VTIME] = 0;
    keys.c_cc[VSUSP] = _POSIX_VDISABLE;
#ifdef VDSUSP
    keys.c_cc[VDSUSP] = _POSIX_VDISABLE;
#endif
    return tcsetattr(STDIN_FILENO, TCSANOW, &keys) == 0;
}

void terminal_give_keys_back(void)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual_settings);
}

char terminal_next_key(void)
{
    char key;
    return read(STDIN_FILENO, &key, 1) == 1 ? key : 0;
}
