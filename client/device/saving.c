#include "client/device/saving.h"

#include <string.h>

#include "client/device/transport/requests.h"
#include "client/os/files.h"
#include "client/os/output_file.h"
#include "client/os/terminal.h"
#include "client/report/summary.h"
#include "client/text/message_json.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/io.h"

bool saving_choose(struct destination *destination, const char *path, enum destination_kind kind, bool json,
                   struct error *error)
{
    if (!destination_choose(destination, path, kind, error))
        return false;
    if (strcmp(path, "-") == 0 && (json || terminal_is_behind(stdout)))
        return FAIL(error, ERROR_USAGE, "a recording cannot go to standard output %s; name a file with -o",
                    json ? "along with --json" : "on a terminal");
    return output_file_check(destination, error);
}

bool saving_pull(struct connection *connection, const char *id, struct destination *destination,
                 uint64_t *size, struct error *error)
{
    struct output_file *file = output_file_open_at(destination, error);
    if (!file || !request_pull(connection, id, output_file_stream(file), destination->path, size, error)) {
        output_file_discard(file);
        return false;
    }
    char *wanted = xstrdup(destination->path);
    bool saved = output_file_commit(file, error);
    if (saved && destination->kind != DESTINATION_RUN && strcmp(wanted, destination->path) != 0)
        print_note("%s was written meanwhile or is read-only, so it stays, and this recording is %s", wanted,
                   destination->path);
    free(wanted);
    return saved;
}

// What went to a pipe or a device cannot be read back.
static int reopen(const char *path)
{
    return strcmp(path, "-") != 0 && file_status(path).kind == FILE_REGULAR ? file_open(path) : -1;
}

json_t *saving_json(const Perfd__Session *session, const char *path)
{
    struct error error;
    int fd = reopen(path);
    json_t *document = message_json(&session->base), *findings = json_array(),
           *quality = fd >= 0 ? summary_json(fd, path, findings, &error) : NULL;
    if (fd >= 0 && !quality)
        quality = json_pack("{s:b,s:[s]}", "trusted", false, "problems", error.message);
    io_close(&fd);
    json_object_set_new(document, "file", json_text(path));
    json_object_set_new(document, "quality", quality ? quality : json_null());
    json_object_set_new(document, "findings", findings);
    return document;
}

void saving_print_summary(FILE *out, const Perfd__Session *session, size_t notes_said, const char *path)
{
    int fd = reopen(path);
    if (fd < 0)
        return;
    struct error error;
    print_line(out, "Wrote %s (%s)", path, format_size(session->bytes).text);
    if (!summary_print(fd, path, session->notes, MIN(notes_said, session->n_notes), out, &error))
        print_note("%s", error.message);
    io_close(&fd);
}
