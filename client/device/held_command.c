#include "client/device/held_command.h"

#include <inttypes.h>

#include "client/device/transport/adb.h"
#include "client/device/transport/checked_socket.h"
#include "client/device/transport/pushed.h"
#include "client/os/linux/supervisor.h"
#include "client/os/packet.h"
#include "client/os/sockets.h"
#include "client/text/print.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

enum {
    // The supervisor waits this much longer than the host does.
    TIMEOUT_MARGIN_SECONDS = 30,
    // A command that never stops printing must not keep Ctrl-C waiting.
    MAX_PACKETS_AT_ONCE = 16,
};

// The host's half of a command that a supervisor runs on a device.
struct device_command {
    struct connection *connection;
    char *address, *secret;
    char *failure; // why it did not start
    int fd, output;
    uint64_t received;
    bool has_tried, terminated;
};

static void acknowledge(const struct device_command *remote)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, remote->received);
    packet_write_text(remote->fd, TO_SUPERVISOR_RECEIVED, text);
}

static bool attach(struct held_command *command, struct error *error)
{
    struct device_command *remote = command->remote;
    if (remote->fd >= 0)
        return true;
    const char *serial = connection_cable(remote->connection)->serial;
    // Nobody can guess a new name, but an app may have seen it by now, and taken it once the supervisor
    // ended.
    char *service = checked_socket_service(remote->address);
    remote->fd = remote->has_tried ? checked_socket_open(serial, remote->address, NULL, error)
                                   : adb_open(serial, service, error);
    remote->has_tried = true;
    free(service);
    if (remote->fd < 0) {
        command->lost = error_is(error, ERROR_NOT_FOUND);
        if (command->lost)
            error_set(error, ERROR_IO, "%s is gone from the device", command->name);
        return false;
    }
    packet_write_text(remote->fd, TO_SUPERVISOR_SECRET, remote->secret);
    acknowledge(remote);
    return true;
}

static void apply(struct held_command *command, const struct packet *packet)
{
    struct device_command *remote = command->remote;
    const char *data = packet->data.items;
    uint64_t number;
    if (packet->kind == FROM_SUPERVISOR_OUTPUT || packet->kind == FROM_SUPERVISOR_ERRORS) {
        io_write_all(packet->kind == FROM_SUPERVISOR_OUTPUT ? remote->output : fileno(stderr), data,
                     packet->data.count);
    } else if (packet->kind == FROM_SUPERVISOR_HELD && text_to_number(data, INT32_MAX, &number)) {
        command->pid = number;
    } else if (packet->kind == FROM_SUPERVISOR_STARTED && !remote->failure) {
        command->released = !*data;
        remote->failure = *data ? xstrdup(data) : NULL;
    } else if (packet->kind == FROM_SUPERVISOR_TERMINATED) {
        remote->terminated = true;
    } else if (packet->kind == FROM_SUPERVISOR_EXITED && text_to_number(data, INT32_MAX, &number)) {
        command->exited = true;
        command->status = number;
    }
}

static void receive(struct held_command *command)
{
    struct device_command *remote = command->remote;
    struct packet packet = {0};
    if (packet_read(remote->fd, &packet)) {
        apply(command, &packet);
        remote->received += PACKET_HEADER_SIZE + packet.data.count;
        acknowledge(remote);
    } else {
        io_close(&remote->fd);
    }
    VEC_FREE(&packet.data);
}

static bool is_answered(const struct held_command *command, enum supervisor_packet request)
{
    return request == TO_SUPERVISOR_RELEASE ? command->released || command->remote->failure
           : request == TO_SUPERVISOR_END   ? command->exited
                                            : command->pid;
}

// Asks on each new connection, until the answer has come.
static bool request_until_answered(struct held_command *command, enum supervisor_packet request,
                                   struct error *error)
{
    struct device_command *remote = command->remote;
    while (!is_answered(command, request)) {
        if (attach(command, error))
            packet_write_text(remote->fd, request, "");
        else if (!connection_resume(remote->connection, error))
            return false;
        while (remote->fd >= 0 && !is_answered(command, request))
            receive(command);
    }
    return true;
}

static json_t *start_supervisor(const struct cable *cable, char *const *argv, bool detached,
                                struct error *error)
{
    char seconds[24];
    snprintf(seconds, sizeof seconds, "%" PRIu64, cable->timeout_ns / NS_PER_SECOND + TIMEOUT_MARGIN_SECONDS);
    VEC(const char *) words = {0};
    VEC_PUSH(&words, detached ? "hold-detached" : "hold");
    VEC_PUSH(&words, seconds);
    do
        VEC_PUSH(&words, *argv);
    while (*argv++);
    json_t *answer = pushed_call(cable->serial, words.items, NULL, error);
    VEC_FREE(&words);
    return answer;
}

