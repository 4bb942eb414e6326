// Leaves behind a process that holds an idle perf event, and prints its pid. The kernel patches perf's hooks
// into its scheduler for the first event, and out after the last. QEMU can miss a patch while another CPU
// runs that code; the kernel then loses track of events, and may panic.
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr idle = {
        .size = sizeof(idle), .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1};
    // The event counts as one until it is closed, although its task has gone.
    if (syscall(SYS_perf_event_open, &idle, 0, -1, -1, 0) < 0)
        err(1, "perf_event_open");
    pid_t holder = fork();
    if (holder < 0)
        err(1, "fork");
    if (holder == 0)
        pause();
    else
        printf("%d\n", holder);
    return 0;
}
