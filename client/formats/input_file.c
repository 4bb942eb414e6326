#include "client/formats/input_file.h"

#include <string.h>

#include "client/formats/archive_search.h"
#include "client/text/layout.h"
#include "client/text/units.h"
#include "common/base/text.h"

// A file, and if it is an archive, the recordings in it.
struct contents {
    struct input_totals totals;
    struct input_stream stream;
    char *name; // without the member
    struct archive archive;
    struct archive_search search;
};

struct user {
    bool (*use)(struct input_stream *stream, void *context, struct error *error);
    void *context;
};

static bool open_contents(struct contents *contents, const struct input_file *file, struct error *error)
{
    size_t length = file->member ? (size_t)(file->member - 1 - file->name) : strlen(file->name);
    *contents = (struct contents){.name = xstrndup(file->name, length)};
    contents->search = (struct archive_search){contents->name, .wanted = file->member ? file->member : ""};
    input_stream_open(&contents->stream, file->fd, contents->name, &contents->totals);
    if (contents->stream.failed) {
        *error = contents->stream.error;
        return false;
    }
    if (archive_recognises(&contents->stream))
        return archive_open(&contents->archive, &contents->stream, error) &&
               archive_search_run(&contents->search, &contents->archive, error);
    return !file->member || FAIL(error, ERROR_NOT_FOUND, "cannot open %s: %s is not a folder, a zip or a tar",
                                 file->name, contents->name);
}

static void close_contents(struct contents *contents)
{
    archive_search_free(&contents->search);
    archive_close(&contents->archive);
    input_stream_close(&contents->stream);
    free(contents->name);
}

// The member at `path`, or else the innermost one that may be an archive around it.
static const struct archive_member *member_on(const struct archive *archive, const char *path)
{
    const struct archive_member *found = NULL;
    VEC_EACH (member, &archive->members)
        if (archive_path_within(path, member->name) && (!found || strlen(member->name) > strlen(found->name)))
            found = member;
    return found && !found->obstacle ? found : NULL;
}

static bool use_member(const struct archive *archive, const char *path, const char *name, struct user user,
                       struct error *error)
{
    const struct archive_member *member = member_on(archive, path);
    if (!member)
        return FAIL(error, ERROR_BAD_RECORDING, "%s has a file and a folder of one name; unpack it first",
                    name);
    struct input_stream stream;
    struct archive inner = {0};
    input_stream_open_part(&stream, archive->stream, member->part, name);
    bool used = archive_recognises(&stream)
                    ? archive_open(&inner, &stream, error) &&
                          use_member(&inner, archive_path_within(path, member->name), name, user, error)
                    : user.use(&stream, user.context, error);
    archive_close(&inner);
    input_stream_close(&stream);
    return used;
}

static bool refuse_several(const struct contents *contents, const struct input_file *file,
                           struct error *error)
{
    const string_list *recordings = &contents->search.recordings;
    char *paths = archive_search_join(recordings);
    error_set(error, ERROR_INVALID, "%s holds %s recordings: %s", file->name,
              format_count(recordings->count).text, paths);
    free(paths);
    if (file->is_nameless)
        return FAIL(error, error->code, "%s; save it as a file, and choose one with FILE/MEMBER",
                    error->message);
    return FAIL(error, error->code,
                "%s; choose one, as in '%s/%s', or give report or diff them all as '%s%s'", error->message,
                contents->name, recordings->items[0], file->name, text_ends_with(file->name, "/") ? "" : "/");
}

static bool use_contents(struct contents *contents, const struct input_file *file, struct user user,
                         struct error *error)
{
    const string_list *recordings = &contents->search.recordings;
    if (!recordings->count)
        return user.use(&contents->stream, user.context, error);
    if (recordings->count > 1)
        return refuse_several(contents, file, error);
    // What the search unpacked and counted, it does again.
    contents->totals.unpacked_bytes = contents->totals.members = 0;
    // The recording has the name that the user gave, since other files' names are made from it.
    return use_member(&contents->archive, recordings->items[0], file->name, user, error);
}

