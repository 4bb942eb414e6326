#include "daemon/platform/android/packages.h"

#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/program.h"
#include "common/base/vec.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/launcher.h"
#include "daemon/platform/android/tools.h"

#define PACKAGES_LIST "/data/system/packages.list"

typedef VEC(struct package) package_list;

bool packages_build_is_debuggable(bool *debuggable, struct error *error)
{
    char *value =
        tool_run((char *[]){ANDROID_GETPROP, "ro.debuggable", NULL}, "read", "ro.debuggable", error);
    bool read = value;
    *debuggable = read && strcmp(value, "1") == 0;
    free(value);
    return read;
}

unsigned packages_api_level(void)
{
    struct error ignored;
    char *value = tool_run((char *[]){ANDROID_GETPROP, "ro.build.version.sdk", NULL}, "read", "the API level",
                           &ignored);
    unsigned level = value ? strtoul(value, NULL, 10) : 0;
    free(value);
    return level;
}

// A line is: name, app id, debuggable, data folder, seinfo, groups, and since Android 10 profileable from
// shell, then the version code.
static bool read_packages_list(package_list *packages, unsigned user)
{
    FILE *file = fopen(PACKAGES_LIST, "re");
    if (!file)
        return false;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        struct package package = {.flags_known = true};
        int debuggable, profileable = 0;
        if (sscanf(line, "%255s %u %d %*s %*s %*s %d %23[0-9]", package.name, &package.uid, &debuggable,
                   &profileable, package.version) < 3)
            continue;
        package.uid += user * ANDROID_USER_OFFSET;
        package.debuggable = debuggable == 1;
        package.profileable = profileable == 1;
        VEC_PUSH(packages, package);
    }
    free(line);
    fclose(file);
    return true;
}

static bool ask_package_manager(package_list *packages, unsigned user, struct error *error)
{
    struct user_text user_text = tool_user_of(user * ANDROID_USER_OFFSET);
    char *output = tool_run((char *[]){ANDROID_CMD, "package", "list", "packages", "-U", "--show-versioncode",
                                       "--user", user_text.text, NULL},
                            "list the packages of user", user_text.text, error);
    if (!output)
        return false;
    char *next;
    for (char *line = strtok_r(output, "\n", &next); line; line = strtok_r(NULL, "\n", &next)) {
        struct package package = {0};
        if (sscanf(line, "package:%255s versionCode:%23[0-9] uid:%u", package.name, package.version,
                   &package.uid) != 3)
            continue;
        package.uid = package.uid % ANDROID_USER_OFFSET + user * ANDROID_USER_OFFSET;
        VEC_PUSH(packages, package);
    }
    free(output);
    return true;
}

// By name, or without one by uid. Of packages that share a uid, one that may not be profiled decides.
static bool choose(const package_list *packages, const char *name, uid_t uid, struct package *package)
{
    const struct package *chosen = NULL;
    VEC_EACH (candidate, packages)
        if (name ? strcmp(candidate->name, name) == 0
                 : candidate->uid == uid &&
                       (!chosen || (chosen->flags_known && (chosen->debuggable || chosen->profileable))))
            chosen = candidate;
    if (!chosen)
        return false;
    *package = *chosen;
    package->shares_uid = chosen->uid % ANDROID_USER_OFFSET < ANDROID_FIRST_APP_ID;
    VEC_EACH (other, packages)
        package->shares_uid |= other != chosen && other->uid == chosen->uid;
    return true;
}

static bool find(const char *name, uid_t uid, struct package *package, bool *found, struct error *error)
{
    // packages.list is quick and has the flags, but does not say for which users a package is installed.
    unsigned user = uid / ANDROID_USER_OFFSET;
    package_list all = {0}, installed = {0};
    bool has_list = read_packages_list(&all, user), must_ask = !has_list || user != 0;
    bool answered = !must_ask || ask_package_manager(&installed, user, error);
    *found = answered && (!must_ask || choose(&installed, name, uid, package)) &&
             (!has_list || choose(&all, name, uid, package));
    VEC_FREE(&all);
    VEC_FREE(&installed);
    return answered;
}

