#include "client/device/transport/adb_shell.h"

#include <string.h>
#include <time.h>

#include "client/device/transport/adb.h"
#include "client/os/files.h"
#include "client/os/packet.h"
#include "client/text/print.h"
#include "common/base/io.h"
#include "common/base/text.h"

enum {
    SHELL_INPUT = 0,
    SHELL_OUTPUT = 1,
    SHELL_ERRORS = 2,
    SHELL_EXIT = 3,
    MAX_OUTPUT_SIZE = 64 << 10,
    SYNC_HEADER_SIZE = 8,
    SYNC_DATA_SIZE = 64 << 10,
    SYNC_PATH_SIZE = 1024,
    // The device's, whatever this host has.
    MODE_KIND_MASK = 0170000,
    MODE_REGULAR = 0100000,
    PROGRAM_MODE = MODE_REGULAR | 0755,
};

static void append(byte_list *text, const char *bytes, size_t size)
{
    memcpy(VEC_RESERVE(text, size + 1) + text->count, bytes, size);
    text->count += size;
    text->items[text->count] = '\0';
}

// Between single quotes, only a single quote means anything to a shell.
static char *shell_service(const char *const *argv)
{
    static const char start[] = "shell,v2,raw:exec", quote[] = "'\\''";
    byte_list service = {0};
    append(&service, start, strlen(start));
    for (; *argv; argv++) {
        append(&service, " '", 2);
        for (const char *next = *argv; *next; next++)
            append(&service, *next == '\'' ? quote : next, *next == '\'' ? strlen(quote) : 1);
        append(&service, "'", 1);
    }
    return service.items;
}

// Takes the whole lines out of `errors`. One that is not a note is kept as the complaint.
static void pass_on_notes(byte_list *errors, char *complaint, size_t complaint_size)
{
    for (char *end; (end = memchr(errors->items, '\n', errors->count));) {
        *end++ = '\0';
        if (text_starts_with(errors->items, NOTE_PREFIX))
            print_line(stderr, "%s", errors->items);
        else
            snprintf(complaint, complaint_size, ": %s", errors->items);
        errors->count -= end - errors->items;
        memmove(errors->items, end, errors->count);
    }
}

static bool fail_lost(const char *serial, struct error *error)
{
    return FAIL(error, ERROR_UNREACHABLE, "lost device %s; try again when it is back", serial);
}

// False until the first line is whole.
static bool offer_first_line(int fd, byte_list *output, const struct shell_prompt *prompt)
{
    const char *end = strchr(output->items, '\n');
    if (!end)
        return false;
    char *line = xstrndup(output->items, end - output->items);
    if (prompt->take(prompt->context, line)) {
        output->count -= end + 1 - output->items;
        memmove(output->items, end + 1, output->count + 1);
        packet_write_text(fd, SHELL_INPUT, "\n");
    }
    free(line);
    return true;
}

char *adb_shell_run(const char *serial, const char *const *argv, const struct shell_prompt *prompt,
                    struct error *error)
{
    char *service = shell_service(argv);
    int fd = adb_open(serial, service, error);
    free(service);
    if (fd < 0)
        return NULL;

    byte_list output = {0}, errors = {0};
    append(&output, "", 0);
    char complaint[256] = "";
    struct packet packet = {0};
    bool heard;
    while ((heard = packet_read(fd, &packet)) && packet.kind != SHELL_EXIT) {
        if (packet.kind == SHELL_OUTPUT && output.count < MAX_OUTPUT_SIZE) {
            append(&output, packet.data.items, packet.data.count);
            if (prompt && offer_first_line(fd, &output, prompt))
                prompt = NULL;
        } else if (packet.kind == SHELL_ERRORS && errors.count < MAX_OUTPUT_SIZE) {
            append(&errors, packet.data.items, packet.data.count);
            pass_on_notes(&errors, complaint, sizeof complaint);
        }
    }
    io_close(&fd);
    uint8_t status = heard ? packet.data.items[0] : 0;
    if (!heard)
        fail_lost(serial, error);
    else if (status)
        error_set(error, ERROR_NOT_FOUND, "%s exited with status %d on %s%s", argv[0], status, serial,
                  complaint);
    if (!heard || status)
        VEC_FREE(&output);
    else if (output.count && output.items[output.count - 1] == '\n')
        output.items[output.count - 1] = '\0';
    VEC_FREE(&errors);
    VEC_FREE(&packet.data);
    return output.items;
}

char *adb_shell_property(const char *serial, const char *name, struct error *error)
{
    return adb_shell_run(serial, (const char *[]){"getprop", name, NULL}, NULL, error);
}

