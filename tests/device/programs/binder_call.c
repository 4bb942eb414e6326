// Makes one one-way binder call, with code 7, from a child to its parent. Exits with 0 when it has arrived.
#include <err.h>
#include <fcntl.h>
#include <linux/android/binder.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int open_binder(void)
{
    int fd = open("/dev/binder", O_RDWR);
    if (fd < 0 || mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        err(1, "/dev/binder");
    return fd;
}

static void exchange(int fd, struct binder_write_read buffers)
{
    if (ioctl(fd, BINDER_WRITE_READ, &buffers) != 0)
        err(1, "BINDER_WRITE_READ");
}

static void call(void)
{
    struct __attribute__((packed)) {
        uint32_t command;
        struct binder_transaction_data data;
    } request = {BC_TRANSACTION, {.code = 7, .flags = TF_ONE_WAY}};
    exchange(open_binder(),
             (struct binder_write_read){.write_size = sizeof(request), .write_buffer = (uintptr_t)&request});
}

int main(void)
{
    int server = open_binder();
    if (ioctl(server, BINDER_SET_CONTEXT_MGR, 0) != 0)
        err(1, "BINDER_SET_CONTEXT_MGR");
    if (fork() == 0) {
        call();
        return 0;
    }
    wait(NULL);

    uint32_t enter = BC_ENTER_LOOPER, answers[64] = {0};
    exchange(server, (struct binder_write_read){.write_size = sizeof(enter),
                                                .write_buffer = (uintptr_t)&enter,
                                                .read_size = sizeof(answers),
                                                .read_buffer = (uintptr_t)answers});
    return answers[0] == BR_NOOP && answers[1] == BR_TRANSACTION ? 0 : 1;
}
