#include "client/os/linux/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "client/os/interrupts.h"
#include "client/os/linux/local_command.h"
#include "client/os/packet.h"
#include "client/os/sockets.h"
#include "client/os/system.h"
#include "common/base/address.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

enum {
    // Past this, the command's writes wait for the host.
    MAX_UNRECEIVED_SIZE = 16 << 20,
    PIECE_SIZE = 32 << 10,
    // What a pipe can be made to hold.
    MAX_PIECES_AT_EXIT = (1 << 20) / PIECE_SIZE,
    REQUEST_TIMEOUT_SECONDS = 5,
    ALONE_POLL_MS = 1000,
};

struct supervisor {
    struct held_command command;
    struct token secret;
    int listener, host, signals;
    int streams[2]; // the command's output and errors
    // The packets for the host, from offset `base`.
    byte_list journal;
    uint64_t base, received, sent;
    uint64_t alone_since_ns;
    bool release_tried, exit_told, leaving;
};

static uint64_t journal_end(const struct supervisor *supervisor)
{
    return supervisor->base + supervisor->journal.count;
}

static void tell(struct supervisor *supervisor, enum supervisor_packet kind, const char *text)
{
    packet_append(&supervisor->journal, kind, text, strlen(text));
}

static void tell_number(struct supervisor *supervisor, enum supervisor_packet kind, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    tell(supervisor, kind, text);
}

static bool read_stream(struct supervisor *supervisor, size_t index)
{
    char piece[PIECE_SIZE];
    ssize_t size = read(supervisor->streams[index], piece, sizeof piece);
    if (size > 0)
        packet_append(&supervisor->journal, FROM_SUPERVISOR_OUTPUT + index, piece, size);
    else if (size == 0)
        io_close(&supervisor->streams[index]);
    return size > 0;
}

static void notice_exit(struct supervisor *supervisor)
{
    if (supervisor->exit_told || !local_command_has_exited(&supervisor->command))
        return;
    for (size_t i = 0; i < COUNT_OF(supervisor->streams); i++)
        for (int pieces = 0; pieces < MAX_PIECES_AT_EXIT && read_stream(supervisor, i);)
            pieces++;
    tell_number(supervisor, FROM_SUPERVISOR_EXITED, supervisor->command.status);
    supervisor->exit_told = true;
}

static bool note_received(struct supervisor *supervisor, const char *text)
{
    uint64_t received;
    if (!text_to_number(text, journal_end(supervisor), &received) || received < supervisor->received)
        return false;
    supervisor->received = received;
    supervisor->sent = MAX(supervisor->sent, received);
    size_t done = received - supervisor->base;
    // Seldom enough that the moving costs no more than the writing did.
    if (done > supervisor->journal.count / 2) {
        supervisor->journal.count -= done;
        memmove(supervisor->journal.items, supervisor->journal.items + done, supervisor->journal.count);
        supervisor->base = received;
    }
    return true;
}

static void lose_host(struct supervisor *supervisor)
{
    io_close(&supervisor->host);
    supervisor->alone_since_ns = monotonic_ns();
}

// The new connection replaces the old, whose end adbd may not have noticed.
static void accept_host(struct supervisor *supervisor)
{
    int fd = accept(supervisor->listener, NULL, NULL);
    socket_limit_waiting(fd, REQUEST_TIMEOUT_SECONDS * NS_PER_SECOND);
    struct packet packet = {0};
    if (packet_read(fd, &packet) && strcmp(packet.data.items, supervisor->secret.text) == 0 &&
        packet_read(fd, &packet) && note_received(supervisor, packet.data.items)) {
        io_close(&supervisor->host);
        supervisor->host = fd;
        supervisor->sent = supervisor->received;
    } else {
        io_close(&fd);
    }
    VEC_FREE(&packet.data);
}

// A host that lost its cable may ask again.
static void handle_request(struct supervisor *supervisor)
{
    struct packet packet = {0};
    struct error error;
    if (!packet_read(supervisor->host, &packet)) {
        lose_host(supervisor);
    } else if (packet.kind == TO_SUPERVISOR_RECEIVED) {
        note_received(supervisor, packet.data.items);
    } else if (packet.kind == TO_SUPERVISOR_RELEASE && !supervisor->release_tried) {
        supervisor->release_tried = true;
        tell(supervisor, FROM_SUPERVISOR_STARTED,
             local_command_release(&supervisor->command, &error) ? "" : error.message);
    } else if (packet.kind == TO_SUPERVISOR_END && local_command_end(&supervisor->command)) {
        tell(supervisor, FROM_SUPERVISOR_TERMINATED, "");
    } else if (packet.kind == TO_SUPERVISOR_LEAVE) {
        supervisor->leaving = true;
    }
    VEC_FREE(&packet.data);
}

