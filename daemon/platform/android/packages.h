// Android's packages, and the activity manager. Each of these runs a program and waits for it, so none may be
// called from the event loop.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

enum {
    MAX_PACKAGE_NAME = 255
};

struct package {
    char name[MAX_PACKAGE_NAME + 1];
    char version[24]; // its version code, or empty
    uid_t uid;
    bool shares_uid; // with another package, or with the platform
    // Only packages.list tells these, and shell may not read it.
    bool flags_known, debuggable, profileable;
};

// Whether this is a userdebug or eng build: ro.debuggable.
bool packages_build_is_debuggable(bool *debuggable, struct error *error);

// 0 if unknown.
unsigned packages_api_level(void);

// Both fail with ERROR_NOT_FOUND if there is no such package.
bool packages_find(const char *name, unsigned user, struct package *package, struct error *error);
bool packages_find_by_uid(uid_t uid, struct package *package, struct error *error);

// Sets `debuggable` by whether run-as takes the package. Fails if it refuses for another reason.
bool packages_try_run_as(struct package *package, struct error *error);

// Android can tell shell only from release 12 on.
bool packages_may_be_profileable(const struct package *package);

// The user in the foreground.
bool packages_current_user(unsigned *user, struct error *error);

// Returns PACKAGE/CLASS, which the caller frees. An empty `activity` means the launcher's, and
// `*had_choice` is whether there were several of those.
char *packages_resolve_activity(const struct package *package, const char *activity, bool *had_choice,
                                struct error *error);

// What `am start -W` said. What it left out is 0, or empty.
struct launch_result {
    uint64_t asked_ns;
    uint32_t total_ms, wait_ms;
    char state[16];
};

// Returns once the activity has drawn, or Android has given up waiting for that. With `clear_task` it is made
// anew.
bool packages_start_activity(const struct package *package, const char *component, bool clear_task,
                             struct launch_result *result, struct error *error);

bool packages_force_stop(const struct package *package, struct error *error);
