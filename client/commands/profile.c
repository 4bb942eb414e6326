// perfctl profile start and stop: a session in the words of `am profile`.
//
// `stop` finds the session, and the file to write, by its labels. Since whoever can reach the daemon can set
// labels, it writes only where `start` left a marker with the session's id.
#include <string.h>

#include "client/device/saving.h"
#include "client/device/spec_flags.h"
#include "client/device/starting.h"
#include "client/device/transport/locate.h"
#include "client/device/transport/requests.h"
#include "client/os/files.h"
#include "client/os/output_file.h"
#include "client/os/paths.h"
#include "client/text/message_json.h"
#include "client/text/print.h"
#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/session_state.h"
#include "common/base/text.h"

#define PROCESS_LABEL "profile.process"
#define FILE_LABEL "profile.file"
#define MARKER_FORMAT "%s.pending"

static const char *file_of(const Perfd__Session *session)
{
    for (size_t i = 0; i < session->n_labels; i++)
        if (strcmp(session->labels[i]->key, FILE_LABEL) == 0)
            return session->labels[i]->value;
    return "";
}

static void keep_if_pending(const Perfd__Session *session, void *context)
{
    Perfd__Session **pending = context;
    char id[256];
    if (path_is_absolute(file_of(session)) && path_is_local(file_of(session)) &&
        io_read_text(id, sizeof id, MARKER_FORMAT, file_of(session)) && id[0] &&
        strcmp(id, session->id) == 0) {
        message_free(*pending);
        *pending = message_copy(&session->base);
    }
}

// The newest session of this process whose file has not been written, or NULL.
static bool find_pending(struct connection *connection, const char *process, Perfd__Session **pending,
                         struct error *error)
{
    Perfd__List__LabelsEntry label = PERFD__LIST__LABELS_ENTRY__INIT, *labels = &label;
    label.key = PROCESS_LABEL;
    label.value = (char *)process;
    Perfd__List filter = PERFD__LIST__INIT;
    filter.labels = &labels;
    filter.n_labels = 1;
    return request_list(connection, &filter, keep_if_pending, pending, error);
}

static char *absolute_path(const char *path)
{
    char *folder = path_is_absolute(path) ? NULL : path_resolve(".");
    char *absolute = folder ? xasprintf("%s/%s", folder, path) : xstrdup(path);
    free(folder);
    return absolute;
}

// Its marker would be replaced, and `stop` could then not find it.
static bool check_not_awaited(struct connection *connection, const char *path, const Perfd__Session *own,
                              struct error *error)
{
    char id[256];
    if (!io_read_text(id, sizeof id, MARKER_FORMAT, path) || !id[0] || (own && strcmp(own->id, id) == 0))
        return true;
    Perfd__Session *other = request_session(connection, PERFD__REQUEST__BODY_SHOW, id, NULL, error);
    bool is_awaited = other;
    message_free(other);
    return !is_awaited || FAIL(error, ERROR_BUSY,
                               "%s is to get session %s at its 'profile stop'; name another file", path, id);
}

static bool start_marked(struct connection *connection, const struct invocation *invocation,
                         Perfd__Spec *spec, const char *path, struct error *error)
{
    char *marker_path = xasprintf(MARKER_FORMAT, path);
    struct destination destination;
    struct output_file *marker = saving_choose(&destination, path, DESTINATION_NAMED, false, error)
                                     ? output_file_open(marker_path, error)
                                     : NULL;
    destination_free(&destination);
    free(marker_path);
    struct held_command none = {0};
    Perfd__Session *session =
        marker ? starting_begin(connection, invocation, spec, NULL, STREAMS_DETACHED, &none, error) : NULL;
    if (!session) {
        output_file_discard(marker);
        return false;
    }
    fprintf(output_file_stream(marker), "%s\n", session->id);
    bool marked = output_file_commit(marker, error);
    if (marked && invocation->json)
        print_json(message_json(&session->base));
    else if (marked)
        print_line(stdout, "%s", session->id);
    message_free(session);
    return marked;
}

