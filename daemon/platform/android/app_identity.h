// Tells from /proc whether a process is an app's. Android forks apps from a zygote with no exec: a child
// takes its uid, is called <pre-initialized> for a while, and only then gets its name.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct app {
    const char *package;
    uid_t uid;
    bool shares_uid; // so that only its name tells
};

enum identity {
    IDENTITY_MEMBER,
    IDENTITY_UNNAMED_MEMBER, // it has the app's own uid, and is still starting
    IDENTITY_FOREIGN,
    IDENTITY_ZYGOTE,    // or a child that is still like it
    IDENTITY_POOLED,    // forked in advance, and waiting to become some app
    IDENTITY_UNDECIDED, // it may yet turn out to be the app's
    IDENTITY_GONE,
};

static inline bool identity_is_member(enum identity identity)
{
    return identity == IDENTITY_MEMBER || identity == IDENTITY_UNNAMED_MEMBER;
}

// `from_zygote` is whether the process is known to be a zygote's child. Others that have the app's uid, such
// as a shell under run-as, are not the app. With `seek_zygotes` false, root's processes are not looked into.
enum identity app_identify(const struct app *app, pid_t pid, bool from_zygote, bool seek_zygotes);

// Whether it is the name of a process that was forked in advance.
bool app_name_is_pooled(const char *name);
