// Appends each datagram that arrives at logd's socket to a file, as a line of hexadecimal digits.
#include <err.h>
#include <sys/socket.h>

#include "tests/device/stand_ins/android.h"

int main(void)
{
    int fd = socket_bind("/dev/socket/logdw", SOCK_DGRAM, 0, 0222);
    FILE *log = fopen("/dev/stand-ins/logd.log", "a");
    if (!log)
        err(1, "cannot open the log");
    for (;;) {
        unsigned char datagram[8192];
        ssize_t size = recv(fd, datagram, sizeof(datagram), 0);
        for (ssize_t i = 0; i < size; i++)
            fprintf(log, "%02x", datagram[i]);
        fputc('\n', log);
        fflush(log);
    }
}