bool input_file_use(const struct input_file *file,
                    bool (*use)(struct input_stream *stream, void *context, struct error *error),
                    void *context, struct error *error)
{
    struct contents contents;
    bool used = open_contents(&contents, file, error) &&
                use_contents(&contents, file, (struct user){use, context}, error);
    close_contents(&contents);
    return used;
}

bool input_file_list(const struct input_file *file, found_list *found, struct error *error)
{
    struct contents contents;
    const struct archive_search *search = &contents.search;
    bool listed = open_contents(&contents, file, error);
    if (listed && !search->recordings.count)
        VEC_PUSH(found,
                 (struct found_recording){xstrdup(file->name), archive_search_format(&contents.stream)});
    for (size_t i = 0; listed && i < search->recordings.count; i++)
        VEC_PUSH(found,
                 (struct found_recording){xasprintf("%s/%s", contents.name, search->recordings.items[i]),
                                          search->formats.items[i]});
    // A run that is missing would not be noticed among many.
    if (listed && search->recordings.count > 1 && search->obstacles)
        listed = FAIL(error, ERROR_BAD_RECORDING, "%s; or choose members by name", search->obstacle.message);
    else if (listed && search->recordings.count > 1 && search->is_cut)
        listed = FAIL(error, ERROR_BAD_RECORDING, "%s is cut short or damaged; choose its members by name",
                      contents.name);
    for (size_t i = 0; listed && search->recordings.count > 1 && i < search->others.count; i++)
        VEC_PUSH(found,
                 (struct found_recording){xasprintf("%s/%s", contents.name, search->others.items[i]), NULL});
    close_contents(&contents);
    return listed;
}

void found_list_free(found_list *list)
{
    VEC_EACH (found, list)
        free(found->name);
    VEC_FREE(list);
}

struct loading {
    const struct load_options *options;
    struct profile *profile;
    bool is_cut; // the recording's own stream
    uint64_t bytes;
};

static bool load(struct input_stream *stream, void *context, struct error *error)
{
    struct loading *loading = context;
    loading->profile = input_format_load(stream, loading->options, error);
    if (loading->profile)
        input_stream_skip_to_end(stream);
    loading->is_cut = stream->is_cut;
    loading->bytes = stream->plain_bytes;
    if (stream->failed)
        *error = stream->error;
    else if (!loading->profile && stream->is_cut && error_is(error, ERROR_BAD_RECORDING))
        error_set(error, error->code,
                  "%s is cut short or damaged, and the %s that could be unpacked cannot be used",
                  stream->name, format_size(stream->plain_bytes).text);
    return loading->profile && !stream->failed;
}

// Takes over the text.
static void add_problem(struct profile *profile, char *text)
{
    uint32_t id = key_table_intern_text(&profile->strings, text);
    VEC_PUSH(&profile->notes, (struct profile_note){key_table_text(&profile->strings, id), .problem = true});
    free(text);
}

static void add_problems(const struct contents *contents, const struct loading *loading)
{
    const struct archive_search *search = &contents->search;
    if (loading->is_cut || search->is_cut)
        add_problem(
            loading->profile,
            xasprintf("%s is cut short or damaged, so the %s unpacked from it may be incomplete or wrong",
                      contents->name, format_size(loading->bytes).text));
    if (search->obstacles)
        add_problem(loading->profile, xasprintf("%s other member%s could not be looked into: %s",
                                                format_count(search->obstacles).text,
                                                plural(search->obstacles), search->obstacle.message));
}

struct profile *input_file_load(const struct input_file *file, const struct load_options *options,
                                struct error *error)
{
    struct contents contents;
    struct loading loading = {.options = options};
    bool loaded = open_contents(&contents, file, error) &&
                  use_contents(&contents, file, (struct user){load, &loading}, error);
    if (loaded)
        add_problems(&contents, &loading);
    else
        profile_free(loading.profile);
    close_contents(&contents);
    return loaded ? loading.profile : NULL;
}