static void send_journal(struct supervisor *supervisor)
{
    ssize_t size = send(supervisor->host, supervisor->journal.items + (supervisor->sent - supervisor->base),
                        journal_end(supervisor) - supervisor->sent, MSG_DONTWAIT);
    // The end of a connection shows in reading, after any last request.
    supervisor->sent += MAX(size, 0);
}

static void give_up_on_host(struct supervisor *supervisor)
{
    io_close(&supervisor->listener);
    supervisor->journal.count = 0;
    supervisor->base = supervisor->received;
    supervisor->leaving = !supervisor->command.released || supervisor->command.exited;
}

static void serve_once(struct supervisor *supervisor)
{
    bool has_room = journal_end(supervisor) - supervisor->received < MAX_UNRECEIVED_SIZE;
    struct pollfd waits[] = {
        {.fd = has_room ? supervisor->streams[0] : -1, .events = POLLIN},
        {.fd = has_room ? supervisor->streams[1] : -1, .events = POLLIN},
        {.fd = supervisor->host,
         .events = POLLIN | (supervisor->sent < journal_end(supervisor) ? POLLOUT : 0)},
        {.fd = supervisor->listener, .events = POLLIN},
        {.fd = supervisor->signals, .events = POLLIN},
    };
    poll(waits, COUNT_OF(waits), supervisor->host < 0 ? ALONE_POLL_MS : -1);
    for (size_t i = 0; i < COUNT_OF(supervisor->streams); i++)
        if (waits[i].revents)
            read_stream(supervisor, i);
    if (waits[2].revents & POLLOUT)
        send_journal(supervisor);
    if (waits[2].revents & ~POLLOUT)
        handle_request(supervisor);
    if (waits[3].revents)
        accept_host(supervisor);
    if (interrupts_take())
        local_command_end(&supervisor->command);
    notice_exit(supervisor);
}

// The command inherits the pipes as this process's own streams.
static bool fork_command(struct supervisor *supervisor, char *const *argv, bool detached)
{
    for (size_t i = 0; i < COUNT_OF(supervisor->streams); i++) {
        int ends[2];
        if (!io_pipe(ends) || dup2(ends[1], STDOUT_FILENO + i) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
            return false;
        close(ends[1]);
        supervisor->streams[i] = ends[0];
    }
    struct error unused;
    return dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
           local_command_fork(&supervisor->command, argv, detached ? STREAMS_DETACHED : STREAMS_INHERITED,
                              &unused);
}

static _Noreturn void supervise(struct supervisor *supervisor, char *const *argv, bool detached,
                                uint64_t timeout_ns)
{
    setsid();
    supervisor->signals = interrupts_catch();
    if (!fork_command(supervisor, argv, detached))
        _exit(EXIT_FAILURE);
    tell_number(supervisor, FROM_SUPERVISOR_HELD, supervisor->command.pid);
    lose_host(supervisor);
    while (!supervisor->leaving) {
        serve_once(supervisor);
        if (supervisor->host < 0 && monotonic_ns() - supervisor->alone_since_ns > timeout_ns)
            give_up_on_host(supervisor);
    }
    // A command that is still held sees its gate close, and exits.
    _exit(EXIT_SUCCESS);
}

json_t *supervisor_start(char *const *argv, bool detached, uint64_t timeout_ns, struct error *error)
{
    struct supervisor supervisor = {.secret = system_token(), .host = -1};
    char *name = xasprintf("@perfctl-%s", system_token().text);
    struct address address;
    supervisor.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool listening = address_parse(name, &address, error) &&
                     bind(supervisor.listener, (struct sockaddr *)&address.socket, address.length) == 0 &&
                     listen(supervisor.listener, SOMAXCONN) == 0;
    pid_t pid = listening ? fork() : -1;
    if (pid == 0)
        supervise(&supervisor, argv, detached, timeout_ns);
    if (pid < 0)
        error_set_errno(error, "cannot run %s", argv[0]);
    io_close(&supervisor.listener);
    json_t *answer =
        pid < 0 ? NULL : json_pack("{s:s,s:s}", "socket", name + 1, "secret", supervisor.secret.text);
    free(name);
    return answer;
}
