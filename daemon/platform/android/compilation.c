#include "daemon/platform/android/compilation.h"

#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/program.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/tools.h"

#define INSTALLER "androidx.profileinstaller"

enum {
    FIRST_API_THAT_CANCELS = 33,
    NOT_RECEIVED = 0,
};

struct compiler_filter compilation_read(const struct package *package, unsigned api)
{
    char *name = (char *)package->name;
    bool has_service = api >= FIRST_API_WITH_ART_SERVICE, succeeded;
    struct error ignored;
    char *output = program_run(has_service ? (char *[]){ANDROID_CMD, "package", "art", "dump", name, NULL}
                                           : (char *[]){ANDROID_CMD, "package", "dump", name, NULL},
                               &succeeded, &ignored);
    struct compiler_filter filter = {""};
    // The first is of the base APK, for the primary ABI.
    if (output && succeeded)
        sscanf(tool_value_after(has_service ? output : tool_value_after(output, "Dexopt state:"), "[status="),
               "%31[a-z-]", filter.name);
    free(output);
    if (strcmp(filter.name, "unknown") == 0 || strcmp(filter.name, "error") == 0)
        filter.name[0] = '\0';
    return filter;
}

// The package manager's exit status is not always right, so its words decide.
static bool run_until(char *const argv[], const char *success, const char *purpose, const char *name,
                      const _Atomic bool *cancelled, struct error *error)
{
    bool succeeded;
    char *output = program_run_long(argv, cancelled, &succeeded, error);
    bool done =
        output && ((succeeded && (strstr(output, success) || strstr(output, "PERFORMED"))) ||
                   FAIL(error, ERROR_IO, "cannot %s %s: %s", purpose, name, tool_telling_line(output)));
    free(output);
    return done;
}

bool compilation_compile(const struct package *package, const char *filter, const _Atomic bool *cancelled,
                         struct error *error)
{
    char *name = (char *)package->name;
    return run_until((char *[]){ANDROID_CMD, "package", "compile", "-f", "-m", (char *)filter, name, NULL},
                     "Success", "compile", name, cancelled, error);
}

bool compilation_can_reset(unsigned api)
{
    return api >= FIRST_API_WITH_ART_SERVICE || geteuid() == 0;
}

bool compilation_reset(const struct package *package, unsigned api, const _Atomic bool *cancelled,
                       struct error *error)
{
    char *name = (char *)package->name;
    if (api < FIRST_API_WITH_ART_SERVICE)
        return run_until((char *[]){ANDROID_CMD, "package", "compile", "--reset", name, NULL}, "Success",
                         "reset the compilation of", name, cancelled, error);
    // Here --reset would bring back what was compiled as the app was installed.
    return compilation_compile(package, "verify", cancelled, error) &&
           run_until((char *[]){ANDROID_CMD, "package", "art", "clear-app-profiles", name, NULL},
                     "Profiles cleared", "clear the profiles of", name, cancelled, error);
}

void compilation_cancel_background(unsigned api)
{
    struct error ignored;
    if (api >= FIRST_API_THAT_CANCELS)
        tool_run_quietly(api >= FIRST_API_WITH_ART_SERVICE
                             ? (char *[]){ANDROID_CMD, "package", "bg-dexopt-job", "--cancel", NULL}
                             : (char *[]){ANDROID_CMD, "package", "cancel-bg-dexopt-job", NULL},
                         "cancel", "background compiling", &ignored);
}

// The results are ProfileInstaller's RESULT_ constants.
static const struct broadcast {
    char *purpose, *action, *extra, *operation;
    long done, lacking;
} broadcasts[] = {
    [INSTALLER_STAY_IDLE] = {"pause the profile installer of", INSTALLER ".action.SKIP_FILE",
                             "EXTRA_SKIP_FILE_OPERATION", "WRITE_SKIP_FILE", 10, NOT_RECEIVED},
    [INSTALLER_INSTALL_BASELINE] = {"install the baseline profile of", INSTALLER ".action.INSTALL_PROFILE",
                                    NULL, NULL, 1, 6},
    [INSTALLER_SAVE_PROFILE] = {"save the profile of", INSTALLER ".action.SAVE_PROFILE", NULL, NULL, 12,
                                NOT_RECEIVED},
    [INSTALLER_DROP_SHADERS] = {"drop the shader cache of", INSTALLER ".action.BENCHMARK_OPERATION",
                                "EXTRA_BENCHMARK_OPERATION", "DROP_SHADER_CACHE", 14, 16},
};

bool compilation_ask_installer(const struct package *package, enum installer_request request, bool *done,
                               struct error *error)
{
    const struct broadcast *broadcast = &broadcasts[request];
    char *receiver = xasprintf("%s/" INSTALLER ".ProfileInstallReceiver", package->name);
    char *output =
        tool_run((char *[]){ANDROID_CMD, "activity", "broadcast", "--user", tool_user_of(package->uid).text,
                            "-a", broadcast->action, "-n", receiver, broadcast->extra ? "-e" : NULL,
                            broadcast->extra, broadcast->operation, NULL},
                 broadcast->purpose, package->name, error);
    free(receiver);
    if (!output)
        return false;
    long result = strtol(tool_value_after(output, "Broadcast completed: result="), NULL, 10);
    free(output);
    *done = result == broadcast->done;
    return *done || result == NOT_RECEIVED || result == broadcast->lacking ||
           FAIL(error, ERROR_IO, "cannot %s %s: " INSTALLER " answered with result %ld", broadcast->purpose,
                package->name, result);
}
