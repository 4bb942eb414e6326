#include "client/inputs/discovery.h"

#include <ctype.h>
#include <string.h>

#include "client/formats/archive_search.h"
#include "client/load/naming/debuginfod.h"
#include "client/load/naming/gradle_project.h"
#include "client/load/naming/symbol_files.h"
#include "client/model/java.h"
#include "client/text/layout.h"
#include "client/text/names.h"
#include "common/base/text.h"

struct discovery {
    const char *function;
    struct gradle_project *project;
    struct debuginfod debuginfod;
};

// What the sampled code of one library lacks.
struct need {
    bool is_sampled, has_unnamed, has_function, looks_renamed;
};

struct found_file {
    char *build_id, *path;
};

// For one recording.
struct findings {
    struct key_table sought; // build ids
    VEC(struct found_file) files;
    string_list notes;
    size_t misses; // of debuginfod
    char *first_miss;
    bool looks_renamed;
};

struct discovery *discovery_new(const char *function)
{
    return NEW_WITH(struct discovery, .function = function, .project = gradle_project_open());
}

// R8 makes names such as "a.b0.c". This only decides whether a note is worth showing.
static bool looks_renamed(const char *name)
{
    const char *method = strrchr(name, '.');
    if (!method || strlen(method + 1) > 2)
        return false;
    const char *type = method;
    while (type > name && type[-1] != '.')
        type--;
    return method - type <= (islower((unsigned char)*type) ? 3 : 2);
}

// For each library. The caller frees the result.
static struct need *needs_of(const struct profile *profile, const char *wanted)
{
    struct need *needs = xcalloc(profile->libraries.count + 1, sizeof *needs);
    bool *seen_stacks = xcalloc(profile->stacks.count + 1, sizeof *seen_stacks);
    for (size_t row = 0; row < profile->samples.count; row++)
        for (uint32_t stack = profile->samples.stack[row]; stack != EMPTY_STACK && !seen_stacks[stack];
             stack = profile->stacks.items[stack].caller) {
            const struct profile_function *function =
                &profile->functions.items[profile_function_of(profile, stack)];
            struct need *need = &needs[function->library];
            seen_stacks[stack] = need->is_sampled = true;
            need->has_unnamed |= !function->named;
            need->has_function |= wanted && name_matches(function->name, wanted);
            need->looks_renamed |= function->named && looks_renamed(function->name);
        }
    free(seen_stacks);
    return needs;
}

static bool can_gain_from_file(const struct profile_library *library)
{
    return library->kind == CODE_FILE && *library->build_id && !library->has_several_builds &&
           library->lines != LINES_READ;
}

static char *fetch_file(struct discovery *discovery, const struct profile_library *library,
                        struct findings *findings)
{
    struct error error;
    char *path = debuginfod_fetch(&discovery->debuginfod, library->build_id, &error);
    if (!path && !findings->misses++)
        findings->first_miss = xasprintf("for %s, try 'debuginfod-find debuginfo %s': %s", library->base_name,
                                         library->build_id, error.message);
    return path;
}

// The caller frees the path.
static char *find_file(struct discovery *discovery, const struct profile_library *library,
                       struct findings *findings)
{
    const char *other_build = NULL, *built = NULL;
    if (discovery->project)
        built = gradle_project_library(discovery->project, library->path, library->build_id, &other_build);
    char *path = built                       ? xstrdup(built)
                 : debuginfod_is_asked_for() ? fetch_file(discovery, library, findings)
                                             : NULL;
    if (!path && other_build)
        VEC_PUSH(&findings->notes,
                 xasprintf("%s was not used: the project has no %s with the recorded build id, %s",
                           other_build, text_basename(other_build), library->build_id));
    return path;
}

