// What an earlier run left on disk, and what perfd and the collector take in while they run. The first byte
// says which kind. All files are in a scratch folder, no setting is written, and no process is started or
// signalled.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/inputs/choosing.h"
#include "client/lab/transfer.h"
#include "client/load/naming/source_text.h"
#include "client/os/system.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/session_state.h"
#include "common/base/text.h"
#include "common/base/trigger_kind.h"
#include "common/recording/scanner.h"
#include "daemon/platform/ftrace/atrace.h"
#include "daemon/platform/ftrace/ftrace.h"
#include "daemon/platform/linux/children.h"
#include "daemon/platform/linux/log.h"
#include "daemon/recorder/channel/channel.h"
#include "daemon/recorder/triggers/trigger_monitor.h"
#include "daemon/sessions/sessions.h"
#include "daemon/spec/spec.h"
#include "daemon/tracer/tracer_parts.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/mutator.h"

// The first byte of a piece. Any other stands for a message, which is given its length here.
enum {
    RAW = '!',
    CHUNK = 'c', // a header and a plain payload, which are packed and given a good checksum
    NEW_FILE = 'f',
};

enum {
    PID = 5000000 // above any real thread's
};

static char scratch[] = "/tmp/perfd-fuzz-XXXXXX";
static struct {
    char tracefs[64], collection[64];
    struct event_base *loop;
    struct state_dir *live_dir, *crashed_dir;
    struct sessions *sessions;
    struct catalog *crashed;
} world;

// The catalogues would spend nearly all the time in these. They take the place of libc's, for SQLite too.
int fsync(__attribute__((unused)) int fd)
{
    return 0;
}

int fdatasync(int fd) __attribute__((alias("fsync")));

// Takes over `path`, and returns the file open at its end.
static int create(char *path, struct bytes content)
{
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && io_write_all(fd, content.next, content.left));
    free(path);
    return fd;
}

// Writes nothing for a piece that holds no chunk.
static void write_chunk(int fd, struct bytes piece, bool as_report)
{
    struct chunk_header header = {0};
    bytes_read(&piece, &header, sizeof header);
    Perfd__Chunk *payload = piece.next ? perfd__chunk__unpack(NULL, piece.left, piece.next) : NULL;
    if (!payload)
        return;
    Perfd__RecorderReport report = PERFD__RECORDER_REPORT__INIT;
    report.body_case = PERFD__RECORDER_REPORT__BODY_CHUNK;
    Perfd__RecorderChunk chunk = PERFD__RECORDER_CHUNK__INIT;
    chunk.whole = chunk_encode(header, payload);
    report.chunk = &chunk;
    if (as_report)
        message_write(fd, &report.base);
    else
        io_write_all(fd, chunk.whole.data, chunk.whole.len);
    free(chunk.whole.data);
    message_free(payload);
}

// A socket that has all the pieces to give, and then ends. The caller closes both ends.
static void open_talker(struct bytes input, int ends[2])
{
    int all = file_of((struct bytes){0});
    while (input.left) {
        struct bytes piece = next_piece(&input);
        uint8_t kind = next_byte(&piece);
        if (kind == CHUNK) {
            write_chunk(all, piece, true);
            continue;
        }
        io_write_all(all, &(uint32_t){__builtin_bswap32(piece.left)}, kind == RAW ? 0 : MESSAGE_PREFIX_SIZE);
        io_write_all(all, piece.next, piece.left);
    }
    // In one write, since a socket has room for only a few hundred.
    static uint8_t bytes[64 << 10];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(io_write_all(ends[1], bytes, io_read_at(all, bytes, sizeof bytes, 0)));
    shutdown(ends[1], SHUT_WR);
    close(all);
}

// ---- The trace journal, and the settings that the tracer finds

static struct bytes properties;

WRAP(tracefs_root);
const char *__wrap_tracefs_root(struct error *error)
{
    (void)error;
    return world.tracefs;
}

