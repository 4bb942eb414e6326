#include "client/device/transport/adb.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/os/android_sdk.h"
#include "client/os/sockets.h"
#include "client/os/system.h"
#include "client/text/print.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/program.h"
#include "common/base/text.h"

enum {
    MAX_REQUEST_SIZE = 0xffff,
};

#define ANSWER_TIMEOUT_NS (30 * NS_PER_SECOND)
#define MAX_SILENCE_NS (86400 * NS_PER_SECOND)

// The whole process's, as the server's address is.
static uint64_t silence_limit_ns;

static char *server_address(void)
{
    const char *socket = system_variable("ADB_SERVER_SOCKET", NULL);
    return socket ? xstrdup(socket)
                  : xasprintf("tcp:%s:%s", system_variable("ANDROID_ADB_SERVER_ADDRESS", "localhost"),
                              system_variable("ANDROID_ADB_SERVER_PORT", "5037"));
}

static const char *after(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

// `place` is PORT, HOST:PORT or [HOST]:PORT.
static bool connect_by_tcp(const char *place, int *fd, struct error *error)
{
    const char *colon = strrchr(place, ':'), *port = colon ? colon + 1 : place;
    uint64_t number;
    if (!text_to_number(port, UINT16_MAX, &number) || number == 0)
        return FAIL(error, ERROR_USAGE,
                    "'%s' is not a port; check ADB_SERVER_SOCKET and ANDROID_ADB_SERVER_PORT", port);
    bool bracketed = colon && place[0] == '[' && colon[-1] == ']';
    char *host = xstrndup(place + bracketed, colon ? colon - place - 2 * bracketed : 0);
    const char *why_unknown;
    *fd = socket_connect_tcp(*host ? host : "localhost", number, &why_unknown);
    free(host);
    return !why_unknown ||
           FAIL(error, ERROR_UNREACHABLE, "cannot find the adb server at %s: %s", place, why_unknown);
}

// Where nothing listens, this succeeds, with `fd` -1 and errno set.
static bool try_server(const char *text, int *fd, struct error *error)
{
    *fd = -1;
    if (after(text, "tcp:"))
        return connect_by_tcp(after(text, "tcp:"), fd, error);
    const char *name = after(text, "localabstract:"), *path = after(text, "localfilesystem:");
    if (!name && !path)
        return FAIL(
            error, ERROR_USAGE,
            "ADB_SERVER_SOCKET is '%s', which is not tcp:PORT, tcp:HOST:PORT, localfilesystem:PATH or "
            "localabstract:NAME",
            text);
    char *spelling = name ? xasprintf("@%s", name) : xstrdup(path);
    bool valid = socket_connect_local(spelling, fd, error);
    free(spelling);
    return valid;
}

// Whether an adb ran, whatever came of it.
static bool run_start_server(struct error *error)
{
    string_list programs = {0};
    VEC_PUSH(&programs, xstrdup("adb"));
    android_sdk_add_platform_tool(&programs, "adb");
    bool ran = false, is_absent = true;
    for (size_t i = 0; is_absent && i < programs.count; i++) {
        bool started;
        char *output = program_run((char *[]){programs.items[i], "start-server", NULL}, &started, error);
        ran = output != NULL;
        is_absent = !ran && error_is(error, ERROR_NOT_FOUND);
        free(output);
    }
    string_list_free(&programs);
    if (is_absent) {
        char *places = android_sdk_places();
        error_set(error, ERROR_NOT_FOUND, "adb is not %s", places);
        free(places);
    }
    return ran;
}

static bool start_server_at(const char *address, int *fd, struct error *error)
{
    if (!run_start_server(error))
        return FAIL(error, ERROR_UNREACHABLE,
                    "no adb server answers at %s, and %s; install adb, or set ANDROID_HOME", address,
                    error->message);
    if (!try_server(address, fd, error))
        return false;
    if (*fd >= 0)
        print_note("started the adb server");
    return *fd >= 0 || FAIL(error, ERROR_UNREACHABLE,
                            "no adb server answers at %s (%s); 'adb start-server' shows why none starts",
                            address, strerror(errno));
}

void adb_limit_silence(uint64_t ns)
{
    silence_limit_ns = MIN(ns, MAX_SILENCE_NS);
}

static bool connect_to_server(bool start, int *fd, struct error *error)
{
    char *address = server_address();
    bool tried =
        try_server(address, fd, error) && (*fd >= 0 || !start || start_server_at(address, fd, error));
    free(address);
    if (*fd >= 0)
        socket_limit_waiting(*fd, ANSWER_TIMEOUT_NS);
    return tried;
}

static bool read_exactly(int fd, void *bytes, size_t size, struct error *error)
{
    return io_read_all(fd, bytes, size) == (ssize_t)size ||
           FAIL(error, ERROR_UNREACHABLE, "the adb server gave no answer; check it with 'adb devices'");
}

static bool fail_not_adb(struct error *error)
{
    return FAIL(error, ERROR_UNREACHABLE,
                "what answers at the adb server's address is not adb; check ADB_SERVER_SOCKET");
}

static char *read_string(int fd, struct error *error)
{
    char digits[5] = "";
    if (!read_exactly(fd, digits, 4, error))
        return NULL;
    if (strspn(digits, "0123456789abcdefABCDEF") != 4) {
        fail_not_adb(error);
        return NULL;
    }
    size_t size = strtoul(digits, NULL, 16);
    char *text = xcalloc(size + 1, 1);
    if (read_exactly(fd, text, size, error))
        return text;
    free(text);
    return NULL;
}

// A refusal is ERROR_NOT_FOUND, with the first line of the server's words.
static bool read_status(int fd, struct error *error)
{
    char status[4];
    if (!read_exactly(fd, status, sizeof status, error))
        return false;
    if (memcmp(status, "OKAY", sizeof status) == 0)
        return true;
    if (memcmp(status, "FAIL", sizeof status) != 0)
        return fail_not_adb(error);
    char *reason = read_string(fd, error);
    if (reason)
        error_set(error, ERROR_NOT_FOUND, "%.*s", (int)strcspn(reason, "\n"), reason);
    free(reason);
    return false;
}

static bool ask(int fd, const char *verb, const char *argument, struct error *error)
{
    size_t size = strlen(verb) + strlen(argument);
    if (size > MAX_REQUEST_SIZE)
        return FAIL(error, ERROR_LIMIT, "a command of %zu bytes is over adb's limit of %d", size,
                    MAX_REQUEST_SIZE);
    char *request = xasprintf("%04zx%s%s", size, verb, argument);
    // A failure to write shows as a missing answer.
    io_write_all(fd, request, strlen(request));
    free(request);
    return read_status(fd, error);
}

// Returns the socket, for the rest of the answer.
static int ask_server(const char *verb, const char *argument, struct error *error)
{
    int fd;
    if (connect_to_server(true, &fd, error) && !ask(fd, verb, argument, error))
        io_close(&fd);
    return fd;
}

static int ask_about_device(const char *serial, const char *verb, const char *argument, struct error *error)
{
    char *request = xasprintf("host-serial:%s:%s", serial, verb);
    int fd = ask_server(request, argument, error);
    free(request);
    return fd;
}

// Takes over `fd`, which may be -1.
static char *last_string(int fd, struct error *error)
{
    char *text = fd >= 0 ? read_string(fd, error) : NULL;
    io_close(&fd);
    return text;
}

bool adb_list_devices(bool start_server, adb_device_list *devices, struct error *error)
{
    int fd;
    if (!connect_to_server(start_server, &fd, error))
        return false;
    if (fd < 0)
        return true;
    if (!ask(fd, "host:devices", "", error))
        io_close(&fd);
    char *rows = last_string(fd, error), *rest;
    if (!rows)
        return false;
    for (char *row = strtok_r(rows, "\n", &rest); row; row = strtok_r(NULL, "\n", &rest)) {
        const char *tab = strchr(row, '\t');
        if (tab)
            VEC_PUSH(devices, (struct adb_device){xstrndup(row, tab - row), xstrdup(tab + 1)});
    }
    free(rows);
    return true;
}

const struct adb_device *adb_listed_device(const adb_device_list *devices, const char *serial)
{
    VEC_EACH (device, devices)
        if (strcmp(device->serial, serial) == 0)
            return device;
    return NULL;
}

void adb_free_devices(adb_device_list *devices)
{
    VEC_EACH (device, devices) {
        free(device->serial);
        free(device->state);
    }
    VEC_FREE(devices);
}

static void explain_absence(const char *serial, struct error *error)
{
    if (text_ends_with(error->message, "not found"))
        error_set(error, ERROR_UNREACHABLE,
                  "device %s is not attached; 'perfctl devices' lists those that are", serial);
    else if (strstr(error->message, "authoriz"))
        error_set(error, ERROR_UNREACHABLE,
                  "device %s is unauthorized; unlock it, and accept its prompt to allow USB debugging",
                  serial);
    else
        error_set(error, ERROR_UNREACHABLE, "adb cannot use device %s (%s); plug it in again", serial,
                  error->message);
}

static int open_transport(const char *serial, struct error *error)
{
    int fd = ask_server("host:transport:", serial, error);
    if (fd < 0 && error_is(error, ERROR_NOT_FOUND))
        explain_absence(serial, error);
    return fd;
}

static bool is_ready(const char *serial, struct error *error)
{
    int fd = open_transport(serial, error);
    bool ready = fd >= 0;
    io_close(&fd);
    return ready;
}

char *adb_find_device(const char *name, struct error *error)
{
    return is_ready(name, error) ? last_string(ask_about_device(name, "get-serialno", "", error), error)
                                 : NULL;
}

int adb_open(const char *serial, const char *service, struct error *error)
{
    int fd = open_transport(serial, error);
    if (fd < 0)
        return -1;
    if (silence_limit_ns)
        socket_limit_waiting(fd, silence_limit_ns);
    if (ask(fd, service, "", error)) {
        socket_limit_waiting(fd, silence_limit_ns);
        return fd;
    }
    io_close(&fd);
    // The server says "closed" also for a device that left at this moment.
    if (error_is(error, ERROR_NOT_FOUND) && is_ready(serial, error))
        error_set(error, ERROR_NOT_FOUND, "device %s refused adb's service %.*s", serial,
                  (int)strcspn(service, ":"), service);
    return -1;
}

bool adb_ask_for_root(const char *serial, bool *restarts, struct error *error)
{
    char answer[128] = "";
    int fd = adb_open(serial, "root:", error);
    if (fd < 0)
        return error_is(error, ERROR_NOT_FOUND);
    // An adbd that restarts may be gone before its words have arrived.
    io_read_all(fd, answer, sizeof answer - 1);
    *restarts = !*answer || text_starts_with(answer, "restarting");
    io_close(&fd);
    return true;
}

// Cuts up the rows of list-forward. Returns the service of the device's next forward, or NULL,
// and sets `*local` to its other end, such as "tcp:4000".
static const char *next_forward(char **rows, const char *serial, const char **local)
{
    for (char *row; *rows && (row = strtok_r(*rows, "\n", rows));) {
        char *end = after(row, serial) ? row + strlen(serial) : "";
        char *service = *end == ' ' ? strchr(end + 1, ' ') : NULL;
        if (service) {
            *local = end + 1;
            *service = '\0';
            return service + 1;
        }
    }
    return NULL;
}

int adb_forward(const char *serial, const char *service, struct error *error)
{
    char *rows = last_string(ask_server("host:list-forward", "", error), error), *rest = rows, *digits = NULL;
    if (!rows)
        return -1;
    for (const char *local, *remote; !digits && (remote = next_forward(&rest, serial, &local));)
        if (strcmp(remote, service) == 0 && after(local, "tcp:"))
            digits = xstrdup(after(local, "tcp:"));
    free(rows);

    if (!digits) {
        int fd = ask_about_device(serial, "forward:tcp:0;", service, error);
        if (fd >= 0 && !read_status(fd, error))
            io_close(&fd);
        digits = last_string(fd, error);
    }
    uint64_t port = 0;
    bool found = digits && (text_to_number(digits, UINT16_MAX, &port) || fail_not_adb(error));
    free(digits);
    if (!found)
        error_set(error, error->code, "cannot forward a port to %s: %s", serial, error->message);
    return found ? (int)port : -1;
}

bool adb_remove_forwards(const char *serial, bool (*is_chosen)(const char *service), struct error *error)
{
    char *rows = last_string(ask_server("host:list-forward", "", error), error), *rest = rows;
    bool removed = rows;
    for (const char *local, *service; removed && (service = next_forward(&rest, serial, &local));) {
        if (!is_chosen(service))
            continue;
        int fd = ask_about_device(serial, "killforward:", local, error);
        removed = fd >= 0;
        io_close(&fd);
    }
    free(rows);
    return removed;
}
