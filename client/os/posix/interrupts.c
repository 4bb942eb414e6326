#include "client/os/interrupts.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};

// A signal handler can reach only globals.
static int wake_pipe[2] = {-1, -1};
static atomic_bool interrupted, came_diverted;
static uint64_t first_diverted_ns;
static const char *volatile file_to_delete;

static void exit_by_signal(int number)
{
    if (file_to_delete)
        unlink(file_to_delete);
    signal(number, SIG_DFL);
    raise(number);
}

void interrupts_exit_at_once(void)
{
    exit_by_signal(SIGKILL);
}

static void exit_if_repeated(int number, uint64_t *first_ns)
{
    if (!*first_ns)
        *first_ns = monotonic_ns();
    else if (monotonic_ns() - *first_ns >= INTERRUPT_REPEAT_AFTER_NS)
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

static void open_wake_pipe(void)
{
    (void)!pipe2(wake_pipe, O_CLOEXEC | O_NONBLOCK);
}

static int wake_fd(int end)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_wake_pipe);
    return wake_pipe[end];
}

void interrupts_wake(bool as_interrupt)
{
    if (as_interrupt)
        interrupted = true;
    io_write_all(wake_fd(1), "", 1);
}

static void on_signal(int number)
{
    static uint64_t first_ns[2];
    int saved_errno = errno;
    if (number == SIGINT || number == SIGTERM)
        exit_if_repeated(number, &first_ns[number == SIGTERM]);
    interrupts_wake(number != SIGCHLD);
    errno = saved_errno;
}

int interrupts_catch(void)
{
    // Before any handler needs the pipe.
    int fd = wake_fd(0);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP},
              NULL);

    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    // Under nohup, hanging up must go on meaning nothing.
    struct sigaction before;
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    return fd;
}

bool interrupts_take(void)
{
    char signals[64];
    int saved_errno = errno;
    io_read_all(wake_fd(0), signals, sizeof signals);
    errno = saved_errno;
    return interrupted;
}

enum wait_end interrupts_wait(int first, int second, int timeout_ms)
{
    struct pollfd waits[] = {{first, POLLIN, 0}, {second, POLLIN, 0}, {wake_fd(0), POLLIN, 0}};
    if (poll(waits, COUNT_OF(waits), timeout_ms) == 0)
        return WAIT_TIMED_OUT;
    return waits[0].revents ? WAIT_FIRST_IS_READABLE : WAIT_OTHER;
}

static void on_diverted_signal(int number)
{
    exit_if_repeated(number, &first_diverted_ns);
    came_diverted = true;
}

void interrupts_divert(bool diverts)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    static struct sigaction before[COUNT_OF(numbers)];
    const struct sigaction action = {.sa_handler = on_diverted_signal, .sa_flags = SA_RESTART};
    came_diverted = false;
    first_diverted_ns = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], diverts ? &action : &before[i], diverts ? &before[i] : NULL);
}

bool interrupts_came_diverted(void)
{
    return came_diverted;
}

// A handler rather than SIG_IGN, which a profiled command would inherit.
static void ignore_signal(int number)
{
    (void)number;
}

void interrupts_survive_broken_pipes(void)
{
    signal(SIGPIPE, ignore_signal);
}