WRAP(tracefs_write);
bool __wrap_tracefs_write(const char *folder, const char *name, const char *value)
{
    touch(value);
    const char *place = folder + strlen(world.tracefs);
    REQUIRE((!*place || strcmp(place, "/" FTRACE_INIT_INSTANCE) == 0) && ftrace_is_own_setting(name));
    return true;
}

WRAP(rmdir);
int __wrap_rmdir(const char *path)
{
    REQUIRE(text_starts_with(path, scratch) && !strstr(path, "/../") && !text_ends_with(path, "/.."));
    if (!text_starts_with(path, world.tracefs))
        return __real_rmdir(path);
    const char *place = path + strlen(world.tracefs);
    REQUIRE(text_starts_with(place, "/instances/perfd-") && !strchr(place + strlen("/instances/"), '/'));
    return 0;
}

// Each getprop prints the next piece.
WRAP(program_run);
char *__wrap_program_run(char *const argv[], bool *succeeded, struct error *error)
{
    (void)error;
    REQUIRE(!text_ends_with(argv[0], "setprop") || text_starts_with(argv[1], ATRACE_PROPERTIES));
    *succeeded = true;
    return text_ends_with(argv[0], "getprop") ? text_of(next_piece(&properties)) : xstrdup("");
}

static void fuzz_journal(struct bytes input)
{
    // A message is the sum of its parts, so this makes it one of this boot.
    char boot_id[64] = "";
    io_read_text(boot_id, sizeof boot_id, "/proc/sys/kernel/random/boot_id");
    ProtobufCBinaryData boot = message_pack(
        &(Perfd__Journal){PROTOBUF_C_MESSAGE_INIT(&perfd__journal__descriptor), .boot_id = boot_id}.base);
    struct bytes entries = next_piece(&input);
    int fd = file_of((struct bytes){0});
    uint32_t length = __builtin_bswap32(boot.len + entries.left - MIN(entries.left, 1));
    if (next_byte(&entries) != RAW)
        REQUIRE(io_write_all(fd, &length, sizeof length) && io_write_all(fd, boot.data, boot.len));
    REQUIRE(io_write_all(fd, entries.next, entries.left) && lseek(fd, 0, SEEK_SET) == 0);
    free(boot.data);
    close(create(xasprintf("%s/tracing_on", world.tracefs), next_piece(&input)));
    close(create(xasprintf("%s/trace_clock", world.tracefs), next_piece(&input)));
    properties = input;

    struct categories categories = {journal_open(fd)};
    REQUIRE(lseek(fd, 0, SEEK_END) == 0);
    struct error error;
    struct subscriber subscriber = {.request = &(Perfd__TraceRequest){.tags = 2, .app = "a.b"}};
    journal_set(categories.journal, PLACE_TOP_LEVEL, "trace_clock", "mono", &error);
    categories_update(&categories, &(subscriber_list){&(struct subscriber *){&subscriber}, 1, 1}, &error);
    categories_update(&categories, &(subscriber_list){0}, &error);
    journal_restore(categories.journal, PLACE_TOP_LEVEL);
    REQUIRE(lseek(fd, 0, SEEK_END) == 0);
    journal_close(categories.journal);
}

// ---- A recorder's reports

static struct {
    int socket; // -1 once it has been started
    child_exit_handler *on_exit;
    void *context;
} recorder = {.socket = -1};

static session_list ended;

WRAP(children_spawn);
bool __wrap_children_spawn(struct children *children, const struct program *program,
                           child_exit_handler *on_exit, void *context, struct child *child,
                           struct error *error)
{
    (void)children;
    if (recorder.socket < 0)
        return FAIL(error, ERROR_IO, "cannot run %s", program->path);
    *child = (struct child){PID, dup(recorder.socket), recorder.socket};
    recorder = (__typeof__(recorder)){-1, on_exit, context};
    return true;
}

