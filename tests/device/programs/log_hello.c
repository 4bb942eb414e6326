// Sends one message to logd, as liblog does.
#include <sys/socket.h>
#include <sys/un.h>

int main(void)
{
    static const char datagram[] = "\3\x39\x30"
                                   "\0\0\0\0\0\0\0\0"
                                   "\4tag\0hello";
    struct sockaddr_un logd = {AF_UNIX, "/dev/socket/logdw"};
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    return sendto(fd, datagram, sizeof(datagram), 0, (struct sockaddr *)&logd, sizeof(logd)) < 0;
}
