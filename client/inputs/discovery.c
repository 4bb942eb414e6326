#include "client/inputs/discovery.h"

#include <string.h>

#include "client/inputs/mapping_choice.h"
#include "client/load/naming/debuginfod.h"
#include "client/load/naming/gradle_project.h"
#include "client/load/naming/jit_owners.h"
#include "client/load/naming/symbol_files.h"
#include "client/text/layout.h"
#include "client/text/names.h"
#include "common/base/text.h"

struct discovery {
    const char *function;
    struct gradle_project *project;
    struct proguard *mappings; // those of the project's that a recording has proved
    struct debuginfod debuginfod;
};

// What the sampled code of one library lacks.
struct need {
    bool is_sampled, has_unnamed, has_function;
};

struct found_file {
    char *build_id, *path;
};

// For one recording.
struct findings {
    struct key_table sought; // build ids
    VEC(struct found_file) files;
    string_list notes, caveats;
    size_t misses; // of debuginfod
    char *first_miss;
};

struct discovery *discovery_new(const char *function)
{
    return NEW_WITH(struct discovery, .function = function, .project = gradle_project_open(),
                    .mappings = proguard_new());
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
        VEC_PUSH(&findings->caveats,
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

static void add_notes(struct profile *profile, const string_list *notes, bool are_caveats)
{
    VEC_EACH (note, notes) {
        uint32_t id = key_table_intern_text(&profile->strings, text_repair_utf8(*note));
        VEC_PUSH(&profile->notes, (struct profile_note){.text = key_table_text(&profile->strings, id),
                                                        .is_caveat = are_caveats});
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
    string_list_free(&findings->caveats);
}

// Returns whether it has found any, and has put them in `naming`.
static bool find_mappings(struct discovery *discovery, const struct profile *profile, struct naming *naming,
                          string_list *notes)
{
    if (!discovery->project ||
        !mapping_choice_search(discovery->project, discovery->mappings, profile, notes))
        return false;
    naming->proguard = discovery->mappings;
    naming->jit_owners = jit_owners_find(profile);
    if (jit_owners_has_doubts(naming->jit_owners))
        VEC_PUSH(notes,
                 xstrdup("some JIT-compiled methods keep R8's names, since they may be another app's or "
                         "module's; a mapping that is given to --proguard is used for them too"));
    return true;
}

struct profile *discovery_load(struct discovery *discovery, const struct input_file *file,
                               struct load_options options, struct error *error)
{
    struct findings findings = {0};
    struct proguard *given = options.naming.proguard;
    // A given mapping is nearly always the right one, so the first load uses it.
    if (given)
        mapping_choice_reset(given);
    struct profile *profile = input_file_load(file, &options, error);
    if (!profile)
        return NULL;
    bool is_stale = given
                        ? mapping_choice_check_given(given, profile, &findings.caveats)
                        : discovery && find_mappings(discovery, profile, &options.naming, &findings.caveats);

    bool seeks_files = discovery && (discovery->project || debuginfod_is_asked_for());
    struct symbol_files *own_files = seeks_files && !options.naming.files ? symbol_files_new() : NULL;
    options.naming.files = own_files ? own_files : options.naming.files;
    // A perf.data is unwound with the files, so each may bring more libraries to light.
    for (; profile && ((seeks_files && find_more(discovery, profile, &findings)) || is_stale);
         is_stale = false) {
        profile_free(profile);
        symbol_files_end_recording(options.naming.files);
        VEC_EACH (found, &findings.files)
            symbol_files_add_found(options.naming.files, found->path);
        profile = input_file_load(file, &options, error);
    }
    if (profile) {
        note_files(profile, &findings);
        // Many systems set DEBUGINFOD_URLS for everybody, and its servers have no Android library.
        string_list *miss_notes = discovery && discovery->function ? &findings.caveats : &findings.notes;
        if (findings.misses)
            VEC_PUSH(miss_notes, xasprintf("debuginfod gave nothing for %zu file%s; %s", findings.misses,
                                           plural(findings.misses), findings.first_miss));
        add_notes(profile, &findings.caveats, true);
        add_notes(profile, &findings.notes, false);
    }
    jit_owners_free(options.naming.jit_owners);
    symbol_files_free(own_files);
    free_findings(&findings);
    return profile;
}

void discovery_free(struct discovery *discovery)
{
    gradle_project_close(discovery->project);
    proguard_free(discovery->mappings);
    free(discovery);
}
