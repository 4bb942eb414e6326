// How ART has compiled an app, and the steps that change that, which are Macrobenchmark's. None touches the
// app's data: where Macrobenchmark would reinstall the app, these refuse. All block.
#pragma once

#include "daemon/platform/android/packages.h"

// ART's compiler filter, such as "speed-profile"; empty if the device does not say.
struct compiler_filter {
    char name[32];
};

// It is quick from this API level. Before, Android dumps all that it knows of the package.
enum {
    FIRST_API_WITH_ART_SERVICE = 34
};

struct compiler_filter compilation_read(const struct package *package, unsigned api);

// Whether the app's profiles can be cleared without reinstalling it.
bool compilation_can_reset(unsigned api);

// Discards its compiled code, its runtime image and its profiles.
bool compilation_reset(const struct package *package, unsigned api, const _Atomic bool *cancelled,
                       struct error *error);

bool compilation_compile(const struct package *package, const char *filter, const _Atomic bool *cancelled,
                         struct error *error);

// Ends Android's own background compiling, if that is under way and can be ended.
void compilation_cancel_background(unsigned api);

// What androidx.profileinstaller does in an app when it is asked.
enum installer_request {
    INSTALLER_STAY_IDLE, // so that it does not install the baseline profile at the app's next start
    INSTALLER_INSTALL_BASELINE,
    INSTALLER_SAVE_PROFILE,
    INSTALLER_DROP_SHADERS,
};

// It starts the app's process. `*done` is false if the app lacks the library, or what the request needs.
bool compilation_ask_installer(const struct package *package, enum installer_request request, bool *done,
                               struct error *error);
