// Android's ids and files.
#pragma once

#include <unistd.h>

#include "common/base/environment.h"

// A uid is a user's number times ANDROID_USER_OFFSET, plus an app id.
enum {
    ANDROID_FIRST_APP_ID = 10000,
    ANDROID_FIRST_ISOLATED_ID = 90000,
    ANDROID_USER_OFFSET = 100000,
};

#define ANDROID_CMD "/system/bin/cmd"
#define ANDROID_INPUT "/system/bin/input"
#define ANDROID_PIDOF "/system/bin/pidof"
#define ANDROID_RUN_AS "/system/bin/run-as"
#define ANDROID_SETPROP "/system/bin/setprop"
#define ANDROID_SHELL "/system/bin/sh"
#define ANDROID_SIMPLEPERF "/system/bin/simpleperf"
#define ANDROID_SIMPLEPERF_RUNNER "/system/bin/simpleperf_app_runner"
