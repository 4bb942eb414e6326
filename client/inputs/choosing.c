#include "client/inputs/choosing.h"

#include <jansson.h>
#include <string.h>

#include "client/formats/input_format.h"
#include "client/inputs/folder.h"
#include "client/inputs/input.h"
#include "client/os/files.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "client/text/layout.h"
#include "client/text/moments.h"
#include "client/text/print.h"
#include "common/base/message.h"
#include "common/base/session_reasons.h"
#include "common/base/text.h"
#include "common/recording/scanner.h"

const struct flag choosing_flags[] = {
    {"label", 0, "KEY=VALUE", "only recordings with this label; may be repeated"},
    {"since", 0, "TIME", "only recordings that started since '2026-01-31 02:00', 02:00, or 12h ago"},
    {"until", 0, "TIME", "only recordings that started before then"},
    {"model", 0, "NAME", "only recordings from this model of device"},
    {0},
};

bool choosing_read_labels(const struct invocation *invocation, const char *flag,
                          struct recording_group *group, struct error *error)
{
    size_t cursor = 0;
    for (const char *label; (label = flag_next(invocation, flag, &cursor));) {
        if (label[0] == '=' || !strchr(label, '='))
            return FAIL(error, ERROR_USAGE, "--%s takes KEY=VALUE, not '%s'", flag, label);
        VEC_PUSH(&group->choice.labels, xstrdup(label));
    }
    return true;
}

bool choosing_read_flags(const struct invocation *invocation, struct recording_group *group,
                         struct error *error)
{
    struct session_choice *choice = &group->choice;
    choice->app = flag_value(invocation, "app");
    choice->model = flag_value(invocation, "model");
    choice->serial = flag_value(invocation, "serial");
    return choosing_read_labels(invocation, "label", group, error) &&
           flag_moment(invocation, "since", TIME_PAST, &choice->since_unix_ns, error) &&
           flag_moment(invocation, "until", TIME_PAST, &choice->until_unix_ns, error);
}

// Returns whether this file is new to the group, by whatever name.
static bool mark_seen(struct recording_group *group, const char *name)
{
    char *real = path_resolve(name);
    size_t known = group->seen.keys.count;
    bool is_new = key_table_intern_text(&group->seen, real ? real : name) == known;
    free(real);
    return is_new;
}

// ---- A collection, by its index

struct search {
    struct recording_group *group;
    const char *folder;
    json_t *counts; // of those left out, by cause
};

// Returns NULL for a session that can be used. One that ended early would pass for a faster run.
static char *fault_of(const struct search *search, const struct indexed_session *session)
{
    if (strcmp(session->state, "done") != 0)
        return xasprintf("%s: %s", session->state, session->reason);
    if (!session->file.bytes)
        return xstrdup(session->was_evicted ? "evicted" : "no recording");
    return stored_file_is_there(search->folder, session->id, session->file.bytes)
               ? NULL
               : xstrdup("file deleted or changed");
}

// A run that its schedule skipped says nothing of the build.
static bool has_failed(const struct indexed_session *session)
{
    static text_patterns skipped = {REASON_MISSED, REASON_OVERLAP, REASON_NOT_CHARGING, REASON_TOO_HOT, NULL};
    return strcmp(session->state, "done") != 0 && !text_matches_any(skipped, session->reason);
}

static void add_indexed(const struct indexed_session *session, void *context)
{
    const struct search *search = context;
    struct recording_group *group = search->group;
    char *fault = fault_of(search, session), *path = stored_file_path(search->folder, session->id);
    size_t known = group->seen.keys.count;
    group->failed += has_failed(session);
    if (fault)
        json_object_set_new_nocheck(
            search->counts, fault,
            json_integer(json_integer_value(json_object_get(search->counts, fault)) + 1));
    // A device that moved may have given a session to two hosts.
    else if (key_table_intern_text(&group->seen, session->id) == known && mark_seen(group, path))
        VEC_PUSH(&group->names, xstrdup(path));
    free(path);
    free(fault);
}

static bool add_collection(struct recording_group *group, const char *folder, struct error *error)
{
    struct search search = {group, folder, json_object()};
    struct collection *collection = collection_open_to_read(folder, error);
    bool added = collection && collection_select(collection, &group->choice, add_indexed, &search, error);
    collection_close(collection);
    const char *fault;
    json_t *value;
    json_object_foreach (search.counts, fault, value) {
        uint64_t count = json_integer_value(value);
        VEC_PUSH(&group->left_out, xasprintf("%s session%s in %s %s left out (%s)", format_count(count).text,
                                             plural(count), folder, count == 1 ? "is" : "are", fault));
    }
    json_decref(search.counts);
    return added;
}

// ---- Files, by what they say of themselves

static bool has_label(const Perfd__Session *session, const char *label)
{
    size_t length = strcspn(label, "=");
    for (size_t i = 0; i < session->n_labels; i++)
        if (strlen(session->labels[i]->key) == length && strncmp(session->labels[i]->key, label, length) == 0)
            return strcmp(session->labels[i]->value, label + length + 1) == 0;
    return false;
}

// In one of the whole system, the filter finds the app.
static bool may_show_app(const Perfd__Spec *spec, const char *app)
{
    return spec && (strcmp(spec->app, app) == 0 || spec->system_wide);
}

static bool passes(const struct session_choice *choice, const Perfd__Opening *opening)
{
    const Perfd__Session *session = opening->session;
    VEC_EACH (label, &choice->labels)
        if (!has_label(session, *label))
            return false;
    return session->started_unix_ns >= choice->since_unix_ns &&
           (!choice->until_unix_ns || session->started_unix_ns < choice->until_unix_ns) &&
           (!choice->app || may_show_app(session->spec, choice->app)) &&
           (!choice->model || (opening->device && strcmp(opening->device->model, choice->model) == 0));
}