static void on_session_changed(void *unused, const Perfd__Session *session, const struct error *failure)
{
    (void)unused;
    REQUIRE(!failure || (*failure->code && *failure->message));
    if (!failure && state_is_final(session->state) && !session->removed)
        VEC_PUSH(&ended, message_copy(&session->base));
}

// A client's library refuses a whole reply for one string that is not UTF-8.
static void check_ended(const Perfd__Session *session)
{
    REQUIRE(*session->reason && text_is_utf8(session->reason) && text_is_utf8(session->message));
    REQUIRE(!session->trigger || text_is_utf8(session->trigger->text));
    for (size_t i = 0; i < session->n_notes; i++)
        REQUIRE(text_is_utf8(session->notes[i]));

    struct error error;
    int fd = sessions_open_recording(world.sessions, session->id, &error);
    struct scanner *scanner = scanner_open(fd, session->id, &error);
    REQUIRE(scanner);
    struct scanned_chunk chunk;
    uint64_t bytes = 0, samples = 0;
    for (; scanner_next(scanner, &chunk, &error) == SCAN_CHUNK; bytes = chunk.offset + chunk.size)
        samples += chunk.header.samples;
    REQUIRE(bytes == session->bytes && samples == session->samples);
    scanner_close(scanner);
    close(fd);
}

// It has one recorder. The byte makes it a ring, and gives it the smallest size limit.
static Perfd__Spec *spec_for(uint8_t choice)
{
    Perfd__TriggerRule rule = PERFD__TRIGGER_RULE__INIT, *rules = &rule;
    rule.kind = TRIGGER_KIND(DEATH);
    Perfd__Spec spec = PERFD__SPEC__INIT;
    spec.process = "absent";
    spec.sources = (char *[]){"resources"};
    spec.n_sources = 1;
    spec.trigger_on = &rules;
    spec.n_trigger_on = choice & 1;
    spec.ring_ns = choice & 1 ? NS_PER_SECOND : 0;
    spec.max_bytes = choice & 2 ? 16 << 10 : 0;
    return message_copy(&spec.base);
}

static void fuzz_recorder(struct bytes input)
{
    struct error error;
    Perfd__Spec *spec = spec_for(next_byte(&input));
    int ends[2];
    open_talker(input, ends);
    recorder.socket = ends[0];
    Perfd__Session *started = sessions_start(world.sessions, spec, "", &error);
    REQUIRE(started);
    recorder.on_exit(0, recorder.context);
    while (sessions_live_count(world.sessions))
        event_base_loop(world.loop, EVLOOP_ONCE);
    event_base_loop(world.loop, EVLOOP_NONBLOCK);

    VEC_EACH (session, &ended) {
        check_ended(*session);
        message_free(sessions_remove(world.sessions, (*session)->id, "", &error));
        message_free(*session);
    }
    VEC_FREE(&ended);
    Perfd__Status left = PERFD__STATUS__INIT;
    REQUIRE(sessions_status(world.sessions, &left, &error) && !left.sessions && !left.lost_samples);
    message_free(started);
    message_free(spec);
    close(ends[1]);
}

// ---- A recording and a ring's files, after a crash

static bool disk_is_full;

WRAP(state_dir_has_room);
bool __wrap_state_dir_has_room(const struct state_dir *dir, uint64_t bytes)
{
    (void)dir, (void)bytes;
    return !disk_is_full;
}