bool held_command_begin(struct held_command *command, struct connection *connection, char *const *argv,
                        enum command_streams streams, struct error *error)
{
    if (!connection_cable(connection))
        return local_command_fork(command, argv, streams, error);
    json_t *answer = start_supervisor(connection_cable(connection), argv, streams == STREAMS_DETACHED, error);
    if (!answer)
        return false;
    const char *socket = "", *secret = "";
    json_unpack(answer, "{s:s,s:s}", "socket", &socket, "secret", &secret);
    *command = (struct held_command){.name = argv[0], .remote = NEW(struct device_command)};
    *command->remote = (struct device_command){
        .connection = connection,
        .address = xasprintf("@%s", socket),
        .secret = xstrdup(secret),
        .fd = -1,
        .output = streams == STREAMS_INHERITED ? fileno(stdout) : fileno(stderr),
    };
    json_decref(answer);
    if (request_until_answered(command, TO_SUPERVISOR_SECRET, error))
        return true;
    held_command_leave(command);
    return false;
}

bool held_command_release(struct held_command *command, struct error *error)
{
    if (!command->remote)
        return local_command_release(command, error);
    return request_until_answered(command, TO_SUPERVISOR_RELEASE, error) &&
           (command->released ||
            FAIL(error, ERROR_NOT_FOUND, "on %s, %s", connection_cable(command->remote->connection)->serial,
                 command->remote->failure));
}

bool held_command_has_exited(struct held_command *command)
{
    if (!command->remote)
        return local_command_has_exited(command);
    // The daemon's connection tells of a lost cable too, and is the one that waits for it.
    struct error ignored;
    for (int i = 0; i < MAX_PACKETS_AT_ONCE && !command->exited && !command->lost &&
                    attach(command, &ignored) && socket_await(command->remote->fd, 0);
         i++)
        receive(command);
    return command->exited || command->lost;
}

// The status may come from a device, so this host's macros and numbers do not apply.
int held_command_signal(const struct held_command *command)
{
    return command->exited ? command->status & 0x7f : 0;
}

const char *held_command_signal_name(const struct held_command *command)
{
    static const char *const names[] = {[1] = "Hangup",
                                        [2] = "Interrupt",
                                        [3] = "Quit",
                                        [4] = "Illegal instruction",
                                        [5] = "Trace/breakpoint trap",
                                        [6] = "Aborted",
                                        [7] = "Bus error",
                                        [8] = "Floating point exception",
                                        [9] = "Killed",
                                        [10] = "User defined signal 1",
                                        [11] = "Segmentation fault",
                                        [12] = "User defined signal 2",
                                        [13] = "Broken pipe",
                                        [14] = "Alarm clock",
                                        [15] = "Terminated",
                                        [24] = "CPU time limit exceeded",
                                        [25] = "File size limit exceeded",
                                        [31] = "Bad system call"};
    size_t number = held_command_signal(command);
    return number < COUNT_OF(names) && names[number] ? names[number] : "Other signal";
}

int held_command_shell_status(const struct held_command *command)
{
    if (!command->exited)
        return -1;
    return held_command_signal(command) ? 128 + held_command_signal(command) : command->status >> 8 & 0xff;
}

int held_command_fd(const struct held_command *command)
{
    return command->remote ? command->remote->fd : -1;
}

bool held_command_end(struct held_command *command)
{
    if (!command->remote)
        return local_command_end(command);
    struct error error;
    if (!request_until_answered(command, TO_SUPERVISOR_END, &error) && command->released)
        print_note("%s %s", command->name,
                   command->lost ? "is gone from the device, and how it ended is not known"
                                 : "may still be running on the device");
    bool terminated = command->remote->terminated;
    held_command_leave(command);
    return terminated;
}

void held_command_leave(struct held_command *command)
{
    struct device_command *remote = command->remote;
    // Closing with packets unread could reset the connection before this one is through.
    struct packet unread = {0};
    if (packet_write_text(remote->fd, TO_SUPERVISOR_LEAVE, ""))
        while (packet_read(remote->fd, &unread))
            continue;
    VEC_FREE(&unread.data);
    io_close(&remote->fd);
    free(remote->address);
    free(remote->secret);
    free(remote->failure);
    free(remote);
    command->remote = NULL;
    // Its pid must not be taken for one of this machine.
    command->lost = !command->exited;
}
