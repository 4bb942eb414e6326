#include "common/base/environment.h"

#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

bool address_is_alternative(const char *address)
{
    if (!text_starts_with(address, ADDRESS_ALTERNATIVE_PREFIX))
        return false;
    const char *suffix = address + strlen(ADDRESS_ALTERNATIVE_PREFIX);
    return strspn(suffix, "0123456789abcdef") == ADDRESS_SUFFIX_DIGITS && !suffix[ADDRESS_SUFFIX_DIGITS];
}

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
