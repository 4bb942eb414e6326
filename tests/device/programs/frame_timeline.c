// Stands in for SurfaceFlinger as a producer of Perfetto's frame timeline, for one session at a time.
//
//     frame_timeline SOCKET PID MS
//
// At each SIGUSR1 it says that a frame of the process has just ended, after MS ms of which 16 were allowed.
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <time.h>

#include "producer.h"

#define MS INT64_C(1000000)

static struct writer writer = {.id = 1};

static void write_event(int64_t boot_ns, uint64_t kind, struct message event)
{
    write_packet(&writer, JOIN(number(8, boot_ns), number(58, 6), nested(76, nested(kind, event))));
}

static void show(uint64_t pid, int64_t ms)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    int64_t end_ns = now.tv_sec * 1000 * MS + now.tv_nsec, start_ns = end_ns - ms * MS;
    struct message names =
        JOIN(number(2, writer.chunks + 1), number(4, pid), text(5, "TX - com.example/.Main#0"));
    struct message missed_deadline = JOIN(number(6, 2), number(9, 64), number(10, 1), number(11, 1));
    write_event(start_ns, 3, JOIN(number(1, 1), names));
    write_event(start_ns + 16 * MS, 5, number(1, 1));
    write_event(start_ns, 4, JOIN(number(1, 2), names, missed_deadline));
    write_event(end_ns, 5, number(1, 2));
    commit(&writer);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: frame_timeline SOCKET PID MS");
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    offer(argv[1], "android.surfaceflinger.frametimeline", false);
    struct pollfd waits[] = {{service, POLLIN, 0}, {signalfd(-1, &signals, 0), POLLIN, 0}};
    while (poll(waits, 2, -1) > 0) {
        struct message start = waits[0].revents ? find(receive_command(), 1) : (struct message){0};
        if (start.size)
            writer.buffer = find_number(find(start, 2), 2);
        if (waits[1].revents &&
            read(waits[1].fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0)
            show(strtoul(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    }
    return 1;
}
