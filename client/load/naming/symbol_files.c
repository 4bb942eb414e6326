#include "client/load/naming/symbol_files.h"

#include <stdio.h>
#include <string.h>

#include "client/load/naming/build_id.h"
#include "client/model/intern.h"
#include "client/os/files.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "common/base/text.h"
#include "common/symbols/debug_file.h"

enum {
    // perf.data has room for no more.
    PERF_ID_DIGITS = 40,
    MAX_FOLDER_DEPTH = 64,
};

struct candidate {
    char *path;
    bool examined;
    char *build_id;    // NULL if it is not an ELF file that can be read
    char *problem;     // why not
    unsigned contents; // with those of its debug file, once it has been followed
    bool followed;
};

typedef VEC(size_t) place_list;

// Places in the tree, in order, by a text that the files there share.
struct tree_index {
    struct key_table keys;
    VEC(place_list) places;
};

struct symbol_files {
    string_list roots;
    VEC(struct candidate) found;
    bool this_machine;
    bool listed;
    VEC(struct candidate) tree; // every file under the roots that may be a binary
    struct tree_index by_name, by_build_id;
    size_t identified; // how many of the tree, from its start, are in by_build_id
    struct key_table image_paths;
    VEC(struct elf_image *) images; // for each of those; NULL if it cannot be opened
    string_list notes;
    size_t root_notes; // the first of them, which are about the roots and so hold for every recording
};

struct search {
    const char *path, *name, *build_id;
    enum symbol_use use;
    char *best;
    unsigned best_rank;
    char *objection; // to the first file that had the name
};

struct symbol_files *symbol_files_new(void)
{
    return NEW(struct symbol_files);
}

bool symbol_files_add(struct symbol_files *files, const char *path, struct error *error)
{
    if (!file_exists(path))
        return FAIL_ERRNO(error, "cannot look for symbols in %s", path);
    VEC_PUSH(&files->roots, xstrdup(path));
    if (system_is_folder(path))
        return true;
    // Gradle hands out native symbols as a zip, and an APK is an easy thing to give.
    struct error why;
    struct elf_image *image = elf_image_open_path(path, &why);
    if (!image && error_is(&why, ERROR_UNSUPPORTED))
        VEC_PUSH(
            &files->notes,
            xasprintf("%s, so it was not used; if it is an archive, unpack it and give --symbols the folder",
                      why.message));
    files->root_notes = files->notes.count;
    elf_image_close(image);
    return true;
}

void symbol_files_add_found(struct symbol_files *files, const char *path)
{
    VEC_PUSH(&files->found, (struct candidate){.path = xstrdup(path)});
}

void symbol_files_add_this_machine(struct symbol_files *files)
{
    files->this_machine = true;
}

static struct build_id_text build_id_of(const struct elf_image *image)
{
    const uint8_t *id;
    size_t size = elf_image_build_id(image, &id);
    return build_id_format(id, size);
}

static bool is_same_id(const char *found, const char *recorded)
{
    size_t length = strlen(found), recorded_length = strlen(recorded);
    if (recorded_length != PERF_ID_DIGITS || length == 0)
        return strcmp(found, recorded) == 0;
    length = MIN(length, recorded_length);
    return strncmp(found, recorded, length) == 0 &&
           length + strspn(recorded + length, "0") == recorded_length;
}

bool symbol_file_has_id(const struct elf_image *image, const char *build_id)
{
    return is_same_id(build_id_of(image).text, build_id);
}

// For names, a greater result is a better file.
static unsigned contents_of(const struct elf_image *image)
{
    const struct elf_image *debug = elf_image_debug_file(image);
    return (elf_image_contents(image) | (debug ? elf_image_contents(debug) & ~ELF_CODE : 0)) &
           (ELF_CODE | ELF_SYMBOLS | ELF_LINES);
}

bool symbol_file_is_stripped(const struct elf_image *image)
{
    return !(contents_of(image) & (ELF_SYMBOLS | ELF_LINES));
}

// A folder that has the file at its recorded path stands for the device's root.
static struct elf_image *open_with_debug_file(const char *path, const char *recorded)
{
    struct error ignored;
    struct elf_image *image = elf_image_open_path(path, &ignored);
    if (image && text_ends_with(path, recorded)) {
        char *root = xstrndup(path, strlen(path) - strlen(recorded));
        debug_file_attach(image, root, recorded);
        free(root);
    }
    if (image)
        debug_file_attach(image, "", path);
    return image;
}