// Returns whether it has found another file.
static bool find_more(struct discovery *discovery, const struct profile *profile, struct findings *findings)
{
    struct need *needs = needs_of(profile, discovery->function);
    // A function that no library shows may be inlined in any of them.
    bool may_be_anywhere = discovery->function != NULL;
    for (size_t id = 0; id < profile->libraries.count; id++)
        may_be_anywhere &= !needs[id].has_function;

    size_t before = findings->files.count;
    for (size_t id = 0; id < profile->libraries.count; id++) {
        const struct profile_library *library = &profile->libraries.items[id];
        struct need need = needs[id];
        findings->looks_renamed |= need.looks_renamed && java_home_of(library) != NOT_JAVA;
        if (!can_gain_from_file(library) ||
            !(need.has_unnamed || need.has_function || (need.is_sampled && may_be_anywhere)))
            continue;
        size_t sought = findings->sought.keys.count;
        if (key_table_intern_text(&findings->sought, library->build_id) < sought)
            continue;
        char *path = find_file(discovery, library, findings);
        if (path)
            VEC_PUSH(&findings->files, (struct found_file){xstrdup(library->build_id), path});
    }
    free(needs);
    return findings->files.count > before;
}

static void note_files(const struct profile *profile, struct findings *findings)
{
    VEC_EACH (file, &findings->files)
        VEC_EACH (library, &profile->libraries)
            if (strcmp(library->build_id, file->build_id) == 0 && !library->lacks_addresses &&
                (library->has_symbol_table || library->lines == LINES_READ)) {
                VEC_PUSH(&findings->notes, xasprintf("%s is named from %s, which has its build id",
                                                     library->base_name, file->path));
                break;
            }
}

// A profile holds no id of its map, and that of another build would give plausible, wrong names.
static void note_mappings(struct gradle_project *project, struct findings *findings)
{
    const string_list *mappings = gradle_project_mappings(project);
    if (!mappings->count)
        return;
    char *paths = archive_search_join(mappings);
    VEC_PUSH(
        &findings->notes,
        xasprintf("some Java names look renamed by R8, and the recording does not prove which mapping is "
                  "theirs; give --proguard that of the recorded build, if it is here: %s",
                  paths));
    free(paths);
}

static void add_notes(struct profile *profile, const string_list *notes)
{
    VEC_EACH (note, notes) {
        uint32_t id = key_table_intern_text(&profile->strings, text_repair_utf8(*note));
        VEC_PUSH(&profile->notes, (struct profile_note){.text = key_table_text(&profile->strings, id)});
    }
}

static void free_findings(struct findings *findings)
{
    VEC_EACH (file, &findings->files) {
        free(file->build_id);
        free(file->path);
    }
    VEC_FREE(&findings->files);
    key_table_free(&findings->sought);
    free(findings->first_miss);
    string_list_free(&findings->notes);
}

struct profile *discovery_load(struct discovery *discovery, const struct input_file *file,
                               struct load_options options, struct error *error)
{
    struct profile *profile = input_file_load(file, &options, error);
    if (!discovery || (!discovery->project && !debuginfod_is_asked_for()))
        return profile;

    struct findings findings = {0};
    struct symbol_files *own_files = options.naming.files ? NULL : symbol_files_new();
    options.naming.files = own_files ? own_files : options.naming.files;
    // A perf.data is unwound with the files, so each may bring more libraries to light.
    while (profile && find_more(discovery, profile, &findings)) {
        profile_free(profile);
        symbol_files_end_recording(options.naming.files);
        VEC_EACH (found, &findings.files)
            symbol_files_add_found(options.naming.files, found->path);
        profile = input_file_load(file, &options, error);
    }
    if (profile) {
        note_files(profile, &findings);
        if (findings.misses)
            VEC_PUSH(&findings.notes, xasprintf("debuginfod gave nothing for %zu file%s; %s", findings.misses,
                                                plural(findings.misses), findings.first_miss));
        if (findings.looks_renamed && discovery->project && !options.naming.proguard)
            note_mappings(discovery->project, &findings);
        add_notes(profile, &findings.notes);
    }
    symbol_files_free(own_files);
    free_findings(&findings);
    return profile;
}

void discovery_free(struct discovery *discovery)
{
    gradle_project_close(discovery->project);
    free(discovery);
}
