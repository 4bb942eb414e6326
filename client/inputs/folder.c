#include "client/inputs/folder.h"

#include <ctype.h>
#include <string.h>

#include "client/formats/archive_search.h"
#include "client/inputs/input.h"
#include "client/inputs/macrobenchmark.h"
#include "client/os/files.h"
#include "client/os/system.h"
#include "client/text/layout.h"
#include "client/text/units.h"
#include "common/base/text.h"

enum {
    MOST_STRAYS = 2 // more may be a group of runs
};

// What perf, editors and browsers leave beside a file.
static const char *const spare_endings[] = {".old", ".bak", ".orig", "~", ".part", ".crdownload"};

static bool list_file(const char *path, found_list *found, struct error *error)
{
    struct input_file file;
    bool listed = input_open_file(path, &file, error) && input_file_list(&file, found, error);
    input_close(&file);
    return listed;
}

static bool is_unpacked_beside(const char *archive, const char *member)
{
    char *beside =
        xasprintf("%.*s%s", (int)(text_basename(archive) - archive), archive, text_basename(member));
    bool exists = strcmp(beside, archive) != 0 && file_exists(beside);
    free(beside);
    return exists;
}

// Returns false for a copy, a folder, or an archive of several. `format` stays NULL if it is unknown.
static bool may_be_run(const char *path, const struct input_format **format)
{
    if (text_ends_with(path, PERFD_EXTENSION)) {
        *format = &perfd_format;
        return true;
    }
    bool may_be = file_status(path).kind != FILE_FOLDER && file_status(path).kind != FILE_OTHER;
    for (size_t i = 0; i < COUNT_OF(spare_endings); i++)
        may_be &= !text_ends_with(path, spare_endings[i]);
    found_list found = {0};
    if (may_be && list_file(path, &found, &(struct error){0})) {
        may_be = found.count == 1 && !is_unpacked_beside(path, found.items[0].name);
        *format = found.items[0].format;
    }
    found_list_free(&found);
    return may_be;
}

// Takes over the text, and returns whether the table lacked it.
static bool add_text(struct key_table *table, char *text, uint32_t *id)
{
    size_t known = table->keys.count;
    *id = key_table_intern_text(table, text);
    free(text);
    return *id == known;
}

static uint32_t ending_of(struct key_table *endings, const char *path)
{
    const char *name = text_basename(path);
    char *ending = xstrdup(name + input_stem_length(name));
    for (char *at = ending; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    uint32_t id;
    add_text(endings, ending, &id);
    return id;
}

// A file that is named like the recordings is a damaged one, and must fail as such. But much is called .txt.
static void add_damaged(found_list *found, const struct input_format *format)
{
    struct key_table endings = {0};
    uint32_t none = key_table_intern_text(&endings, "");
    VEC_EACH (file, found)
        if (file->format == format && format != &ftrace_format)
            ending_of(&endings, file->name);
    size_t count = endings.keys.count;
    VEC_EACH (file, found) {
        uint32_t ending = ending_of(&endings, file->name);
        if (!file->format && ending != none && ending < count)
            file->format = format;
    }
    key_table_free(&endings);
}

static bool is_of_benchmark(const struct found_recording *file)
{
    char *benchmark = macrobenchmark_name(file->name);
    bool is_named = *benchmark;
    free(benchmark);
    return is_named;
}

// A recording among Macrobenchmark's traces would be a benchmark of one run, or by its format displace them.
static bool is_macrobenchmarks(const found_list *found)
{
    size_t traces = 0, strays = 0;
    VEC_EACH (file, found)
        if (file->format)
            *(is_of_benchmark(file) ? &traces : &strays) += 1;
    return strays <= MOST_STRAYS && strays < traces;
}

static void choose(found_list *found, size_t folder_length, string_list *names, string_list *others)
{
    bool only_benchmarks = is_macrobenchmarks(found);
    const struct input_format *format = NULL;
    VEC_EACH (file, found)
        if (!only_benchmarks || is_of_benchmark(file))
            format = input_format_preferred(format, file->format);
    add_damaged(found, format);
    struct key_table runs = {0};
    uint32_t id;
    // A compressed copy beside a recording is the same run.
    VEC_EACH (file, found)
        if (format && file->format == format && (!only_benchmarks || is_of_benchmark(file)) &&
            add_text(&runs, xstrndup(file->name, input_unpacked_name_length(file->name)), &id))
            VEC_PUSH(names, xstrdup(file->name));
        else
            VEC_PUSH(others, xstrdup(file->name + folder_length));
    key_table_free(&runs);
}

static bool find_files(const char *folder, found_list *found, string_list *others, string_list *left_out,
                       struct error *error)
{
    if (!file_is_readable(folder))
        return FAIL_ERRNO(error, "cannot read the folder %s", folder);
    string_list paths = system_list(folder, "*");
    size_t failed = 0;
    VEC_EACH (path, &paths) {
        const struct input_format *format = NULL;
        if (text_ends_with(*path, FAILED_RUN_ENDING))
            failed++;
        else if (may_be_run(*path, &format))
            VEC_PUSH(found, (struct found_recording){xstrdup(*path), format});
        else
            VEC_PUSH(others, xstrdup(text_basename(*path)));
    }
    string_list_free(&paths);
    if (failed)
        VEC_PUSH(left_out, xasprintf("%s run%s in %s failed, and %s left out", format_count(failed).text,
                                     plural(failed), folder, failed == 1 ? "is" : "are"));
    return true;
}

bool folder_list(const char *path, string_list *names, string_list *left_out, struct error *error)
{
    found_list found = {0};
    string_list others = {0};
    size_t known = names->count;
    bool is_folder = system_is_folder(path);
    bool listed =
        is_folder ? find_files(path, &found, &others, left_out, error) : list_file(path, &found, error);
    if (!is_folder && found.count == 1)
        VEC_PUSH(names, xstrdup(found.items[0].name));
    else
        choose(&found, strlen(path) + 1, names, &others);
    char *list = archive_search_join(&others);
    if (listed && names->count == known && others.count)
        listed = FAIL(error, ERROR_NOT_FOUND, "the folder %s has no recordings, only %s", path, list);
    else if (listed && names->count == known)
        listed = FAIL(error, ERROR_NOT_FOUND,
                      "the folder %s has no recordings; 'perfctl record --repeat 8 -o %s' would make some",
                      path, path);
    else if (others.count)
        VEC_PUSH(
            left_out,
            xasprintf("left out of %s, as copies, folders, archives of several or other kinds of file: %s",
                      path, list));
    free(list);
    string_list_free(&others);
    found_list_free(&found);
    return listed;
}
