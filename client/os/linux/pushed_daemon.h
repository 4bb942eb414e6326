// The files and the process of the daemon that is pushed to a device, as the perfctl on that device handles
// them. Failures leave errno set.
#pragma once

#include <stdbool.h>

// Not /data/local/tmp/perfd, which is Android Studio's.
#define PUSHED_FOLDER "/data/local/tmp/perfd-profiler"
#define PUSHED_PERFD PUSHED_FOLDER "/perfd"
#define PUSHED_PERFCTL PUSHED_FOLDER "/perfctl"
// Followed by a token: where one installation's programs wait to take their place.
#define PUSHED_INCOMING PUSHED_FOLDER "/incoming-"
#define PUSHED_LOG PUSHED_FOLDER "/perfd.log"
// Shell cannot use what root has written, so each has a place.
#define PUSHED_SHELL_STATE PUSHED_FOLDER "/state"
#define PUSHED_ROOT_STATE PUSHED_FOLDER "/root-state"

bool pushed_daemon_is_running(void);

// Whether this is root, and the last daemon was not.
bool pushed_daemon_could_become_root(void);

unsigned pushed_daemon_count_recorders(void);

// Returns the new process's id, or -1.
int pushed_daemon_start(void);
bool pushed_daemon_has_exited(int pid);

bool pushed_daemon_may_be_stopped(void);

// Asks it to stop, or with `at_once` kills it. Returns whether it was running, and does not wait.
bool pushed_daemon_stop(bool at_once);

bool pushed_daemon_give_state_to_root(void);
bool pushed_daemon_give_to_shell(int folder);
