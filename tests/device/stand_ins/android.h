// What the stand-ins for Android's programs share: its ids, its list of packages, and the zygote's requests.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define AID_PACKAGE_INFO 1032
#define AID_SHELL 2000
#define AID_APP_START 10000
#define AID_SHARED_GID_START 50000
#define AID_ISOLATED_START 99000
#define AID_USER_OFFSET 100000

#define ZYGOTE_SOCKET "/dev/socket/zygote"
// Beside the APK: of a package's name and a file's.
#define APP_FILE "/data/app/%s-1/%s"

struct package {
    char name[128];
    unsigned app_id, version;
    bool debuggable;
    bool profileable;
};

// One datagram, answered by a struct zygote_reply.
struct zygote_request {
    enum {
        ZYGOTE_START,
        ZYGOTE_STOP,
        // These go to the app whose activity is in front.
        ZYGOTE_HOME,
        ZYGOTE_SWIPE,
    } action;
    struct package package;
    int user; // when stopping, -1 means all
    char process_suffix[32];
    bool isolated;
    bool activity;
    bool wait_for_name;
};

struct zygote_reply {
    bool was_running, had_activity;
};

// The caller is root, or a set-id program that can take the group package_info.
FILE *packages_open(void);
bool packages_next(FILE *list, struct package *package);
bool package_find(const char *name, struct package *package);

// The caller frees it.
char *package_apk_path(const struct package *package);

int api_level(void);

// Takes these ids for good. Any uid but root's loses all capabilities with that.
void become(uid_t uid, gid_t gid, const gid_t *groups, size_t group_count);

int socket_bind(const char *path, int type, gid_t group, mode_t mode);
int socket_connect(const char *path, int type);
