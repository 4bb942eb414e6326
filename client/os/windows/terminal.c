#include "client/os/terminal.h"

#include "client/os/windows/startup.h"
#include "client/os/windows/win32.h"

static HANDLE console;
static DWORD usual_mode;
static UINT usual_code_page;

static HANDLE handle_behind(FILE *stream)
{
    return handle_of(fileno(stream));
}

// isatty holds for NUL too.
bool terminal_is_behind(FILE *stream)
{
    return GetConsoleMode(handle_behind(stream), &(DWORD){0});
}

static DWORD wanted_mode(void)
{
    return (usual_mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING) &
           ~DISABLE_NEWLINE_AUTO_RETURN;
}

void terminal_prepare(void)
{
    FILE *stream = terminal_is_behind(stdout) ? stdout : stderr;
    if (!GetConsoleMode(handle_behind(stream), &usual_mode))
        return;
    console = handle_behind(stream);
    usual_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    SetConsoleMode(console, wanted_mode());
    atexit(terminal_restore);
}

void terminal_restore(void)
{
    // Another perfctl of the same pipeline may have been the one that changed them.
    if (console && usual_code_page != CP_UTF8)
        SetConsoleOutputCP(usual_code_page);
    if (console && usual_mode != wanted_mode())
        SetConsoleMode(console, usual_mode);
}

// What the window shows of the console, or false.
static bool measure(FILE *stream, SMALL_RECT *window)
{
    CONSOLE_SCREEN_BUFFER_INFO about = {0};
    bool is_console = GetConsoleScreenBufferInfo(handle_behind(stream), &about);
    *window = about.srWindow;
    return is_console;
}

size_t terminal_columns(FILE *stream)
{
    SMALL_RECT window;
    return measure(stream, &window) ? window.Right - window.Left + 1 : 0;
}

size_t terminal_rows(void)
{
    SMALL_RECT window;
    return measure(stdout, &window) ? window.Bottom - window.Top + 1 : TERMINAL_USUAL_ROWS;
}

// The C runtime reports that as EINVAL, but a write to a pipe fails for no other reason.
bool terminal_reader_has_gone(void)
{
    return ferror(stdout) && GetFileType(handle_behind(stdout)) == FILE_TYPE_PIPE;
}

// Events come one by one and are not shown, whatever the console's mode.
bool terminal_take_keys(void)
{
    return terminal_is_behind(stdin);
}

void terminal_give_keys_back(void)
{
    FlushConsoleInputBuffer(handle_behind(stdin));
}

char terminal_next_key(void)
{
    HANDLE input = handle_behind(stdin);
    INPUT_RECORD event;
    for (DWORD count; PeekConsoleInputW(input, &event, 1, &count) && count &&
                      ReadConsoleInputW(input, &event, 1, &count);) {
        wchar_t key = event.EventType == KEY_EVENT && event.Event.KeyEvent.bKeyDown
                          ? event.Event.KeyEvent.uChar.UnicodeChar
                          : 0;
        if (key && key < 0x80)
            return (char)key;
    }
    return 0;
}