bool packages_find(const char *name, unsigned user, struct package *package, struct error *error)
{
    bool found;
    return find(name, user * ANDROID_USER_OFFSET, package, &found, error) &&
           (found || (user ? FAIL(error, ERROR_NOT_FOUND, "%s is not installed for user %u", name, user)
                           : FAIL(error, ERROR_NOT_FOUND, "%s is not installed", name)));
}

bool packages_find_by_uid(uid_t uid, struct package *package, struct error *error)
{
    bool found;
    return find(NULL, uid, package, &found, error) &&
           (found || FAIL(error, ERROR_NOT_FOUND, "uid %u is no package's", uid));
}

bool packages_try_run_as(struct package *package, struct error *error)
{
    bool succeeded;
    char *output = program_run((char *[]){ANDROID_RUN_AS, (char *)package->name, "--user",
                                          tool_user_of(package->uid).text, "true", NULL},
                               &succeeded, error);
    if (!output)
        return false;
    package->debuggable = succeeded;
    bool answered =
        succeeded || strstr(output, "not debuggable") || strstr(output, "not an application") ||
        FAIL(error, ERROR_PERMISSION, "cannot run as %s: %s", package->name, tool_telling_line(output));
    free(output);
    return answered;
}

bool packages_may_be_profileable(const struct package *package)
{
    if (package->uid % ANDROID_USER_OFFSET < ANDROID_FIRST_APP_ID)
        return false;
    bool succeeded;
    struct error ignored;
    char *output =
        program_run((char *[]){ANDROID_SIMPLEPERF_RUNNER, (char *)package->name, "--show-app-type", NULL},
                    &succeeded, &ignored);
    bool denied = output && strcmp(output, "non_profileable") == 0;
    free(output);
    return !denied;
}

bool packages_current_user(unsigned *user, struct error *error)
{
    char *output = tool_run((char *[]){ANDROID_CMD, "activity", "get-current-user", NULL}, "find",
                            "the current user", error);
    bool found = output;
    *user = found ? strtoul(output, NULL, 10) : 0;
    free(output);
    return found;
}

char *packages_resolve_activity(const struct package *package, const char *activity, bool *had_choice,
                                struct error *error)
{
    *had_choice = false;
    if (strchr(activity, '/'))
        return xstrdup(activity);
    if (activity[0])
        return xasprintf("%s/%s%s", package->name, strchr(activity, '.') ? "" : ".", activity);

    char *output = tool_run((char *[]){ANDROID_CMD, "package", "query-activities", "--brief", "--user",
                                       tool_user_of(package->uid).text, "-a", "android.intent.action.MAIN",
                                       "-c", "android.intent.category.LAUNCHER", (char *)package->name, NULL},
                            "find the launcher activity of", package->name, error);
    char *component = output ? launcher_choose(package->name, output, had_choice, error) : NULL;
    free(output);
    return component;
}

bool packages_start_activity(const struct package *package, const char *component, bool clear_task,
                             struct launch_result *result, struct error *error)
{
    *result = (struct launch_result){.asked_ns = monotonic_ns()};
    char *output =
        tool_run((char *[]){ANDROID_CMD, "activity", "start", "-W", "--user", tool_user_of(package->uid).text,
                            "-n", (char *)component, clear_task ? "--activity-clear-task" : NULL, NULL},
                 "launch", component, error);
    if (!output)
        return false;
    result->total_ms = strtoul(tool_value_after(output, "\nTotalTime: "), NULL, 10);
    result->wait_ms = strtoul(tool_value_after(output, "\nWaitTime: "), NULL, 10);
    sscanf(tool_value_after(output, "\nLaunchState: "), "%15[A-Z]", result->state);
    free(output);
    return true;
}

bool packages_force_stop(const struct package *package, struct error *error)
{
    return tool_run_quietly((char *[]){ANDROID_CMD, "activity", "force-stop", "--user",
                                       tool_user_of(package->uid).text, (char *)package->name, NULL},
                            "stop", package->name, error);
}
