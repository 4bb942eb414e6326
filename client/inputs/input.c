#include "client/inputs/input.h"

#include <string.h>

#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/formats/archive_search.h"
#include "client/inputs/folder.h"
#include "client/os/files.h"
#include "client/os/system.h"
#include "client/text/print.h"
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

static bool open_in_folder(const char *folder, struct input_file *file, struct error *error)
{
    string_list names = {0}, left_out = {0};
    bool opened = folder_list(folder, &names, &left_out, error);
    char *list = archive_search_join(&names);
    opened =
        opened && (names.count == 1 ? input_open_file(names.items[0], file, error)
                                    : FAIL(error, ERROR_INVALID, "%s holds %zu recordings, so choose one: %s",
                                           folder, names.count, list));
    for (size_t i = 0; opened && i < left_out.count; i++)
        print_note("%s", left_out.items[i]);
    free(list);
    string_list_free(&names);
    string_list_free(&left_out);
    return opened;
}

bool input_open(const struct invocation *invocation, const char *name, struct input_file *file,
                struct error *error)
{
    *file = (struct input_file){.fd = -1};
    const char *flag = flag_value(invocation, "input");
    if (flag && name)
        return FAIL(error, ERROR_USAGE, "name one recording, not both %s and %s", flag, name);
    name = flag ? flag : name ? name : DEFAULT_RECORDING;

    if (strcmp(name, "-") == 0) {
        *file = (struct input_file){file_duplicate(stdin), xstrdup(STANDARD_INPUT_NAME), .is_nameless = true};
        if (file->fd < 0)
            return FAIL_ERRNO(error, "cannot open " STANDARD_INPUT_NAME);
    } else if (system_is_folder(name)) {
        return open_in_folder(name, file, error);
    } else if (!input_open_file(name, file, error) &&
               (!error_is(error, ERROR_NOT_FOUND) || strpbrk(name, "./"))) {
        return false;
    }
    if (file->fd >= 0 && file_is_seekable(file->fd))
        return true;

    int copy = open_copy(invocation, file->fd, file->name, error);
    io_close(&file->fd);
    file->fd = copy;
    file->is_nameless = true;
    return copy >= 0;
}

bool input_open_file(const char *path, struct input_file *file, struct error *error)
{
    size_t length = file_path_length(path);
    char *outer = xstrndup(path, length);
    *file = (struct input_file){.name = xstrdup(path)};
    file->member = path[length] ? file->name + length + 1 : NULL;
    file->fd = file_open(outer);
    bool opened = file->fd >= 0 || FAIL_ERRNO(error, "cannot open %s", outer);
    free(outer);
    return opened;
}

void input_close(struct input_file *file)
{
    io_close(&file->fd);
    free(file->name);
}

char *input_stem(const char *name)
{
    name = strcmp(name, STANDARD_INPUT_NAME) == 0 ? DEFAULT_RECORDING : text_basename(name);
    return xstrndup(name, input_stem_length(name));
}
