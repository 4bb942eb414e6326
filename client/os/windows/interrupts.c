// Windows calls the handler of Ctrl-C on a thread of its own.
#include "client/os/interrupts.h"

#include <stdatomic.h>

#include "client/os/sockets.h"
#include "client/os/windows/startup.h"
#include "client/os/windows/win32.h"
#include "common/base/memory.h"

static HANDLE wake;
static atomic_bool is_catching, is_diverting, interrupted, came_diverted;
static _Atomic uint64_t first_ns, first_diverted_ns;
static SRWLOCK deletion_lock = SRWLOCK_INIT;
static const char *file_to_delete;

void interrupts_exit_at_once(void)
{
    AcquireSRWLockExclusive(&deletion_lock);
    if (file_to_delete)
        remove(file_to_delete);
    terminal_restore();
    TerminateProcess(GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

void interrupts_delete_at_exit(const char *path)
{
    AcquireSRWLockExclusive(&deletion_lock);
    file_to_delete = path;
    ReleaseSRWLockExclusive(&deletion_lock);
}

void interrupts_wake(bool as_interrupt)
{
    if (as_interrupt)
        interrupted = true;
    SetEvent(wake);
}

void interrupts_raise(void)
{
    bool diverts = is_diverting;
    _Atomic uint64_t *first = diverts ? &first_diverted_ns : &first_ns;
    if ((!diverts && !is_catching) || (*first && monotonic_ns() - *first >= INTERRUPT_REPEAT_AFTER_NS))
        interrupts_exit_at_once();
    if (!*first)
        *first = monotonic_ns();
    if (diverts)
        came_diverted = true;
    else
        interrupts_wake(true);
}

static BOOL WINAPI on_console_event(DWORD event)
{
    if (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT || !is_catching) {
        interrupts_raise();
        return TRUE;
    }
    // The window is closing. Windows ends perfctl as soon as this returns, or else after five seconds.
    interrupts_wake(true);
    Sleep(INFINITE);
    return TRUE;
}

void interrupts_prepare(void)
{
    wake = must_allocate(CreateEventW(NULL, TRUE, FALSE, NULL));
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

int interrupts_catch(void)
{
    is_catching = true;
    return -1;
}

bool interrupts_take(void)
{
    ResetEvent(wake);
    return interrupted;
}

static bool is_readable(int fd)
{
    return fd >= 0 && socket_await(fd, 0);
}

// A socket does not block while it signals an event.
static void signal_when_readable(int fd, HANDLE event)
{
    if (fd < 0)
        return;
    WSAEventSelect(socket_of(fd), event, event ? FD_READ | FD_CLOSE : 0);
    if (!event)
        ioctlsocket(socket_of(fd), FIONBIO, &(u_long){0});
}

enum wait_end interrupts_wait(int first, int second, int timeout_ms)
{
    HANDLE readable = must_allocate(CreateEventW(NULL, TRUE, FALSE, NULL));
    signal_when_readable(first, readable);
    signal_when_readable(second, readable);
    bool timed_out = !is_readable(first) && !is_readable(second) &&
                     WaitForMultipleObjects(2, (HANDLE[]){readable, wake}, FALSE,
                                            timeout_ms < 0 ? INFINITE : (DWORD)timeout_ms) == WAIT_TIMEOUT;
    signal_when_readable(first, NULL);
    signal_when_readable(second, NULL);
    CloseHandle(readable);
    return timed_out ? WAIT_TIMED_OUT : is_readable(first) ? WAIT_FIRST_IS_READABLE : WAIT_OTHER;
}

void interrupts_divert(bool diverts)
{
    came_diverted = false;
    first_diverted_ns = 0;
    is_diverting = diverts;
}

bool interrupts_came_diverted(void)
{
    return came_diverted;
}

// No program dies of one here.
void interrupts_survive_broken_pipes(void)
{
}
