#include "daemon/control/listener.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/address.h"
#include "common/base/io.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/trusted_socket.h"
#include "daemon/platform/linux/log.h"

#define INIT_SOCKET_FOLDER "/dev/socket/"

enum {
    SYSTEMD_FIRST_FD = 3
};

static int number_in_environment(const char *name)
{
    uint64_t number;
    const char *text = getenv(name);
    return text && text_to_number(text, INT32_MAX, &number) ? (int)number : -1;
}

static int inherited_socket(const char *address)
{
    if (number_in_environment("LISTEN_PID") == getpid() && number_in_environment("LISTEN_FDS") > 0)
        return SYSTEMD_FIRST_FD;
    if (!text_starts_with(address, INIT_SOCKET_FOLDER))
        return -1;
    char *name = xasprintf("ANDROID_SOCKET_%s", address + strlen(INIT_SOCKET_FOLDER));
    for (char *letter = name; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';
    int fd = number_in_environment(name);
    free(name);
    return fd;
}

static void remove_if_stale(const char *path, const struct address *address)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return;
    int fd = address_connect((const struct sockaddr *)&address->socket, address->length);
    if (fd < 0 && errno == ECONNREFUSED)
        unlink(path);
    io_close(&fd);
}

static bool bind_socket(struct listener *listener, const char *text, struct error *error)
{
    struct address address;
    if (!address_parse(text, &address, error))
        return false;
    bool is_file = text[0] != '@';
    if (is_file)
        remove_if_stale(text, &address);

    // Anyone may connect. Who is served is decided by their credentials, which gives the others a reason.
    mode_t mask = umask(0111);
    listener->fd = socket(AF_UNIX, SOCK_STREAM, 0);
    bool bound = listener->fd >= 0 &&
                 bind(listener->fd, (const struct sockaddr *)&address.socket, address.length) == 0;
    umask(mask);
    if (!bound)
        return errno == EADDRINUSE
                   ? FAIL(error, ERROR_BUSY,
                          "%s is already in use, perhaps by another perfd; name another with --socket", text)
                   : FAIL_ERRNO(error, "cannot listen on %s", text);
    listener->own_path = is_file ? xstrdup(text) : NULL;
    return true;
}

// Any user can take an abstract name first, which must not keep this daemon away.
static bool bind_default(struct listener *listener, struct error *error)
{
    struct trusted_socket other;
    if (trusted_socket_find_default(&other)) {
        close(other.fd);
        return FAIL(error, ERROR_BUSY, "%s is already in use by another perfd; name another with --socket",
                    other.address);
    }
    if (bind_socket(listener, ADDRESS_DEFAULT, error))
        return true;
    if (!error_is(error, ERROR_BUSY))
        return false;
    io_close(&listener->fd);
    free(listener->address);
    listener->address = trusted_socket_new_alternative();
    log_info("another user holds " ADDRESS_DEFAULT "; perfctl finds this perfd by itself all the same");
    return bind_socket(listener, listener->address, error);
}

bool listener_open(struct listener *listener, const char *address, struct error *error)
{
    *listener = (struct listener){.address = xstrdup(address ? address : ADDRESS_DEFAULT)};
    listener->fd = inherited_socket(listener->address);
    listener->from_init = listener->fd >= 0;
    if (listener->fd < 0 &&
        !(address ? bind_socket(listener, address, error) : bind_default(listener, error)))
        return false;

    // Peers are known by SO_PEERCRED, which other families do not have.
    struct sockaddr_storage own = {0};
    if (getsockname(listener->fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0 ||
        own.ss_family != AF_UNIX)
        return FAIL(error, ERROR_INVALID, "the socket that perfd was started with is not a UNIX socket");
    return (fcntl(listener->fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(listener->fd, F_SETFL, O_NONBLOCK) == 0 &&
            listen(listener->fd, SOMAXCONN) == 0) ||
           FAIL_ERRNO(error, "cannot listen on %s", listener->address);
}

void listener_close(struct listener *listener)
{
    if (listener->own_path)
        unlink(listener->own_path);
    free(listener->own_path);
    free(listener->address);
    listener->own_path = listener->address = NULL;
    io_close(&listener->fd);
}
