// Calls through the real binder driver, between a client and two servers.
//
//     binder_scene [--wait] STEP...
//
// It prints "ready CLIENT FRONT BACK", their pids, once all three are set up. With --wait it then stays still
// until it gets SIGUSR1, and again after the last step; then it exits. A step is KIND:COUNT[:MILLISECONDS],
// and the time is how long the last server in the chain sleeps.
//
//     call      a two-way call to the front server: code 1, 100 bytes
//     oneway    a one-way call to it: code 2, 200 bytes
//     chain     a call to it, code 3, for which it calls the back server with code 1
//     callback  a call to it, code 4, for which it calls the client's waiting thread with code 1
//     kill      a call to the back server, code 5, which dies of it; at most once
//     dead      a call to the back server after that
//     pause     no call: the client sleeps
//
// Each is served inside a slice such as AIDL::cpp::IFront::call::cppServer.
#include <err.h>
#include <fcntl.h>
#include <linux/android/binder.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum code {
    CALL = 1,
    ONEWAY,
    CHAIN,
    CALLBACK,
    KILL,
    INTRODUCE_BACK,
    INTRODUCE_CLIENT
};
static const char *const methods[] = {"", "call", "oneway", "chain", "callback", "kill", "back", "client"};

enum {
    FRONT_HANDLE = 0,
    CALL_SIZE = 100,
    ONEWAY_SIZE = 200
};

// What every transaction starts with. The object is one only where the offsets say so.
struct parcel {
    struct flat_binder_object object;
    int32_t milliseconds;
    char padding[ONEWAY_SIZE];
};

static int binder, marker;
static const char *interface;
static uint32_t back_handle, client_handle;

static void become(const char *name, const char *own_interface)
{
    prctl(PR_SET_NAME, name);
    interface = own_interface;
    marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
    binder = open("/dev/binder", O_RDWR);
    if (binder < 0 || mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE, binder, 0) == MAP_FAILED)
        err(1, "/dev/binder");
}

static void command(uint32_t word, const void *argument)
{
    char bytes[128];
    memcpy(bytes, &word, sizeof word);
    memcpy(bytes + sizeof word, argument, _IOC_SIZE(word));
    struct binder_write_read buffers = {.write_size = sizeof word + _IOC_SIZE(word),
                                        .write_buffer = (uintptr_t)bytes};
    if (ioctl(binder, BINDER_WRITE_READ, &buffers) != 0)
        err(1, "BINDER_WRITE_READ");
}

static void send_parcel(uint32_t word, uint32_t handle, enum code code, const struct parcel *parcel)
{
    static const binder_size_t offset = 0;
    command(word,
            &(struct binder_transaction_data){.target.handle = handle,
                                              .code = code,
                                              .flags = code == ONEWAY ? TF_ONE_WAY : TF_ACCEPT_FDS,
                                              .data_size = code == ONEWAY ? ONEWAY_SIZE : CALL_SIZE,
                                              .offsets_size = parcel->object.hdr.type ? sizeof offset : 0,
                                              .data.ptr = {(uintptr_t)parcel, (uintptr_t)&offset}});
}

// Returns the driver's next word, and any transaction that comes with it.
static uint32_t next_word(struct binder_transaction_data *transaction)
{
    static char bytes[256];
    static size_t used, size;
    while (used == size) {
        struct binder_write_read buffers = {.read_size = sizeof bytes, .read_buffer = (uintptr_t)bytes};
        if (ioctl(binder, BINDER_WRITE_READ, &buffers) != 0)
            err(1, "BINDER_WRITE_READ");
        used = 0;
        size = buffers.read_consumed;
    }
    uint32_t word;
    memcpy(&word, bytes + used, sizeof word);
    if (word == BR_TRANSACTION || word == BR_REPLY)
        memcpy(transaction, bytes + used + sizeof word, sizeof *transaction);
    used += sizeof word + _IOC_SIZE(word);
    return word;
}

// A handle in it would go with its buffer.
static struct parcel unpack(const struct binder_transaction_data *transaction)
{
    struct parcel parcel = {0};
    memcpy(&parcel, (void *)(uintptr_t)transaction->data.ptr.buffer, transaction->data_size);
    if (parcel.object.hdr.type == BINDER_TYPE_HANDLE)
        command(BC_ACQUIRE, &parcel.object.handle);
    command(BC_FREE_BUFFER, &transaction->data.ptr.buffer);
    return parcel;
}

static void serve(const struct binder_transaction_data *transaction);

// Returns false if the server is dead. The reply replaces the parcel.
static bool transact(uint32_t handle, enum code code, struct parcel *parcel) // NOLINT(misc-no-recursion)
{
    send_parcel(BC_TRANSACTION, handle, code, parcel);
    for (struct binder_transaction_data transaction = {0};;) {
        uint32_t word = next_word(&transaction);
        if (word == BR_FAILED_REPLY)
            errx(1, "the call %s failed", methods[code]);
        if (word == BR_TRANSACTION)
            serve(&transaction);
        if (word == BR_REPLY)
            *parcel = unpack(&transaction);
        if (word == BR_REPLY || word == BR_DEAD_REPLY || (word == BR_TRANSACTION_COMPLETE && code == ONEWAY))
            return word != BR_DEAD_REPLY;
    }
}

