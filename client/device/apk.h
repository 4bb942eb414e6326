// What --apk needs to know of an APK. Android's own aapt reads it.
#pragma once

#include "common/base/error.h"

// Uses aapt, else aapt2, from the PATH or else from the Android SDK. The caller frees the name.
char *apk_package_name(const char *path, struct error *error);
