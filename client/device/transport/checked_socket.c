#include "client/device/transport/checked_socket.h"

#include <string.h>

#include "client/device/transport/adb.h"
#include "client/device/transport/pushed.h"
#include "client/os/sockets.h"
#include "client/text/print.h"
#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/text.h"

#define ABSTRACT_SERVICE "localabstract:"

// The device's perfctl prints {"connect": ADDRESS}, waits for a line, and answers {"trusted": BOOLEAN}.
json_t *checked_socket_serve(const char *address, struct error *error)
{
    struct listener before = socket_connect_trusted(address);
    if (before.fd < 0)
        return json_pack("{s:b}", "trusted", false);
    io_close(&before.fd);
    print_json(json_pack("{s:o}", "connect", json_text(before.address)));
    char connected;
    io_read_all(fileno(stdin), &connected, 1);

    struct listener after = socket_connect_trusted(before.address);
    bool listens = after.fd >= 0;
    io_close(&after.fd);
    if (!listens || after.pid == before.pid)
        return json_pack("{s:b}", "trusted", listens);
    error_set(error, ERROR_UNREACHABLE, "%s changed hands while it was being reached; try again",
              before.address);
    return NULL;
}

struct attempt {
    const char *serial;
    char *service;
    int fd;
    struct error error; // of connecting
};

char *checked_socket_service(const char *address)
{
    return xasprintf(ABSTRACT_SERVICE "%s", address + 1);
}

static bool connect_when_told(void *context, const char *line)
{
    struct attempt *attempt = context;
    json_t *message = json_loads(line, 0, NULL);
    const char *address = json_string_value(json_object_get(message, "connect"));
    bool is_told = address && address[0] == '@';
    if (is_told) {
        io_close(&attempt->fd);
        free(attempt->service);
        attempt->service = checked_socket_service(address);
        attempt->fd = adb_open(attempt->serial, attempt->service, &attempt->error);
    }
    json_decref(message);
    return is_told;
}

// A device at whose address nothing listens needs no perfctl to say so.
static json_t *ask_device(struct attempt *attempt, const char *address, struct error *error)
{
    const char *words[] = {CHECKED_SOCKET_VERB, address, NULL};
    const struct shell_prompt prompt = {connect_when_told, attempt};
    json_t *answer = pushed_call_installed(attempt->serial, words, &prompt, error);
    if (answer || !pushed_lacks_perfctl(error))
        return answer;
    char *service = checked_socket_service(address ? address : ADDRESS_DEFAULT);
    int probe = adb_open(attempt->serial, service, error);
    free(service);
    if (probe < 0)
        return NULL;
    io_close(&probe);
    answer = pushed_call(attempt->serial, words, &prompt, error);
    if (!answer && !error_is(error, ERROR_UNREACHABLE))
        error_set(error, ERROR_PERMISSION, "cannot check who listens at %s on %s, so it is not used: %s",
                  address ? address : ADDRESS_DEFAULT, attempt->serial, error->message);
    return answer;
}

int checked_socket_open(const char *serial, const char *address, char **service, struct error *error)
{
    struct attempt attempt = {.serial = serial, .fd = -1};
    error_set(&attempt.error, ERROR_NOT_FOUND, "nothing of root's or shell's listens there on %s", serial);
    json_t *answer = ask_device(&attempt, address, error);
    if (!json_is_true(json_object_get(answer, "trusted")))
        io_close(&attempt.fd);
    if (answer && attempt.fd < 0)
        *error = attempt.error;
    json_decref(answer);
    if (attempt.fd >= 0 && service)
        *service = attempt.service;
    else
        free(attempt.service);
    return attempt.fd;
}

bool checked_socket_is_daemons(const char *service)
{
    if (!text_starts_with(service, ABSTRACT_SERVICE))
        return false;
    char *address = xasprintf("@%s", service + strlen(ABSTRACT_SERVICE));
    bool is_daemons = strcmp(address, ADDRESS_DEFAULT) == 0 || address_is_alternative(address);
    free(address);
    return is_daemons;
}
