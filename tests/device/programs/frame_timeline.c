// Stands in for SurfaceFlinger as a producer of Perfetto's frame timeline, for one session at a time.
//
//     frame_timeline SOCKET PID MS
//
// At each SIGUSR1 it says that a frame of the process has just ended, after MS ms of which 16 were allowed.
#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)

struct message {
    size_t size;
    uint8_t bytes[2048];
};

static int service, memory_fd;
static uint64_t requests, service_id, buffer;
static struct message binding;

static void put(struct message *to, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        to->bytes[to->size++] = number | 0x80;
    to->bytes[to->size++] = number;
}

static struct message join(size_t count, const struct message *parts)
{
    struct message whole = {0};
    for (size_t i = 0; i < count; whole.size += parts[i++].size)
        memcpy(whole.bytes + whole.size, parts[i].bytes, parts[i].size);
    return whole;
}

#define JOIN(...) \
    join(sizeof((struct message[]){__VA_ARGS__}) / sizeof(struct message), (struct message[]){__VA_ARGS__})

static struct message varint(uint64_t value)
{
    struct message result = {0};
    put(&result, value);
    return result;
}

static struct message number(uint64_t field, uint64_t value)
{
    return JOIN(varint(field << 3), varint(value));
}

static struct message nested(uint64_t field, struct message inner)
{
    return JOIN(varint(field << 3 | 2), varint(inner.size), inner);
}

static struct message raw(const void *bytes, size_t size)
{
    struct message result = {.size = size};
    memcpy(result.bytes, bytes, size);
    return result;
}

static struct message text(uint64_t field, const char *value)
{
    return nested(field, raw(value, strlen(value)));
}

static uint64_t take(const uint8_t **next)
{
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        value |= (uint64_t)(**next & 0x7f) << shift;
        if (*(*next)++ < 0x80)
            return value;
    }
}

// The contents of a field's occurrence, which are empty if there is none.
static struct message find_nth(struct message in, uint64_t field, int place)
{
    for (const uint8_t *next = in.bytes; next < in.bytes + in.size;) {
        uint64_t tag = take(&next), value = take(&next), size = (tag & 7) == 2 ? value : 0;
        if (tag >> 3 == field && place-- == 0)
            return (tag & 7) == 2 ? raw(next, size) : varint(value);
        next += size;
    }
    return (struct message){0};
}

static struct message find(struct message in, uint64_t field)
{
    return find_nth(in, field, 0);
}

static uint64_t find_number(struct message in, uint64_t field)
{
    struct message found = find(in, field);
    return take(&(const uint8_t *){found.bytes});
}

static uint64_t send_frame(struct message body)
{
    requests++;
    struct message frame = JOIN(number(2, requests), body);
    frame = JOIN(raw(&(uint32_t){frame.size}, 4), frame);
    if (write(service, frame.bytes, frame.size) < 0)
        err(1, "write");
    return requests;
}

static uint64_t call(const char *name, struct message request)
{
    struct message method;
    for (int i = 0; (method = find_nth(binding, 3, i)).size; i++)
        if (strcmp((char *)find(method, 2).bytes, name) == 0)
            break;
    return send_frame(
        nested(5, JOIN(number(1, service_id), number(2, find_number(method, 1)), nested(3, request))));
}

static struct message receive(void)
{
    uint32_t size;
    struct message frame = {0};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header = {.msg_iov = &(struct iovec){&size, sizeof size},
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    if (recvmsg(service, &header, MSG_WAITALL) <= 0 || size > sizeof frame.bytes ||
        recv(service, frame.bytes, frame.size = size, MSG_WAITALL) <= 0)
        errx(1, "the service has gone");
    if (CMSG_FIRSTHDR(&header))
        memcpy(&memory_fd, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof memory_fd);
    return frame;
}

static void obey(struct message command)
{
    if (find(command, 1).size)
        buffer = find_number(find(find(command, 1), 2), 2);
    if (find(command, 5).size)
        call("CommitData", number(3, find_number(find(command, 5), 2)));
}

static struct message packet(int64_t boot_ns, uint64_t kind, struct message event)
{
    struct message whole = JOIN(number(8, boot_ns), number(58, 6), nested(76, nested(kind, event)));
    return JOIN(varint(whole.size), whole);
}

// Its four packets are one complete chunk, which fills the first page.
static void show(uint64_t pid, int64_t ms)
{
    static uint32_t chunks;
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    int64_t end_ns = now.tv_sec * 1000 * MS + now.tv_nsec, start_ns = end_ns - ms * MS;
    struct message names = JOIN(number(2, chunks + 1), number(4, pid), text(5, "TX - com.example/.Main#0"));
    struct message missed_deadline = JOIN(number(6, 2), number(9, 64), number(10, 1), number(11, 1));
    const uint32_t headers[] = {1 << 28 | 3, 0, chunks++, 4 << 16 | 1};
    struct message page = JOIN(raw(headers, sizeof headers), packet(start_ns, 3, JOIN(number(1, 1), names)),
                               packet(start_ns + 16 * MS, 5, number(1, 1)),
                               packet(start_ns, 4, JOIN(number(1, 2), names, missed_deadline)),
                               packet(end_ns, 5, number(1, 2)));
    if (pwrite(memory_fd, page.bytes, page.size, 0) < 0)
        err(1, "the shared memory");
    call("CommitData", nested(1, JOIN(number(1, 0), number(2, 0), number(3, buffer))));
}

int main(int argc, char **argv)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    if (argc != 4)
        errx(2, "usage: frame_timeline SOCKET PID MS");
    strncpy(address.sun_path, argv[1], sizeof address.sun_path - 1);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    service = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(service, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "%s", argv[1]);

    send_frame(nested(3, text(1, "ProducerPort")));
    binding = find(receive(), 4);
    service_id = find_number(binding, 2);
    call("InitializeConnection", text(3, "surfaceflinger"));
    uint64_t commands = call("GetAsyncCommand", (struct message){0});
    call("RegisterDataSource", nested(1, text(1, "android.surfaceflinger.frametimeline")));
    struct pollfd waits[] = {{service, POLLIN, 0}, {signalfd(-1, &signals, 0), POLLIN, 0}};
    while (poll(waits, 2, -1) > 0) {
        struct message frame = waits[0].revents ? receive() : (struct message){0};
        if (find_number(frame, 2) == commands)
            obey(find(find(frame, 6), 3));
        if (waits[1].revents &&
            read(waits[1].fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0)
            show(strtoul(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
    }
    return 1;
}