// The pieces go to the recording, and from the first new file on to the ring's folder.
static void fuzz_restart(struct bytes input)
{
    uint8_t choice = next_byte(&input);
    struct error error;
    struct catalog *catalog = world.crashed;
    Perfd__Session running = PERFD__SESSION__INIT;
    running.id = "a";
    running.state = PERFD__STATE__STATE_RUNNING;
    running.spec = spec_for(choice);
    REQUIRE(catalog_add(catalog, &running, &(struct request_key){.text = ""}, &error));

    char *ring = state_dir_ring_path(world.crashed_dir, running.id);
    REQUIRE(stored_file_make_folder(ring, &error));
    int recording = create(state_dir_recording_path(world.crashed_dir, running.id), (struct bytes){0});
    int fd = dup(recording);
    while (input.left) {
        struct bytes piece = next_piece(&input);
        uint8_t kind = next_byte(&piece);
        if (kind == NEW_FILE) {
            close(fd);
            fd = create(xasprintf("%s/%03u", ring, next_byte(&piece)), (struct bytes){0});
        } else if (kind == CHUNK) {
            write_chunk(fd, piece, false);
        } else {
            io_write_all(fd, piece.next, piece.left);
        }
    }
    close(fd);

    disk_is_full = choice & 4;
    REQUIRE(repair_state(world.crashed, world.crashed_dir, &error));
    disk_is_full = false;
    Perfd__Session *repaired = catalog_find(catalog, running.id, &error);
    REQUIRE(repaired && state_is_final(repaired->state) &&
            repaired->bytes <= (uint64_t)lseek(recording, 0, SEEK_END));
    REQUIRE(catalog_retract(catalog, running.id, &error));
    system_remove_tree(ring);
    free(ring);
    close(recording);
    message_free(repaired);
    message_free(running.spec);
}

// ---- A ring's trace events

// Odd threads have gone.
WRAP(kill);
int __wrap_kill(pid_t pid, int number)
{
    REQUIRE(number == 0);
    errno = ESRCH;
    return -(pid & 1);
}

WRAP(channel_report_trigger);
void __wrap_channel_report_trigger(Perfd__RecorderTrigger *trigger)
{
    REQUIRE(trigger->count && text_is_utf8(trigger->text));
}

// A piece is an event's kind, milliseconds since the last, its thread, its values and its text. An empty one
// ends the segment.
static void fuzz_trigger_monitor(struct bytes input)
{
    Perfd__TriggerRule rules[] = {{.kind = TRIGGER_KIND(LOOPER), .threshold_ns = NS_PER_MS, .name = "main"},
                                  {.kind = TRIGGER_KIND(BINDER), .threshold_ns = NS_PER_MS, .name = ""},
                                  {.kind = TRIGGER_KIND(MARKER), .name = "draw"}};
    Perfd__Spec spec = PERFD__SPEC__INIT;
    spec.system_wide = true;
    spec.ring_ns = NS_PER_SECOND;
    spec.n_trigger_on = COUNT_OF(rules);
    spec.trigger_on = (Perfd__TriggerRule *[]){&rules[0], &rules[1], &rules[2]};
    spec_fill_defaults(&spec);
    Perfd__RecorderConfig config = {.stream = 1, .spec = &spec, .driver = "tracing"};
    note_list notes = {0};
    struct error error;
    struct stream *stream = stream_open(&config, &notes, &error);
    struct trigger_monitor *trigger_monitor = trigger_monitor_new(&config, stream);
    stream_begin(stream);
    stream_let_write(stream, ftrace_sources());
    uint64_t now = monotonic_ns();
    while (input.left) {
        struct bytes piece = next_piece(&input);
        if (!piece.left) {
            stream_reach(stream, now);
            trigger_monitor_work(trigger_monitor);
            stream_finish(stream);
            continue;
        }
        struct trace_event event = {.kind = next_byte(&piece) % perfd__trace_kind__descriptor.n_values};
        event.time_ns = now += (int8_t)next_byte(&piece) * NS_PER_MS;
        event.tid = bytes_u32(&piece);
        bytes_read(&piece, event.values, sizeof event.values);
        char *text = piece.left ? text_of(piece) : NULL;
        event.name = text;
        stream_add_trace(stream, &event);
        free(text);
    }
    trigger_monitor_finish(trigger_monitor);
    stream_finish(stream);
    trigger_monitor_free(trigger_monitor);
    stream_close(stream);
}

// ---- A device's replies to the collector