static void serve(const struct binder_transaction_data *transaction) // NOLINT(misc-no-recursion)
{
    enum code code = transaction->code;
    dprintf(marker, "B|%d|AIDL::cpp::%s::%s::cppServer", getpid(), interface, methods[code]);
    struct parcel parcel = unpack(transaction), reply = {0};
    if (code == CHAIN || code == CALLBACK) {
        transact(code == CHAIN ? back_handle : client_handle, CALL, &parcel);
    } else if (code == INTRODUCE_BACK) {
        back_handle = parcel.object.handle;
    } else if (code == INTRODUCE_CLIENT) {
        client_handle = parcel.object.handle;
        reply.object = (struct flat_binder_object){{BINDER_TYPE_HANDLE}, .handle = back_handle};
    } else if (parcel.milliseconds) {
        usleep(parcel.milliseconds * 1000);
    }
    if (code == KILL)
        _exit(0);
    dprintf(marker, "E|%d", getpid());
    if (code != ONEWAY)
        send_parcel(BC_REPLY, 0, 0, &reply);
}

static uint32_t introduce(enum code code)
{
    struct parcel parcel = {.object = {{BINDER_TYPE_BINDER}, .binder = 1}};
    if (!transact(FRONT_HANDLE, code, &parcel))
        errx(1, "the front server is dead");
    return parcel.object.handle;
}

// The driver lets go of an earlier context manager a little after its death. From the first one on, it
// accepts only that uid, so all take shell's.
static void become_context_manager(void)
{
    enum {
        SHELL_UID = 2000,
        ATTEMPTS = 3000
    };
    if (geteuid() == 0 && seteuid(SHELL_UID) != 0)
        err(1, "seteuid");
    for (int attempt = 0; ioctl(binder, BINDER_SET_CONTEXT_MGR, 0) != 0; attempt++) {
        if (attempt == ATTEMPTS)
            err(1, "BINDER_SET_CONTEXT_MGR");
        usleep(10000);
    }
}

static pid_t start_server(const char *name, const char *own_interface, bool is_front)
{
    int ready[2];
    pid_t pid = pipe(ready) == 0 ? fork() : -1;
    if (pid < 0)
        err(1, "fork");
    if (pid > 0) {
        close(ready[1]);
        if (read(ready[0], &(char){0}, 1) != 1)
            errx(1, "the %s server did not start", name);
        return pid;
    }
    become(name, own_interface);
    if (is_front)
        become_context_manager();
    else
        introduce(INTRODUCE_BACK);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    command(BC_ENTER_LOOPER, "");
    dprintf(ready[1], "!");
    for (struct binder_transaction_data transaction = {0};;)
        if (next_word(&transaction) == BR_TRANSACTION)
            serve(&transaction);
}

// The caller hears of a death before the driver has disowned the server's objects. A call in between is
// traced as sent, and then fails.
static void await_death_notice(void)
{
    command(BC_ENTER_LOOPER, "");
    command(BC_REQUEST_DEATH_NOTIFICATION, &(struct binder_handle_cookie){.handle = back_handle});
    while (next_word(&(struct binder_transaction_data){0}) != BR_DEAD_BINDER)
        ;
}

static void run_step(char *step, pid_t back)
{
    const char *kind = strsep(&step, ":");
    long count = step ? strtol(step, &step, 10) : 1;
    int milliseconds = step && *step ? (int)strtol(step + 1, NULL, 10) : 0;
    if (strcmp(kind, "pause") == 0) {
        usleep(count * milliseconds * 1000);
        return;
    }
    bool is_dead = strcmp(kind, "dead") == 0;
    enum code code = CALL;
    while (!is_dead && strcmp(kind, methods[code]) != 0)
        if (++code > KILL)
            errx(2, "there is no step called %s", kind);
    bool to_back = is_dead || code == KILL;
    for (long i = 0; i < count; i++)
        if (transact(to_back ? back_handle : FRONT_HANDLE, code,
                     &(struct parcel){.milliseconds = milliseconds}) == to_back)
            errx(1, "%s: the server is %s", kind, to_back ? "alive" : "dead");
    if (code == KILL) {
        await_death_notice();
        waitpid(back, NULL, 0);
    }
}

int main(int argc, char **argv)
{
    bool waits = argc > 1 && strcmp(argv[1], "--wait") == 0;
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);

    pid_t front = start_server("front", "IFront", true), back = start_server("back", "IBack", false);
    become("client", "IClient");
    back_handle = introduce(INTRODUCE_CLIENT);
    dprintf(STDOUT_FILENO, "ready %d %d %d\n", getpid(), front, back);
    if (waits)
        sigwaitinfo(&go, NULL);
    for (int i = 1 + waits; i < argc; i++)
        run_step(argv[i], back);
    dprintf(STDOUT_FILENO, "done\n");
    if (waits)
        sigwaitinfo(&go, NULL);
    return 0;
}
