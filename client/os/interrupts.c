#include "client/os/interrupts.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/memory.h"

// A key that bounces, or a signal that goes to both a program and its parent, comes again sooner.
#define REPEAT_AFTER_NS NS_PER_SECOND

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};

// A signal handler can reach only globals.
static int wake_pipe[2] = {-1, -1};
static volatile sig_atomic_t interrupted;
static const char *volatile file_to_delete;

static void exit_by_signal(int number)
{
    if (file_to_delete)
        unlink(file_to_delete);
    signal(number, SIG_DFL);
    raise(number);
}

void interrupts_exit_if_repeated(int number, uint64_t *first_ns)
{
    if (!*first_ns)
        *first_ns = monotonic_ns();
    else if (monotonic_ns() - *first_ns >= REPEAT_AFTER_NS)
        exit_by_signal(number);
}

void interrupts_delete_at_exit(const char *path)
{
    file_to_delete = path;
    for (size_t i = 0; path && i < COUNT_OF(interrupts); i++) {
        struct sigaction before;
        if (sigaction(interrupts[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            signal(interrupts[i], exit_by_signal);
    }
}

static void on_signal(int number)
{
    static uint64_t first_ns[2];
    int saved_errno = errno;
    if (number == SIGINT || number == SIGTERM)
        interrupts_exit_if_repeated(number, &first_ns[number == SIGTERM]);
    interrupted |= number != SIGCHLD;
    io_write_all(wake_pipe[1], "", 1);
    errno = saved_errno;
}

int interrupts_catch(void)
{
    if (wake_pipe[0] >= 0)
        return wake_pipe[0];
    if (!io_pipe(wake_pipe))
        return -1;
    fcntl(wake_pipe[0], F_SETFL, O_NONBLOCK);
    fcntl(wake_pipe[1], F_SETFL, O_NONBLOCK);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP},
              NULL);

    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    // Under nohup, hanging up must go on meaning nothing.
    struct sigaction before;
    if (sigaction(SIGHUP, &action, &before) == 0 && before.sa_handler == SIG_IGN)
        sigaction(SIGHUP, &before, NULL);
    return wake_pipe[0];
}

bool interrupts_take(void)
{
    char signals[64];
    int saved_errno = errno;
    io_read_all(wake_pipe[0], signals, sizeof signals);
    errno = saved_errno;
    return interrupted;
}
