#include "client/formats/archive_search.h"

#include <string.h>

#include "client/formats/unread_formats.h"
#include "client/text/units.h"
#include "common/base/text.h"

enum {
    LISTED_BYTES = 500,
    LISTED_PATH_BYTES = 200,
};

static bool search_archive(struct archive_search *search, const struct archive *archive, const char *folder,
                           struct error *error);

const char *archive_path_within(const char *path, const char *folder)
{
    const char *rest = text_starts_with(path, folder) ? path + strlen(folder) : NULL;
    if (!rest || !*folder || !*rest)
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

const struct input_format *archive_search_format(struct input_stream *stream)
{
    const struct input_format *format = input_format_recognise(stream);
    return format && (!format->confirms || format->confirms(stream)) ? format : NULL;
}

static void add_recording(struct archive_search *search, char *path, const struct input_format *format)
{
    VEC_PUSH(&search->recordings, path);
    VEC_PUSH(&search->formats, format);
}

static bool search_stream(struct archive_search *search, struct input_stream *stream, const char *path,
                          struct error *error)
{
    if (archive_recognises(stream)) {
        struct archive inner;
        bool searched = archive_open(&inner, stream, error) && search_archive(search, &inner, path, error);
        archive_close(&inner);
        return searched;
    }
    if (!archive_path_within(path, search->wanted))
        return true;
    const struct input_format *format = archive_search_format(stream);
    if (stream->failed) {
        *error = stream->error;
        return false;
    }
    if (format || strcmp(path, search->wanted) == 0) {
        add_recording(search, xstrdup(path), format);
        return true;
    }
    VEC_PUSH(&search->others, xstrdup(path));
    search->is_cut |= stream->is_cut;
    const char *words = stream->head_size ? unread_format_of(stream) : NULL;
    if (words && !*search->known.code)
        error_set(&search->known, ERROR_BAD_RECORDING, "%s %s", stream->name, words);
    return true;
}

static bool search_member(struct archive_search *search, const struct archive *archive,
                          const struct archive_member *member, const char *path, struct error *error)
{
    char *name = xasprintf("%s/%s", search->name, path);
    bool searched = !member->obstacle || FAIL(error, ERROR_BAD_RECORDING, "%s %s", name, member->obstacle);
    if (searched) {
        struct input_stream stream;
        input_stream_open_part(&stream, archive->stream, member->part, name);
        searched = search_stream(search, &stream, path, error);
        input_stream_close(&stream);
    }
    free(name);
    if (searched || !error_is(error, ERROR_BAD_RECORDING))
        return searched;
    if (!search->obstacles++)
        search->obstacle = *error;
    return true;
}

static bool search_archive(struct archive_search *search, const struct archive *archive, const char *folder,
                           struct error *error)
{
    const struct unread_archive *known = unread_archive_of(archive);
    if (known && !*search->known.code)
        error_set(&search->known, ERROR_BAD_RECORDING, "%s %s", archive->stream->name, known->words);
    search->is_cut |= archive->is_cut;
    bool searched = true;
    VEC_EACH (member, &archive->members) {
        char *path = xasprintf("%s%s%s", folder, *folder ? "/" : "", member->name);
        bool may_be_trace = !known || !text_starts_with(member->name, known->no_traces_under);
        if (searched && (archive_path_within(search->wanted, path) ||
                         (may_be_trace && archive_path_within(path, search->wanted))))
            searched = search_member(search, archive, member, path, error);
        free(path);
    }
    return searched;
}

char *archive_search_join(const string_list *paths)
{
    char *text = xstrdup("");
    size_t i = 0;
    for (; i < paths->count && strlen(text) < LISTED_BYTES; i++)
        text_append(&text, "%s%.*s",
                    !i                      ? ""
                    : i + 1 == paths->count ? " and "
                                            : ", ",
                    LISTED_PATH_BYTES, paths->items[i]);
    if (i < paths->count)
        text_append(&text, " and %s more", format_count(paths->count - i).text);
    return text;
}

static bool refuse_wanted(const struct archive_search *search, const struct archive *archive,
                          struct error *error)
{
    struct archive_search all = {search->name, .wanted = ""};
    search_archive(&all, archive, "", error);
    char *paths = archive_search_join(all.recordings.count ? &all.recordings : &all.others);
    error_set(error, ERROR_NOT_FOUND, "%s has no member %s%s%s", search->name, search->wanted,
              *paths ? "; it holds " : "", paths);
    free(paths);
    archive_search_free(&all);
    return false;
}

static bool refuse(const struct archive_search *search, const struct archive *archive, struct error *error)
{
    if (*search->wanted && !search->others.count && !search->obstacles)
        return refuse_wanted(search, archive, error);
    if (search->obstacles || *search->known.code) {
        *error = search->obstacles ? search->obstacle : search->known;
        return false;
    }
    if (search->is_cut)
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is a %s that is cut short or damaged before any recording", search->name,
                    archive->noun);
    if (!search->others.count)
        return FAIL(error, ERROR_BAD_RECORDING, "%s is an empty %s", search->name, archive->noun);
    char *paths = archive_search_join(&search->others);
    error_set(error, ERROR_BAD_RECORDING, "%s holds no recording%s%s, only %s", search->name,
              *search->wanted ? " in " : "", search->wanted, paths);
    free(paths);
    return false;
}

bool archive_search_run(struct archive_search *search, const struct archive *archive, struct error *error)
{
    if (!search_archive(search, archive, "", error))
        return false;
    if (!search->recordings.count && search->others.count == 1 && !search->obstacles && !*search->known.code)
        add_recording(search, search->others.items[--search->others.count], NULL);
    return search->recordings.count || refuse(search, archive, error);
}

void archive_search_free(struct archive_search *search)
{
    string_list_free(&search->recordings);
    string_list_free(&search->others);
    VEC_FREE(&search->formats);
}