static void check_arrival(const struct transfer *transfer, const struct arrival *arrival)
{
    struct error error;
    REQUIRE(!arrival->file.bytes || (arrival->file.bytes == arrival->session->bytes &&
                                     stored_file_verify(collection_folder(transfer->collection),
                                                        arrival->session->id, arrival->file, &error)));
}

// The first piece is what an earlier download left of the session "a".
static void fuzz_collector(struct bytes input)
{
    static atomic_bool stops;
    struct error error = {0};
    struct transfer transfer = {collection_open_to_write(world.collection, &error), "phone", .stops = &stops,
                                check_arrival};
    REQUIRE(transfer.collection);
    close(create(xasprintf("%s/partial/a.part", world.collection), next_piece(&input)));
    int ends[2];
    open_talker(input, ends);
    struct connection *connection = connection_open(ends[0], "phone", &error);
    if (connection)
        transfer_run(&transfer, connection, &error);
    connection_close(connection);
    close(ends[1]);

    struct recording_group group = {0};
    REQUIRE(choosing_add(&group, world.collection, &error) && group.names.count <= transfer.recordings);
    choosing_free(&group);
    collection_close(transfer.collection);
    REQUIRE(system_remove_tree(world.collection));
}

// ---- Source files

static void fuzz_source_text(struct bytes input)
{
    int fd = file_of(input);
    struct source_text text = source_text_find(path_of(fd).text, &(string_list){0});
    for (uint64_t line = 1; source_text_line(&text, line); line++)
        REQUIRE(!strpbrk(source_text_line(&text, line), "\t\r\n"));
    source_text_free(&text);
    close(fd);
}

// ---- All kinds

static void close_world(void)
{
    sessions_close(world.sessions);
    catalog_close(world.crashed);
    state_dir_close(world.live_dir);
    state_dir_close(world.crashed_dir);
    event_base_free(world.loop);
    system_remove_tree(scratch);
}

static struct state_dir *open_state_dir(const char *name)
{
    struct error error;
    char *path = xasprintf("%s/%s", scratch, name);
    struct state_dir *dir = state_dir_open(path, &error);
    REQUIRE(dir);
    free(path);
    return dir;
}

static void open_world(void)
{
    struct error error;
    log_set_quiet(true);
    REQUIRE(mkdtemp(scratch));
    snprintf(world.tracefs, sizeof world.tracefs, "%s/tracefs", scratch);
    snprintf(world.collection, sizeof world.collection, "%s/collection", scratch);
    REQUIRE(stored_file_make_folder(world.tracefs, &error));
    world.loop = must_allocate(event_base_new());
    REQUIRE(world.sessions = sessions_open(world.loop, world.live_dir = open_state_dir("live"), &error));
    REQUIRE(world.crashed = catalog_open(world.crashed_dir = open_state_dir("crashed"), &error));
    sessions_observe(world.sessions, on_session_changed, NULL);
    atexit(close_world);
}

// Inputs name a row by its place, so add at the end.
static const struct {
    void (*fuzz)(struct bytes input);
    struct message_pieces messages;
} kinds[] = {
    {fuzz_journal, {&perfd__journal__descriptor, 1, 1}},
    {fuzz_recorder, {&perfd__recorder_report__descriptor, 2, 1}},
    {fuzz_restart, {&perfd__chunk__descriptor, 2, 1 + sizeof(struct chunk_header)}},
    {fuzz_trigger_monitor, {0}},
    {fuzz_collector, {&perfd__reply__descriptor, 1, 1}},
    {fuzz_source_text, {0}},
};

void fuzz(struct bytes input)
{
    if (!world.loop)
        open_world();
    uint8_t choice = next_byte(&input);
    kinds[choice % COUNT_OF(kinds)].fuzz(input);
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    struct message_pieces messages = kinds[(size ? *data : 0) % COUNT_OF(kinds)].messages;
    return messages.type ? mutate_messages(messages, data, size, room, seed)
                         : LLVMFuzzerMutate(data, size, room);
}
