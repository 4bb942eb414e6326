#include "client/cli/interrupts.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/io.h"

// A signal handler can reach only globals.
static int wake_pipe[2] = {-1, -1};
static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
    int saved_errno = errno;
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

    const struct sigaction once = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    // Under nohup, hanging up must go on meaning nothing.
    struct sigaction before;
    if (sigaction(SIGHUP, &once, &before) == 0 && before.sa_handler == SIG_IGN)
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
