#include "client/device/apk.h"

#include <string.h>

#include "client/os/android_sdk.h"
#include "client/os/files.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "common/base/vec.h"

#define NAME_PREFIX "package: name='"

static const char *const tools[] = {"aapt", "aapt2"};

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
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        android_sdk_add_build_tool(&programs, tools[i]);
    char *places = android_sdk_places();
    error_set(error, ERROR_NOT_FOUND,
              "--apk needs aapt or aapt2, and neither is %s; install one, set ANDROID_HOME, or name the "
              "package with --app",
              places);
    free(places);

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