static void follow(struct candidate *file, const char *recorded)
{
    struct elf_image *image =
        file->followed || file->contents & ELF_LINES ? NULL : open_with_debug_file(file->path, recorded);
    file->followed = true;
    file->contents = image ? contents_of(image) : file->contents;
    elf_image_close(image);
}

static void examine(struct candidate *file)
{
    if (file->examined)
        return;
    file->examined = true;
    struct error error;
    struct elf_image *image = elf_image_open_path(file->path, &error);
    if (image) {
        file->build_id = xstrdup(build_id_of(image).text);
        file->contents = contents_of(image);
    } else if (error_is(&error, ERROR_INVALID) || error_is(&error, ERROR_PERMISSION)) {
        file->problem = xstrdup(error.message);
    }
    elf_image_close(image);
}

static void free_candidate(struct candidate *file)
{
    free(file->path);
    free(file->build_id);
    free(file->problem);
}

// An AOSP tree has half a million files, and few of them are worth opening.
static bool may_be_binary(const char *name)
{
    static const char *const patterns[] = {"*.so",  "*.so.*", "*.debug", "*.dbg", "*.sym", "*.elf",
                                           "*.oat", "*.odex", "*.ko",    "*.out", "*[0-9]"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (system_name_matches(patterns[i], name))
            return true;
    return !strchr(name, '.') || strchr(name, '@');
}

// Below a root, links to folders are not followed: build trees have loops of them.
// NOLINTNEXTLINE(misc-no-recursion)
static void list_tree(struct symbol_files *files, const char *path, unsigned depth)
{
    string_list names = {0};
    if (!file_list_names(path, &names))
        VEC_PUSH(&files->tree, (struct candidate){.path = xstrdup(path)});
    VEC_EACH (name, &names) {
        char *child = xasprintf("%s%s%s", path, text_ends_with(path, "/") ? "" : "/", *name);
        if (file_status_of_link(child).kind == FILE_FOLDER && depth < MAX_FOLDER_DEPTH)
            list_tree(files, child, depth + 1);
        else if (may_be_binary(*name))
            VEC_PUSH(&files->tree, (struct candidate){.path = xstrdup(child)});
        free(child);
    }
    string_list_free(&names);
}

static bool has_name(const struct candidate *file, const char *name)
{
    const char *own = text_basename(file->path);
    return text_starts_with(own, name) && (!own[strlen(name)] || own[strlen(name)] == '.');
}

static void consider(struct search *search, struct candidate *file)
{
    examine(file);
    if (file->build_id && (!*search->build_id || is_same_id(file->build_id, search->build_id))) {
        follow(file, search->path);
        unsigned rank = search->use == FOR_NAMES || file->contents & ELF_CODE ? file->contents + 1 : 0;
        if (rank > search->best_rank) {
            free(search->best);
            search->best = xstrdup(file->path);
            search->best_rank = rank;
        }
    } else if (!search->objection && has_name(file, search->name)) {
        if (file->build_id)
            search->objection =
                xasprintf("%s was not used: its build id is %s, and the recorded %s has %s", file->path,
                          *file->build_id ? file->build_id : "missing", search->name, search->build_id);
        else if (file->problem)
            search->objection = xasprintf("%s, so it was not used", file->problem);
    }
}

// Takes over `path`.
static void consider_path(struct search *search, char *path)
{
    struct candidate file = {0};
    file.path = path;
    consider(search, &file);
    free_candidate(&file);
}

static bool is_satisfied(const struct search *search)
{
    return search->best_rank > (search->use == FOR_NAMES ? ELF_LINES : 0);
}

// The result lasts until the next call.
static place_list *places_with(struct tree_index *index, const char *key, size_t size)
{
    uint32_t id = key_table_intern(&index->keys, key, size);
    VEC_EXTEND_TO(&index->places, id);
    return &index->places.items[id];
}

// Includes all that pass has_name.
static place_list *places_named(struct symbol_files *files, const char *name)
{
    return places_with(&files->by_name, name, strcspn(name, "."));
}

// Includes all that pass is_same_id.
static place_list *places_of_build(struct symbol_files *files, const char *build_id)
{
    size_t size = strnlen(build_id, PERF_ID_DIGITS);
    while (size > 0 && build_id[size - 1] == '0')
        size--;
    return places_with(&files->by_build_id, build_id, size);
}

static void free_index(struct tree_index *index)
{
    VEC_EACH (places, &index->places)
        VEC_FREE(places);
    VEC_FREE(&index->places);
    key_table_free(&index->keys);
}

static void list_roots(struct symbol_files *files)
{
    VEC_EACH (root, &files->roots)
        list_tree(files, *root, 0);
    for (size_t i = 0; i < files->tree.count; i++) {
        place_list *places = places_named(files, text_basename(files->tree.items[i].path));
        VEC_PUSH(places, i);
    }
    files->listed = true;
}

// Files of another name are opened only as far as a search needs, and each once.
static void search_trees(struct symbol_files *files, struct search *search)
{
    if (!files->listed)
        list_roots(files);
    const place_list *named = places_named(files, search->name);
    VEC_EACH (place, named)
        if (!is_satisfied(search) && has_name(&files->tree.items[*place], search->name))
            consider(search, &files->tree.items[*place]);
    const place_list *identified = places_of_build(files, search->build_id);
    VEC_EACH (place, identified)
        if (!is_satisfied(search))
            consider(search, &files->tree.items[*place]);
    for (; files->identified < files->tree.count && !is_satisfied(search); files->identified++) {
        struct candidate *file = &files->tree.items[files->identified];
        consider(search, file);
        if (file->build_id) {
            place_list *places = places_of_build(files, file->build_id);
            VEC_PUSH(places, files->identified);
        }
    }
}

static const struct elf_image *open_best(struct symbol_files *files, const struct search *search)
{
    uint32_t id = key_table_intern_text(&files->image_paths, search->best);
    if (id < files->images.count)
        return files->images.items[id];
    struct elf_image *image = open_with_debug_file(search->best, search->path);
    VEC_PUSH(&files->images, image);
    if (image && elf_image_debug_objection(image))
        symbol_files_add_note(files, elf_image_debug_objection(image));
    return image;
}

const struct elf_image *symbol_files_find(struct symbol_files *files, const char *path, const char *build_id,
                                          enum symbol_use use)
{
    if (!files)
        return NULL;
    struct search search = {.path = path, .name = text_basename(path), .build_id = build_id, .use = use};
    if (*build_id)
        VEC_EACH (file, &files->found)
            consider(&search, file);
    if (path_stays_inside(path))
        VEC_EACH (root, &files->roots)
            consider_path(&search, xasprintf("%s%s", *root, path));
    if (strlen(build_id) > 2 && !is_satisfied(&search)) {
        search_trees(files, &search);
        if (files->this_machine && path[0] == '/' && path_is_local(path))
            consider_path(&search, xstrdup(path));
        if (files->this_machine)
            consider_path(&search,
                          xasprintf(SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2));
    }

    const struct elf_image *image = search.best ? open_best(files, &search) : NULL;
    if (!image && search.objection)
        VEC_PUSH(&files->notes, xstrdup(search.objection));
    free(search.best);
    free(search.objection);
    return image;
}

void symbol_files_add_note(struct symbol_files *files, const char *note)
{
    VEC_PUSH(&files->notes, xstrdup(note));
}

const string_list *symbol_files_notes(const struct symbol_files *files)
{
    return &files->notes;
}

void symbol_files_end_recording(struct symbol_files *files)
{
    if (!files)
        return;
    VEC_EACH (image, &files->images)
        elf_image_close(*image);
    VEC_FREE(&files->images);
    VEC_EACH (file, &files->found)
        free_candidate(file);
    VEC_FREE(&files->found);
    key_table_free(&files->image_paths);
    while (files->notes.count > files->root_notes)
        free(files->notes.items[--files->notes.count]);
}

void symbol_files_free(struct symbol_files *files)
{
    if (!files)
        return;
    symbol_files_end_recording(files);
    string_list_free(&files->roots);
    string_list_free(&files->notes);
    VEC_EACH (file, &files->tree)
        free_candidate(file);
    VEC_FREE(&files->tree);
    free_index(&files->by_name);
    free_index(&files->by_build_id);
    free(files);
}
