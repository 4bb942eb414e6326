#include "client/device/apk.h"

#include <string.h>

#include "client/os/files.h"
#include "client/os/system.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "common/base/vec.h"

#define NAME_PREFIX "package: name='"

static const char *const tools[] = {"aapt", "aapt2"};

// Folders of build tools are named by version, and the newest comes first.
static void add_tools_of_sdk(string_list *programs, const char *sdk)
{
    if (!sdk || !*sdk)
        return;
    char *folder = xasprintf("%s/build-tools", sdk);
    string_list versions = system_list(folder, "*");
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        for (size_t left = versions.count; left > 0; left--)
            VEC_PUSH(programs, xasprintf("%s/%s", versions.items[left - 1], tools[i]));
    string_list_free(&versions);
    free(folder);
}

// aapt may print the name and then fail over an icon, so its exit status does not count.
static char *name_in_badging(const char *badging)
{
    const char *line = text_starts_with(badging, NAME_PREFIX) ? badging : strstr(badging, "\n" NAME_PREFIX);
    const char *name = line ? strchr(line, '\'') + 1 : "";
    size_t length = strcspn(name, "'\n");
    return length ? xstrndup(name, length) : NULL;
}

char *apk_package_name(const char *path, struct error *error)
{
    if (!file_is_readable(path)) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    string_list programs = {0};
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        VEC_PUSH(&programs, xstrdup(tools[i]));
    add_tools_of_sdk(&programs, getenv("ANDROID_HOME"));
    add_tools_of_sdk(&programs, getenv("ANDROID_SDK_ROOT"));
    error_set(error, ERROR_NOT_FOUND,
              "--apk needs aapt or aapt2, on the PATH or in the SDK that ANDROID_HOME names; install one, or "
              "name the package with --app");

    // A path that begins with '-' must not be taken for an option.
    char *operand = xasprintf("%s%s", path[0] == '-' ? "./" : "", path), *name = NULL;
    for (size_t i = 0; !name && i < programs.count; i++) {
        char *argv[] = {programs.items[i], "dump", "badging", operand, NULL};
        struct error not_run;
        bool succeeded;
        char *badging = program_run(argv, &succeeded, &not_run);
        if (badging && !(name = name_in_badging(badging)))
            error_set(error, ERROR_INVALID, "%s is not an APK that %s can read: %.*s", path, argv[0],
                      (int)strcspn(badging, "\n"), badging);
        free(badging);
    }
    free(operand);
    string_list_free(&programs);
    return name;
}