// Without `data`, `number` is not a length.
static bool send_sync_request(int fd, const char id[4], const void *data, uint32_t number)
{
    uint8_t header[SYNC_HEADER_SIZE];
    memcpy(header, id, 4);
    packet_put_u32(header + 4, number);
    return io_write_all(fd, header, sizeof header) && (!data || io_write_all(fd, data, number));
}

static bool read_push_status(int fd, const char *serial, const char *destination, struct error *error)
{
    uint8_t header[SYNC_HEADER_SIZE];
    if (io_read_all(fd, header, sizeof header) != sizeof header)
        return fail_lost(serial, error);
    if (memcmp(header, "OKAY", 4) == 0)
        return true;
    char reason[256] = "";
    io_read_all(fd, reason, MIN(packet_get_u32(header + 4), sizeof reason - 1));
    return FAIL(error, ERROR_IO, "cannot write %s on %s: %s", destination, serial, reason);
}

// False if the file cannot be read. Why the device stopped listening is in its status.
static bool send_file(int fd, int file, const char *destination)
{
    char *request = xasprintf("%s,%d", destination, PROGRAM_MODE), piece[SYNC_DATA_SIZE];
    bool listening = send_sync_request(fd, "SEND", request, strlen(request));
    free(request);
    ssize_t size = 0;
    while (listening && (size = io_read_all(file, piece, sizeof piece)) > 0)
        listening = send_sync_request(fd, "DATA", piece, size);
    if (size == 0)
        send_sync_request(fd, "DONE", NULL, time(NULL));
    return size >= 0;
}

bool adb_shell_push(const char *serial, const char *path, const char *destination, struct error *error)
{
    int file = file_open(path);
    if (file < 0)
        return FAIL_ERRNO(error, "cannot read %s", path);
    int fd = adb_open(serial, "sync:", error);
    bool pushed = fd >= 0 &&
                  (send_file(fd, file, destination) || FAIL_ERRNO(error, "cannot read %s", path)) &&
                  read_push_status(fd, serial, destination, error);
    if (pushed)
        send_sync_request(fd, "QUIT", NULL, 0);
    io_close(&fd);
    io_close(&file);
    return pushed;
}

static int ask_about_file(const char *serial, const char id[4], const char *path, struct error *error)
{
    if (strlen(path) > SYNC_PATH_SIZE) {
        error_set(error, ERROR_LIMIT, "its path is longer than adb allows");
        return -1;
    }
    int fd = adb_open(serial, "sync:", error);
    if (fd >= 0 && !send_sync_request(fd, id, path, strlen(path))) {
        fail_lost(serial, error);
        io_close(&fd);
    }
    return fd;
}

bool adb_shell_file_size(const char *serial, const char *path, uint64_t *size, struct error *error)
{
    int fd = ask_about_file(serial, "STAT", path, error);
    // The id, then the mode, the size and the time; all 0 for a file that cannot be seen.
    uint8_t reply[16];
    bool answered =
        fd >= 0 && (io_read_all(fd, reply, sizeof reply) == sizeof reply || fail_lost(serial, error));
    io_close(&fd);
    if (!answered)
        return false;
    *size = packet_get_u32(reply + 8);
    return (packet_get_u32(reply + 4) & MODE_KIND_MASK) == MODE_REGULAR ||
           FAIL(error, ERROR_NOT_FOUND, "%s has no such file that adb may see", serial);
}

static bool receive_file(int fd, const char *serial, uint64_t size, int out, struct error *error)
{
    for (;;) {
        uint8_t header[SYNC_HEADER_SIZE];
        char piece[SYNC_DATA_SIZE];
        if (io_read_all(fd, header, sizeof header) != sizeof header)
            return fail_lost(serial, error);
        bool is_done = memcmp(header, "DONE", 4) == 0;
        size_t length = is_done ? 0 : packet_get_u32(header + 4);
        if (length > sizeof piece || io_read_all(fd, piece, length) != (ssize_t)length)
            return fail_lost(serial, error);
        if (!is_done && memcmp(header, "DATA", 4) != 0)
            return FAIL(error, ERROR_PERMISSION, "adb cannot read it on %s: %.*s", serial, (int)length,
                        piece);
        if (is_done || length > size)
            return (is_done && size == 0) || FAIL(error, ERROR_IO, "its size changed meanwhile");
        if (!io_write_all(out, piece, length))
            return FAIL_ERRNO(error, "cannot write its copy");
        size -= length;
    }
}

bool adb_shell_pull(const char *serial, const char *path, uint64_t size, int out, struct error *error)
{
    int fd = ask_about_file(serial, "RECV", path, error);
    bool pulled = fd >= 0 && receive_file(fd, serial, size, out, error);
    io_close(&fd);
    return pulled;
}
