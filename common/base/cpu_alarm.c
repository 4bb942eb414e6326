#include "common/base/cpu_alarm.h"

#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

static void (*volatile action)(void);

static void on_alarm(int number)
{
    (void)number;
    action();
}

void cpu_alarm_set(unsigned microseconds, void (*jump_out)(void))
{
    action = jump_out;
    // SA_NODEFER, because the jump out of the handler does not restore the signal mask.
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_NODEFER}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
}

void cpu_alarm_clear(void)
{
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
}
