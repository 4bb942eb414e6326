// Finds the tools of the Android SDK, which Android Studio installs and does not put on the PATH.
#pragma once

#include "common/base/vec.h"

// Each appends the paths of a tool in every SDK that has it, the one to prefer first.
void android_sdk_add_platform_tool(string_list *programs, const char *name);
void android_sdk_add_build_tool(string_list *programs, const char *name);

// The places that those look in, after the PATH: "on the PATH or in an SDK at ...". The caller frees it.
char *android_sdk_places(void);
