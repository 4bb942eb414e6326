#include "daemon/platform/linux/descriptors.h"

#include <string.h>
#include <sys/socket.h>

// A descriptor needs a byte to travel with.
struct envelope {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void prepare(struct envelope *envelope)
{
    *envelope = (struct envelope){.message = {.msg_iov = &envelope->data,
                                              .msg_iovlen = 1,
                                              .msg_control = envelope->control,
                                              .msg_controllen = sizeof envelope->control},
                                  .data = {&envelope->byte, 1}};
}

bool descriptor_send(int socket, int fd)
{
    struct envelope envelope;
    prepare(&envelope);
    struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    *header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(socket, &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

int descriptor_receive(int socket)
{
    struct envelope envelope;
    prepare(&envelope);
    int fd = -1;
    if (recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&envelope.message))
        memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&envelope.message)), sizeof fd);
    return fd;
}