struct test {
    const struct session_choice *choice;
    bool takes_others; // other tools' recordings, which say nothing of themselves
    bool is_chosen;
};

static bool test_stream(struct input_stream *stream, void *context, struct error *error)
{
    struct test *test = context;
    test->is_chosen = test->takes_others;
    if (test->takes_others && !perfd_format.recognises(stream->head, stream->head_size))
        return true;
    int fd = input_stream_as_file(stream, error);
    if (fd < 0)
        return false;
    struct scanner *scanner = scanner_open(fd, stream->name, error);
    struct scanned_chunk found;
    Perfd__Chunk *first = scanner && scanner_next(scanner, &found, error) == SCAN_CHUNK
                              ? chunk_decode(found.bytes, &found.header)
                              : NULL;
    bool tells = first && first->opening && first->opening->session;
    test->is_chosen = tells && passes(test->choice, first->opening);
    message_free(first);
    scanner_close(scanner);
    return tells || FAIL(error, ERROR_BAD_RECORDING,
                         "%s does not begin as perfd's recordings do, so it has no labels to choose it by",
                         stream->name);
}

static bool test_file(const struct session_choice *choice, const char *path, bool *is_chosen,
                      struct error *error)
{
    *is_chosen = !choice->labels.count && !choice->since_unix_ns && !choice->until_unix_ns && !choice->model;
    if (*is_chosen && !choice->app)
        return true;
    struct input_file file;
    struct test test = {choice, .takes_others = *is_chosen};
    bool tested = input_open_file(path, &file, error) && input_file_use(&file, test_stream, &test, error);
    input_close(&file);
    *is_chosen = test.is_chosen;
    return tested;
}

// A run that counted twice would make the runs seem to agree better than they do.
static bool add_file(struct recording_group *group, const char *name, struct error *error)
{
    bool is_chosen;
    if (!test_file(&group->choice, name, &is_chosen, error))
        return false;
    if (is_chosen)
        VEC_PUSH(&group->names, xstrdup(name));
    return mark_seen(group, name) || FAIL(error, ERROR_USAGE, "%s is named twice in one group", name);
}

// One that does not say what it was may be of any group.
static void count_failed(struct recording_group *group, const char *folder)
{
    string_list paths = system_list(folder, "*" FAILED_RUN_ENDING);
    VEC_EACH (path, &paths) {
        bool is_chosen;
        group->failed += !test_file(&group->choice, *path, &is_chosen, &(struct error){0}) || is_chosen;
    }
    string_list_free(&paths);
}

static bool add_folder(struct recording_group *group, const char *folder, struct error *error)
{
    if (collection_exists(folder))
        return add_collection(group, folder, error);
    if (group->choice.serial)
        print_note("-s chooses nothing in %s: only a folder from 'collect' knows each recording's device",
                   folder);
    string_list paths = {0};
    bool added = folder_list(folder, &paths, &group->left_out, error);
    VEC_EACH (path, &paths)
        added = added && add_file(group, *path, error);
    string_list_free(&paths);
    count_failed(group, folder);
    return added;
}

static bool add_name(struct recording_group *group, const char *name, size_t length, struct error *error)
{
    bool has_slash = length && name[length - 1] == '/';
    while (length > 1 && name[length - 1] == '/')
        length--;
    if (!length)
        return FAIL(error, ERROR_USAGE, "a recording's name is empty");
    char *path = xstrndup(name, length);
    bool is_many = has_slash || system_is_folder(path) || file_path_length(path) < length;
    bool added = is_many ? add_folder(group, path, error) : add_file(group, path, error);
    free(path);
    return added;
}

// Macrobenchmark puts a test's parameters, with commas between them, in the names of its traces.
static bool is_one_name(const char *operand)
{
    if (file_exists(operand) || !strchr(operand, ','))
        return true;
    if (!operand[file_path_length(operand)])
        return false;
    string_list names = {0}, left_out = {0};
    bool is_in_archive = folder_list(operand, &names, &left_out, &(struct error){0});
    string_list_free(&names);
    string_list_free(&left_out);
    return is_in_archive;
}

bool choosing_add(struct recording_group *group, const char *operand, struct error *error)
{
    const char *separators = is_one_name(operand) ? "" : ",";
    do {
        size_t length = strcspn(operand, separators);
        if (!add_name(group, operand, length, error))
            return false;
        operand += length;
    } while (*operand++);
    return true;
}

bool choosing_check(const struct recording_group *group, const char *purpose, struct error *error)
{
    if (group->names.count)
        return true;
    const struct session_choice *choice = &group->choice;
    error_set(error, ERROR_NOT_FOUND, "no recording was chosen%s", purpose);
    VEC_EACH (label, &choice->labels)
        error_set(error, error->code, "%s, with %s", error->message, *label);
    struct formatted since = format_time(choice->since_unix_ns), until = format_time(choice->until_unix_ns);
    const char *const tests[][2] = {
        {"of", choice->app},
        {"from a", choice->model},
        {"from", choice->serial},
        {"since", choice->since_unix_ns ? since.text : NULL},
        {"until", choice->until_unix_ns ? until.text : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (tests[i][1])
            error_set(error, error->code, "%s, %s %s", error->message, tests[i][0], tests[i][1]);
    VEC_EACH (sentence, &group->left_out)
        error_set(error, error->code, "%s; %s", error->message, *sentence);
    return false;
}

void choosing_free(struct recording_group *group)
{
    string_list_free(&group->choice.labels);
    string_list_free(&group->names);
    string_list_free(&group->left_out);
    key_table_free(&group->seen);
}
