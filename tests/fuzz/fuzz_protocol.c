// A client's requests, to a daemon in this process that can start no recorder. Each piece is a request, which
// is given its length here, or with the mark bytes that are sent as they are.
#include <sqlite3.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/os/system.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/program.h"
#include "daemon/control/client.h"
#include "daemon/platform/linux/log.h"
#include "daemon/platform/linux/message_buffer.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/mutator.h"

#define RAW '!'

enum {
    STORED_SESSIONS = 3,
    IDLE_TURNS = 3,
};

// Opening it takes far longer than an input does, so it is kept until one changes its catalogue.
static struct {
    char folder[32];
    struct event_base *loop;
    struct state_dir *dir;
    struct service service;
    struct client *client;
    uint8_t randomness;
    bool changed;
} server;

// A recorder is the daemon's own binary, which here would be another fuzzer.
WRAP(program_spawn);
bool __wrap_program_spawn(const struct program *program, struct child *child, struct error *error)
{
    (void)child;
    return FAIL(error, ERROR_IO, "cannot run %s", program->path);
}

// So that seeds can name the stored sessions.
WRAP(getrandom);
ssize_t __wrap_getrandom(void *bytes, size_t size, unsigned flags)
{
    (void)flags;
    memset(bytes, server.randomness++, size);
    return size;
}

// These take the place of libc's, for SQLite too.
int fsync(int fd)
{
    (void)fd;
    return 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

static void on_row_changed(void *unused, int operation, const char *database, const char *table,
                           sqlite3_int64 row)
{
    (void)unused, (void)operation, (void)database, (void)table, (void)row;
    server.changed = true;
}

static int watch_database(sqlite3 *database)
{
    sqlite3_update_hook(database, on_row_changed, NULL);
    return SQLITE_OK;
}

static void on_session_changed(void *unused, const Perfd__Session *session, const struct error *failure)
{
    (void)unused;
    if (server.client)
        client_notice(server.client, session, failure);
}

static void close_server(void)
{
    if (!server.loop)
        return;
    sessions_close(server.service.sessions);
    schedules_close(server.service.schedules);
    state_dir_close(server.dir);
    event_base_free(server.loop);
    system_remove_tree(server.folder);
    server.loop = NULL;
}

static void open_server(void)
{
    if (!*server.folder) {
        sqlite3_auto_extension((void (*)(void))watch_database);
        log_set_quiet(true);
        atexit(close_server);
    }
    struct error error = {"skipped", "it was not due"};
    strcpy(server.folder, "/tmp/perfd-fuzz-XXXXXX");
    REQUIRE(mkdtemp(server.folder) && (server.dir = state_dir_open(server.folder, &error)));
    server.loop = must_allocate(event_base_new());
    server.randomness = 0;
    struct sessions *sessions = server.service.sessions = sessions_open(server.loop, server.dir, &error);
    REQUIRE(sessions && (server.service.schedules = schedules_open(server.loop, sessions, true, &error)));
    sessions_observe(sessions, on_session_changed, NULL);
    for (int i = 0; i < STORED_SESSIONS; i++)
        REQUIRE(
            sessions_add_unrun(sessions, &(Perfd__Spec)PERFD__SPEC__INIT, i ? "" : "key", &error, i, &error));
    server.changed = false;
}

static struct evbuffer *frame_requests(struct bytes input)
{
    struct evbuffer *requests = must_allocate(evbuffer_new());
    while (input.left) {
        struct bytes piece = next_piece(&input);
        bool is_raw = next_byte(&piece) == RAW;
        evbuffer_add(requests, &(uint32_t){__builtin_bswap32(piece.left)}, is_raw ? 0 : MESSAGE_PREFIX_SIZE);
        evbuffer_add(requests, piece.next, piece.left);
    }
    return requests;
}

static void check_replies(struct evbuffer *replies)
{
    struct error error;
    for (Perfd__Reply *reply;; message_free(reply)) {
        REQUIRE(
            message_buffer_take(replies, &perfd__reply__descriptor, SIZE_MAX, (void **)&reply, NULL, &error));
        if (!reply)
            break;
        REQUIRE(reply->body_case != PERFD__REPLY__BODY_ERROR ||
                (*reply->error->code && *reply->error->message));
    }
    REQUIRE(evbuffer_get_length(replies) == 0);
}

static void do_nothing(evutil_socket_t fd, short events, void *unused)
{
    (void)fd, (void)events, (void)unused;
}

void fuzz(struct bytes input)
{
    if (!server.loop)
        open_server();
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    struct event *tidy = event_new(server.loop, -1, 0, do_nothing, NULL);
    server.client = client_new(server.loop, ends[1], &server.service, tidy, false, false);
    struct evbuffer *requests = frame_requests(input), *replies = must_allocate(evbuffer_new());
    for (int idle = 0; idle < IDLE_TURNS; idle++) {
        bool sent = evbuffer_write(requests, ends[0]) > 0;
        event_base_loop(server.loop, EVLOOP_NONBLOCK);
        if (evbuffer_read(replies, ends[0], -1) > 0 || sent)
            idle = 0;
    }
    check_replies(replies);

    client_free(server.client);
    server.client = NULL;
    event_free(tidy);
    event_base_loop(server.loop, EVLOOP_NONBLOCK);
    evbuffer_free(requests);
    evbuffer_free(replies);
    close(ends[0]);
    REQUIRE(sessions_live_count(server.service.sessions) == 0);
    if (server.changed)
        close_server();
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    struct message_pieces layout = {&perfd__request__descriptor, 0, 1};
    return mutate_messages(layout, data, size, room, seed);
}