// Slices and stacks name the messages, so they come along where they can.
static void add_looper_sources(Perfd__Spec *spec)
{
    string_list sources = {spec->sources, spec->n_sources, spec->n_sources};
    if (sources.count == 0)
        VEC_PUSH(&sources, xstrdup("all"));
    VEC_PUSH(&sources, xstrdup("looper"));
    SET_REPEATED(spec, sources, &sources);
}

static bool start_profile(struct connection *connection, const struct invocation *invocation,
                          char *const *words, bool looper, const Perfd__Session *pending, struct error *error)
{
    const char *process = words[1];
    if (pending && !state_is_final(pending->state) && !flag_given(invocation, "request-key"))
        return FAIL(error, ERROR_BUSY,
                    "%s is already being profiled, by session %s; 'perfctl profile stop' ends that", process,
                    pending->id);
    Perfd__Spec *spec = spec_from_flags(invocation, NULL, false, error);
    if (!spec)
        return false;
    if (looper)
        add_looper_sources(spec);
    uint64_t pid;
    if (text_to_number(process, INT32_MAX, &pid))
        spec_add_pid(spec, pid);
    else
        message_set_string(&spec->process, process);

    char *path = absolute_path(words[2]);
    spec_set_label(spec, PROCESS_LABEL, process);
    spec_set_label(spec, FILE_LABEL, path);
    bool started = check_not_awaited(connection, path, pending, error) &&
                   start_marked(connection, invocation, spec, path, error);
    free(path);
    message_free(spec);
    return started;
}

static bool stop_profile(struct connection *connection, struct invocation *invocation, const char *process,
                         const Perfd__Session *pending, struct error *error)
{
    if (!pending)
        return FAIL(error, ERROR_NOT_FOUND, "%s is not being profiled; 'perfctl profile start' begins that",
                    process);
    const char *path = file_of(pending);
    uint64_t size;
    Perfd__Session *session =
        request_session(connection, PERFD__REQUEST__BODY_STOP, pending->id, NULL, error);
    struct destination destination = {0};
    bool saved = session && saving_choose(&destination, path, DESTINATION_NAMED, false, error) &&
                 saving_pull(connection, pending->id, &destination, &size, error);
    if (saved) {
        char *marker_path = xasprintf(MARKER_FORMAT, path);
        remove(marker_path);
        free(marker_path);
        if (invocation->json)
            print_json(saving_json(session, destination.path));
        else
            saving_print_summary(stdout, session, 0, destination.path);
        invocation->exit_status = session->state == PERFD__STATE__STATE_DONE ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    destination_free(&destination);
    message_free(session);
    return saved;
}

static bool run_profile(struct invocation *invocation, struct error *error)
{
    bool looper = invocation->operands.count > 0 && strcmp(invocation->operands.items[0], "looper") == 0;
    char *const *words = invocation->operands.items + looper;
    size_t count = invocation->operands.count - looper;
    bool starts = count == 3 && strcmp(words[0], "start") == 0;
    if (!starts && (count != 2 || strcmp(words[0], "stop") != 0))
        return FAIL(
            error, ERROR_USAGE,
            "say 'perfctl profile [looper] start PROCESS FILE' or 'perfctl profile [looper] stop PROCESS'");

    Perfd__Session *pending = NULL;
    struct connection *connection =
        starts ? locate_daemon_of_process(invocation, error) : locate_daemon(invocation, error);
    bool succeeded = connection && find_pending(connection, words[1], &pending, error) &&
                     (starts ? start_profile(connection, invocation, words, looper, pending, error)
                             : stop_profile(connection, invocation, words[1], pending, error));
    message_free(pending);
    connection_close(connection);
    return succeeded;
}

const struct command profile_command = {
    .name = "profile",
    .operands = "[looper] start PROCESS FILE | [looper] stop PROCESS",
    .summary = "Start or stop a session in the words of 'am profile'",
    .details =
        "PROCESS is a name or a pid. 'stop' writes FILE; until then FILE.pending holds the session's id.\n"
        "'looper' records each message, with all the other sources that can run.",
    .example = "perfctl profile start nginx nginx.perfd; sleep 5; perfctl profile stop nginx",
    .flags = {recording_flags},
    .max_operands = SIZE_MAX,
    .paths = PATHS_ALL,
    .run = run_profile,
};
