#include "common/base/environment.h"

#include <unistd.h>

bool android_is_present(void)
{
    return access(ANDROID_GETPROP, F_OK) == 0;
}

const char *advice_on_rights(void)
{
    if (geteuid() == 0)
        return "perfd is root, so look for what confines it: a container, its service's settings or SELinux";
    return android_is_present() ? "that takes root, which only a userdebug or eng build has"
                                : "run perfd as root";
}
