// perfctl pull: bring a recording from the daemon.
#include <string.h>

#include "client/device/binaries.h"
#include "client/device/saving.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/inputs/input.h"
#include "client/load/selection.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/environment.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/session_state.h"

static const struct flag pull_flags[] = {
    {"output", 'o', "FILE", "where to write it (default ID" PERFD_EXTENSION "; - is standard output)"},
    {"binaries", 0, "DIR", "also copy the sampled programs and libraries there, for --symbols"},
    {0},
};

// Through a forward made by hand, there is no telling which device it is.
static bool check_binaries(struct connection *connection, const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return FAIL(error, ERROR_USAGE, "--binaries needs the recording in a file; name one with -o");
    const Perfd__Device *device = connection_welcome(connection)->device;
    return connection_cable(connection) || android_is_present() || !device->android ||
           FAIL(error, ERROR_USAGE, "--binaries copies through adb; name the device with -s");
}

static json_t *pull_binaries(struct connection *connection, const char *path, const char *folder,
                             struct error *error)
{
    struct input_file file;
    struct profile *profile = input_open_file(path, &file, error)
                                  ? selection_of_all(input_file_load(&file, &(struct load_options){0}, error))
                                  : NULL;
    input_close(&file);
    const struct cable *cable = connection_cable(connection);
    json_t *results = profile ? binaries_pull(profile, cable ? cable->serial : NULL, folder, error) : NULL;
    profile_free(profile);
    return results;
}

static bool pull(struct connection *connection, const struct invocation *invocation,
                 struct destination *destination, struct error *error)
{
    const char *id = invocation->operands.items[0], *folder = flag_value(invocation, "binaries");
    if (folder && !check_binaries(connection, destination->path, error))
        return false;
    Perfd__Session *session = request_session(connection, PERFD__REQUEST__BODY_SHOW, id, NULL, error);
    uint64_t size;
    bool pulled = session && saving_pull(connection, id, destination, &size, error);
    const char *path = destination->path;
    if (pulled && !invocation->json)
        print_note("wrote %s (%s)%s", path, format_size(size).text,
                   state_is_final(session->state) ? "" : ", which is what the session has recorded so far");
    json_t *binaries = NULL;
    pulled = pulled && (!folder || (binaries = pull_binaries(connection, path, folder, error)));
    if (pulled && invocation->json)
        print_json(json_pack("{s:o,s:s,s:o,s:I,s:O*}", "id", json_text(id), "state",
                             state_name(session->state), "file", json_text(path), "bytes", (json_int_t)size,
                             "binaries", binaries));
    json_decref(binaries);
    message_free(session);
    return pulled;
}

static bool run_pull(struct invocation *invocation, struct error *error)
{
    const char *id = invocation->operands.items[0], *output = flag_output(invocation);
    char *path = output ? xstrdup(output) : xasprintf("%s" PERFD_EXTENSION, id);
    struct destination destination;
    struct connection *connection =
        saving_choose(&destination, path, DESTINATION_NAMED, invocation->json, error)
            ? locate_daemon(invocation, error)
            : NULL;
    bool pulled = connection && pull(connection, invocation, &destination, error);
    destination_free(&destination);
    connection_close(connection);
    free(path);
    return pulled;
}

const struct command pull_command = {
    .name = "pull",
    .operands = "ID",
    .summary = "Copy a session's recording into a file",
    .details = "Of a running session, that is what it has recorded so far.",
    .example = "perfctl pull $id -o run.perfd",
    .flags = {pull_flags},
    .min_operands = 1,
    .max_operands = 1,
    .fleet = FLEET_SLOW,
    .names_session = true,
    .run = run_pull,
};
