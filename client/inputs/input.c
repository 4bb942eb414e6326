#include "client/inputs/input.h"

#include <errno.h>
#include <string.h>

#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/formats/unpack/input_stream.h"
#include "client/os/files.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/text.h"

#define SCRATCH_NAME "a temporary file"

const struct flag input_flags[] = {
    {"input", 'i', "FILE", "the recording, instead of the first argument"},
    {0},
};

static bool pull_session(const struct invocation *invocation, const char *id, FILE *scratch,
                         struct error *error)
{
    struct connection *connection = locate_daemon(invocation, error);
    bool no_daemon_meant = !connection && !locate_is_named(invocation);
    uint64_t size;
    bool pulled = connection && request_pull(connection, id, scratch, SCRATCH_NAME, &size, error);
    bool unknown = no_daemon_meant;
    if (connection && !pulled) {
        Perfd__Session *session = request_unpulled_session(connection, id, error);
        unknown = !session && error_is(error, ERROR_NOT_FOUND);
        message_free(session);
    }
    connection_close(connection);
    if (unknown)
        return FAIL(error, ERROR_NOT_FOUND, "there is no file or session called %s", id);
    return pulled;
}

static bool copy_pipe(int fd, const char *name, FILE *scratch, struct error *error)
{
    char buffer[64 << 10];
    for (ssize_t size; (size = io_read_all(fd, buffer, sizeof buffer));) {
        if (size < 0)
            return FAIL_ERRNO(error, "cannot read %s", name);
        if (!io_write_all(fileno(scratch), buffer, size))
            return FAIL_ERRNO(error, "cannot write " SCRATCH_NAME);
    }
    return true;
}

// Copies the pipe `fd`, or with -1 the session `name`, into a file that can be read at any offset.
static int open_copy(const struct invocation *invocation, int fd, const char *name, struct error *error)
{
    FILE *scratch = tmpfile();
    if (!scratch) {
        error_set_errno(error, "cannot create " SCRATCH_NAME);
        return -1;
    }
    bool copied =
        fd < 0 ? pull_session(invocation, name, scratch, error) : copy_pipe(fd, name, scratch, error);
    int copy = copied ? file_duplicate(scratch) : -1;
    if (copied && copy < 0)
        error_set_errno(error, "cannot open " SCRATCH_NAME);
    fclose(scratch);
    return copy;
}

int input_open(const struct invocation *invocation, const char **name, struct error *error)
{
    const char *flag = flag_value(invocation, "input"), *operand = *name;
    if (flag && operand) {
        error_set(error, ERROR_USAGE, "name one recording, not both %s and %s", flag, operand);
        return -1;
    }
    *name = flag ? flag : operand ? operand : DEFAULT_RECORDING;

    bool standard_input = strcmp(*name, "-") == 0;
    int fd = standard_input ? file_duplicate(stdin) : file_open(*name);
    if (standard_input)
        *name = STANDARD_INPUT_NAME;
    if (fd < 0 && (errno != ENOENT || strpbrk(*name, "./"))) {
        error_set_errno(error, "cannot open %s", *name);
        return -1;
    }
    if (fd >= 0 && file_is_seekable(fd))
        return fd;

    int copy = open_copy(invocation, fd, *name, error);
    io_close(&fd);
    return copy;
}

int input_open_file(const char *path, struct error *error)
{
    int fd = file_open(path);
    if (fd < 0)
        error_set_errno(error, "cannot open %s", path);
    return fd;
}

char *input_stem(const char *name)
{
    name = strcmp(name, STANDARD_INPUT_NAME) == 0 ? DEFAULT_RECORDING : text_basename(name);
    return xstrndup(name, input_stem_length(name));
}
