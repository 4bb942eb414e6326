// Windows has no signal for CPU time, so a thread watches the one that set the alarm, and redirects it.
#include "common/base/cpu_alarm.h"

#include <stdatomic.h>

#include "client/os/threads.h"
#include "client/os/windows/win32.h"

enum {
    LOOK_EVERY_MS = 50,
    // Below the interrupted code's stack, for the callee's home area.
    STACK_GAP = 256,
};

// Odd while the alarm is set. The rest is written before it becomes so.
static _Atomic uint64_t turn;
static _Atomic DWORD thread_id;
static _Atomic uint64_t limit_us;
static void (*_Atomic action)(void);

static uint64_t cpu_us(HANDLE thread)
{
    FILETIME unused, user = {0};
    GetThreadTimes(thread, &unused, &unused, &unused, &user);
    return ((uint64_t)user.dwHighDateTime << 32 | user.dwLowDateTime) / 10;
}

static void redirect(HANDLE thread, uint64_t stalled_turn)
{
    if (SuspendThread(thread) == (DWORD)-1)
        return;
    // Only this call waits until the thread has really stopped.
    CONTEXT context = {.ContextFlags = CONTEXT_CONTROL};
    if (GetThreadContext(thread, &context) &&
        atomic_compare_exchange_strong(&turn, &stalled_turn, stalled_turn + 1)) {
        // Aligned as after a call.
        context.Rsp = ((context.Rsp - STACK_GAP) & ~(DWORD64)15) - 8;
        context.Rip = (DWORD64)action;
        SetThreadContext(thread, &context);
    }
    ResumeThread(thread);
}

static void *watch(void *unused)
{
    for (uint64_t seen_turn = 0, first_us = 0;; Sleep(LOOK_EVERY_MS)) {
        uint64_t this_turn = turn;
        HANDLE thread = this_turn % 2 ? OpenThread(THREAD_ALL_ACCESS, FALSE, thread_id) : NULL;
        if (!thread)
            continue;
        if (this_turn != seen_turn)
            first_us = cpu_us(thread);
        else if (cpu_us(thread) - first_us >= limit_us)
            redirect(thread, this_turn);
        seen_turn = this_turn;
        CloseHandle(thread);
    }
    return unused;
}

void cpu_alarm_set(unsigned microseconds, void (*jump_out)(void))
{
    static struct thread *watcher;
    if (!watcher)
        watcher = thread_start(watch, NULL);
    thread_id = GetCurrentThreadId();
    limit_us = microseconds;
    action = jump_out;
    turn = (turn | 1) + 2;
}

void cpu_alarm_clear(void)
{
    turn = (turn | 1) + 1;
}
