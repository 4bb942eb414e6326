#include "client/load/naming/gradle_project.h"

#include <string.h>

#include "client/load/naming/symbol_files.h"
#include "client/os/files.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "common/base/text.h"

enum {
    MAX_ENTRIES = 50000,
    MAX_MODULE_DEPTH = 4,
    MAX_OUTPUT_DEPTH = 6,
};

struct gradle_project {
    char *root;
    bool searched;
    size_t entries; // looked at so far
    string_list libraries, mappings;
};

static bool has_file(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool found = file_status(path).kind == FILE_REGULAR;
    free(path);
    return found;
}

struct gradle_project *gradle_project_open(void)
{
    char *folder = path_resolve(".");
    while (folder && !has_file(folder, "settings.gradle") && !has_file(folder, "settings.gradle.kts")) {
        char *parent = path_parent(folder);
        if (strlen(parent) >= strlen(folder)) {
            free(parent);
            parent = NULL;
        }
        free(folder);
        folder = parent;
    }
    return folder ? NEW_WITH(struct gradle_project, .root = folder) : NULL;
}

static string_list list_within_limit(struct gradle_project *project, const char *folder)
{
    string_list paths = project->entries < MAX_ENTRIES ? system_list(folder, "*") : (string_list){0};
    project->entries += paths.count;
    return paths;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void collect(struct gradle_project *project, const char *folder, const char *pattern, unsigned depth,
                    string_list *found)
{
    string_list paths = list_within_limit(project, folder);
    VEC_EACH (path, &paths) {
        if (system_name_matches(pattern, text_basename(*path)) && file_status(*path).kind == FILE_REGULAR)
            VEC_PUSH(found, xstrdup(*path));
        else if (depth < MAX_OUTPUT_DEPTH && file_status_of_link(*path).kind == FILE_FOLDER)
            collect(project, *path, pattern, depth + 1, found);
    }
    string_list_free(&paths);
}

static void search_build_folder(struct gradle_project *project, const char *build)
{
    // First, since a native build's objects may use up the limit.
    char *outputs = xasprintf("%s/outputs/mapping", build);
    collect(project, outputs, "mapping.txt", 0, &project->mappings);
    free(outputs);
    static const char *const native[] = {"merged_native_libs", "cxx", "cmake", "ndkBuild"};
    for (size_t i = 0; i < COUNT_OF(native); i++) {
        char *folder = xasprintf("%s/intermediates/%s", build, native[i]);
        collect(project, folder, "*.so", 0, &project->libraries);
        free(folder);
    }
}

// Level by level, so that a large folder of something else cannot use up the limit before app/ is seen.
static void search(struct gradle_project *project)
{
    static text_patterns no_modules = {"src", "node_modules", NULL};
    if (project->searched)
        return;
    project->searched = true;
    string_list level = {0};
    VEC_PUSH(&level, xstrdup(project->root));
    for (unsigned depth = 0; depth <= MAX_MODULE_DEPTH; depth++) {
        string_list next = {0};
        VEC_EACH (folder, &level) {
            string_list paths = list_within_limit(project, *folder);
            VEC_EACH (path, &paths) {
                const char *name = text_basename(*path);
                if (strcmp(name, "build") == 0)
                    search_build_folder(project, *path);
                else if (!text_matches_any(no_modules, name) &&
                         file_status_of_link(*path).kind == FILE_FOLDER)
                    VEC_PUSH(&next, xstrdup(*path));
            }
            string_list_free(&paths);
        }
        string_list_free(&level);
        level = next;
    }
    string_list_free(&level);
}

const char *gradle_project_library(struct gradle_project *project, const char *path, const char *build_id,
                                   const char **other_build)
{
    search(project);
    const char *best = NULL, *other = NULL;
    unsigned best_contents = 0;
    bool has_build = false;
    VEC_EACH (candidate, &project->libraries) {
        // Some tools know a library in an APK only by the APK's name.
        bool has_name = strcmp(text_basename(*candidate), text_basename(path)) == 0;
        struct elf_image *image = has_name || text_ends_with(path, ".apk")
                                      ? elf_image_open_path(*candidate, &(struct error){0})
                                      : NULL;
        if (image && symbol_file_has_id(image, build_id)) {
            unsigned contents = elf_image_contents(image) & (ELF_SYMBOLS | ELF_LINES);
            has_build = true;
            best = contents > best_contents ? *candidate : best;
            best_contents = MAX(best_contents, contents);
        } else if (image && has_name) {
            other = *candidate;
        }
        elf_image_close(image);
    }
    *other_build = has_build ? NULL : other;
    return best;
}

const string_list *gradle_project_mappings(struct gradle_project *project)
{
    search(project);
    return &project->mappings;
}

void gradle_project_close(struct gradle_project *project)
{
    if (!project)
        return;
    free(project->root);
    string_list_free(&project->libraries);
    string_list_free(&project->mappings);
    free(project);
}
