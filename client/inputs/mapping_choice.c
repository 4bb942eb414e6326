#include "client/inputs/mapping_choice.h"

#include <string.h>

#include "client/formats/archive_search.h"
#include "client/model/java.h"
#include "common/base/text.h"

bool mapping_choice_check_given(struct proguard *given, const struct profile *profile, string_list *notes)
{
    string_list ids = java_map_ids(profile);
    char *recorded = archive_search_join(&ids);
    size_t known = notes->count;
    VEC_EACH (mapping, proguard_mappings(given)) {
        mapping->is_set_aside = ids.count && *mapping->id;
        VEC_EACH (id, &ids)
            mapping->is_set_aside &= strcmp(*id, mapping->id) != 0;
        if (mapping->is_set_aside)
            VEC_PUSH(notes, xasprintf("%s was not used: it is of another build, with the map id %s, and the "
                                      "recording has %s",
                                      mapping->name, mapping->id, recorded));
    }
    free(recorded);
    string_list_free(&ids);
    return notes->count > known;
}

void mapping_choice_reset(struct proguard *given)
{
    VEC_EACH (mapping, proguard_mappings(given))
        mapping->is_set_aside = false;
}

bool mapping_choice_refused_all(struct proguard *given)
{
    bool refused = proguard_mappings(given)->count;
    VEC_EACH (mapping, proguard_mappings(given))
        refused &= mapping->is_set_aside;
    return refused;
}

static const char *name_with_id(struct proguard *found, const char *id)
{
    VEC_EACH (mapping, proguard_mappings(found))
        if (strcmp(mapping->id, id) == 0)
            return mapping->name;
    return NULL;
}

// Returns the mapping's path, or NULL. `*is_near` is set if one has the id and still cannot be used.
static const char *add_with_id(const string_list *paths, struct proguard *found, const char *id,
                               bool *is_near, string_list *notes)
{
    for (size_t i = 0; i < paths->count && !name_with_id(found, id); i++) {
        const char *path = paths->items[i];
        struct error error;
        bool is_hash;
        char *own = proguard_read_id(path, &is_hash);
        bool matches = strcmp(own, id) == 0;
        free(own);
        *is_near |= matches;
        if (matches && !is_hash)
            VEC_PUSH(notes,
                     xasprintf("%s has the recorded map id, %s, but the build chose that id, so it proves "
                               "nothing; give it to --proguard if it is of the recorded build",
                               path, id));
        else if (matches && !proguard_add_found(found, path, &error))
            VEC_PUSH(notes, xasprintf("%s; it was not used", error.message));
    }
    return name_with_id(found, id);
}

static bool has_renamed_names(const struct profile *profile)
{
    enum java_home *homes = java_homes_of(profile);
    bool found = false;
    VEC_EACH (function, &profile->functions)
        found = found || (homes[function->library] != NOT_JAVA && function->named &&
                          java_looks_renamed(function->name));
    free(homes);
    return found;
}

static char *point_to(const string_list *paths, const string_list *ids)
{
    char *list = archive_search_join(paths), *recorded = archive_search_join(ids);
    char *note =
        ids->count
            ? xasprintf(
                  "some Java names look renamed by R8, but the recording has the map id %s, and none of "
                  "the project's mappings has; these were not used: %s",
                  recorded, list)
            : xasprintf(
                  "some Java names look renamed by R8, and the recording does not prove which mapping is "
                  "theirs; give --proguard that of the recorded build, if it is here: %s",
                  list);
    free(list);
    free(recorded);
    return note;
}

bool mapping_choice_search(struct gradle_project *project, struct proguard *found,
                           const struct profile *profile, string_list *notes)
{
    string_list ids = java_map_ids(profile);
    bool is_renamed = has_renamed_names(profile), is_found = false, is_near = false;
    if (!ids.count && !is_renamed)
        return false;
    const string_list *paths = gradle_project_mappings(project);
    VEC_EACH (id, &ids) {
        const char *path = add_with_id(paths, found, *id, &is_near, notes);
        if (path)
            VEC_PUSH(notes,
                     xasprintf("Java names are restored from %s, which has the recorded map id", path));
        is_found |= path != NULL;
    }
    if (is_renamed && paths->count && !is_found && !is_near)
        VEC_PUSH(notes, point_to(paths, &ids));
    string_list_free(&ids);
    return is_found;
}
