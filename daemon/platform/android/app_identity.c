#include "daemon/platform/android/app_identity.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/linux/proc.h"

static bool is_zygote(const char *name)
{
    return strcmp(name, "zygote") == 0 || strcmp(name, "zygote32") == 0 || strcmp(name, "zygote64") == 0;
}

bool app_name_is_pooled(const char *name)
{
    return strcmp(name, "usap32") == 0 || strcmp(name, "usap64") == 0;
}

static bool is_provisional(const char *name)
{
    return is_zygote(name) || app_name_is_pooled(name) || strcmp(name, "<pre-initialized>") == 0;
}

// PACKAGE or PACKAGE:something, and not a package whose name merely begins the same.
static bool is_named_for(const char *name, const char *package)
{
    return text_starts_with(name, package) && (name[strlen(package)] == '\0' || name[strlen(package)] == ':');
}

enum identity app_identify(const struct app *app, pid_t pid, bool from_zygote, bool seek_zygotes)
{
    // One system call rules out nearly every process. It goes through the folder, because under run-as
    // SELinux refuses that silently, and logs each refusal to look at the folder itself.
    char name[512];
    struct stat folder;
    snprintf(name, sizeof name, "/proc/%d/task", pid);
    if (stat(name, &folder) < 0)
        return IDENTITY_GONE;
    uid_t uid = folder.st_uid;
    bool isolated = uid / ANDROID_USER_OFFSET == app->uid / ANDROID_USER_OFFSET &&
                    uid % ANDROID_USER_OFFSET >= ANDROID_FIRST_ISOLATED_ID;
    if (uid == 0 && from_zygote)
        return IDENTITY_UNDECIDED;
    if (uid == 0 ? !seek_zygotes : uid != app->uid && !isolated)
        return IDENTITY_FOREIGN;

    proc_read_argv0(pid, name, sizeof name);
    if (uid == 0)
        return is_zygote(name)            ? IDENTITY_ZYGOTE
               : app_name_is_pooled(name) ? IDENTITY_POOLED
                                          : IDENTITY_FOREIGN;
    if (is_named_for(name, app->package))
        return IDENTITY_MEMBER;
    if (uid != app->uid || app->shares_uid)
        return is_provisional(name) || (from_zygote && !name[0]) ? IDENTITY_UNDECIDED : IDENTITY_FOREIGN;
    if (is_provisional(name))
        return IDENTITY_UNNAMED_MEMBER;
    // android:process can be any name that has a dot.
    return from_zygote || (strchr(name, '.') && !strchr(name, '/')) ? IDENTITY_MEMBER : IDENTITY_FOREIGN;
}
