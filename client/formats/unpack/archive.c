#include "client/formats/unpack/archive.h"

#include <string.h>

#include "client/os/files.h"
#include "client/text/units.h"
#include "common/base/text.h"

static const struct archive_kind *const kinds[] = {&zip_archive, &tar_archive};

static const struct archive_kind *kind_of(const struct input_stream *stream)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i]->recognises(stream->head, stream->head_size))
            return kinds[i];
    return NULL;
}

bool archive_recognises(const struct input_stream *stream)
{
    return kind_of(stream);
}

static char *tidy_name(const char *name)
{
    // Some of Windows's programs write its own separator.
    char *copy = xstrdup(name), *start = copy;
    for (char *at = copy; (at = strchr(at, '\\'));)
        *at = '/';
    while (*start == '/' || text_starts_with(start, "./"))
        start++;
    char *printable = text_printable(*start ? start : "unnamed");
    free(copy);
    return printable;
}

static bool is_users_file(const char *name)
{
    const char *base = text_basename(name);
    return *base && !text_starts_with(base, "._") && strcmp(base, ".DS_Store") != 0 &&
           !text_starts_with(name, "__MACOSX/");
}

bool archive_add(struct archive *archive, struct archive_member member)
{
    char *name = tidy_name(member.name);
    if (is_users_file(name)) {
        size_t known = archive->names.keys.count;
        uint32_t id;
        while ((id = key_table_intern_text(&archive->names, name)) < known)
            text_append(&name, "~%zu", known + 1);
        member.name = key_table_text(&archive->names, id);
        VEC_PUSH(&archive->members, member);
    }
    free(name);
    return ++archive->stream->totals->members <= ARCHIVE_MAX_MEMBERS;
}

// A bomb may name the same bytes many times.
static bool members_overlap(const struct archive *archive, uint64_t file_size)
{
    uint64_t sum = 0;
    VEC_EACH (member, &archive->members)
        sum += MIN(member->part.size, file_size - MIN(member->part.offset, file_size));
    return sum > file_size;
}

bool archive_open(struct archive *archive, struct input_stream *stream, struct error *error)
{
    const struct archive_kind *kind = kind_of(stream);
    *archive = (struct archive){.stream = stream, .noun = kind->noun};
    int fd = input_stream_as_file(stream, error);
    if (fd < 0)
        return false;
    kind->list(archive, fd);
    if (stream->totals->members > ARCHIVE_MAX_MEMBERS)
        return FAIL(error, ERROR_LIMIT, "%s has more than %s members, which is the limit", stream->name,
                    format_count(ARCHIVE_MAX_MEMBERS).text);
    if (members_overlap(archive, file_status_of_open(fd).size))
        return FAIL(error, ERROR_BAD_RECORDING,
                    "%s is damaged, or is a decompression bomb: its members overlap", stream->name);
    archive->is_cut |= stream->is_cut;
    return true;
}

void archive_close(struct archive *archive)
{
    VEC_FREE(&archive->members);
    key_table_free(&archive->names);
}
