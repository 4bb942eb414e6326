#include "client/os/android_sdk.h"

#include <string.h>

#include "client/os/files.h"
#include "client/os/host.h"
#include "client/os/paths.h"
#include "client/os/system.h"
#include "common/base/text.h"

static string_list sdk_folders(void)
{
    const struct {
        const char *variable, *below;
    } places[] = {{"ANDROID_HOME", ""},
                  {"ANDROID_SDK_ROOT", ""},
                  {host.android_studio_sdk.variable, host.android_studio_sdk.below}};
    string_list folders = {0};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *value = system_variable(places[i].variable, NULL);
        if (!value)
            continue;
        char *folder = xasprintf("%s%s", value, places[i].below);
        path_respell(folder);
        VEC_PUSH(&folders, folder);
    }
    return folders;
}

// Takes over `path`.
static void add_if_present(string_list *programs, char *path)
{
    if (file_exists(path))
        VEC_PUSH(programs, path);
    else
        free(path);
}

void android_sdk_add_platform_tool(string_list *programs, const char *name)
{
    string_list sdks = sdk_folders();
    VEC_EACH (sdk, &sdks)
        add_if_present(programs, xasprintf("%s/platform-tools/%s%s", *sdk, name, host.program_suffix));
    string_list_free(&sdks);
}

static int newest_first(const void *a, const void *b)
{
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

void android_sdk_add_build_tool(string_list *programs, const char *name)
{
    string_list sdks = sdk_folders();
    VEC_EACH (sdk, &sdks) {
        char *folder = xasprintf("%s/build-tools", *sdk);
        string_list versions = system_list(folder, "[0-9]*");
        VEC_SORT(&versions, newest_first);
        VEC_EACH (version, &versions)
            add_if_present(programs, xasprintf("%s/%s%s", *version, name, host.program_suffix));
        string_list_free(&versions);
        free(folder);
    }
    string_list_free(&sdks);
}

char *android_sdk_places(void)
{
    string_list sdks = sdk_folders();
    char *places = xstrdup("on the PATH");
    for (size_t i = 0; i < sdks.count; i++)
        text_append(&places, " or %s%s", i ? "" : "in an SDK at ", sdks.items[i]);
    string_list_free(&sdks);
    return places;
}
