#include "daemon/platform/ftrace/atrace.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/base/memory.h"
#include "common/base/program.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/android/packages.h"

#define ANDROID_SERVICE "/system/bin/service"
// IBinder.SYSPROPS_TRANSACTION, which the activity manager passes on to every app.
#define PROPERTIES_CHANGED "1599295570"

enum {
    FIRST_API_THAT_WATCHES_TAGS = 30,
    FIRST_API_WITH_PATTERNS = 31,
};

// In the order of their bits, as in libcutils' trace.h. "always" and "app" cannot be asked for.
static const char *const categories[] = {
    NULL,       "gfx",     "input", "view",     "webview", "wm",    "am",     "sm",     "audio", "video",
    "camera",   "hal",     NULL,    "res",      "dalvik",  "rs",    "bionic", "power",  "pm",    "ss",
    "database", "network", "adb",   "vibrator", "aidl",    "nnapi", "rro",    "thermal"};

static uint64_t tag_of(const char *name)
{
    for (size_t bit = 0; bit < COUNT_OF(categories); bit++)
        if (categories[bit] && strcasecmp(name, categories[bit]) == 0)
            return UINT64_C(1) << bit;
    return 0;
}

bool atrace_add_category(const char *name, uint64_t *tags, struct error *error)
{
    *tags |= tag_of(name);
    if (tag_of(name))
        return true;
    char known[256] = "";
    for (size_t bit = 0, length = 0; bit < COUNT_OF(categories); bit++)
        if (categories[bit])
            length +=
                snprintf(known + length, sizeof known - length, "%s%s", length ? "," : "", categories[bit]);
    return FAIL(error, ERROR_INVALID,
                "'%s' is not one of the atrace categories %s; the kernel's events come with --sources", name,
                known);
}

string_list atrace_category_names(uint64_t tags)
{
    string_list names = {0};
    for (size_t bit = 0; bit < COUNT_OF(categories); bit++)
        if (categories[bit] && tags >> bit & 1)
            VEC_PUSH(&names, xstrdup(categories[bit]));
    return names;
}

uint64_t atrace_default_tags(void)
{
    return tag_of("am") | tag_of("wm") | tag_of("view") | tag_of("gfx") | tag_of("dalvik") | tag_of("aidl");
}

char *atrace_pattern_for_others(const char *app)
{
    return packages_api_level() >= FIRST_API_WITH_PATTERNS ? xasprintf("%s:*", app) : xstrdup("*");
}

// Keeps the first line of what it printed.
static bool run(char *const argv[], char line[TRACEFS_VALUE_SIZE], struct error *error)
{
    bool succeeded;
    char *output = program_run(argv, &succeeded, error);
    if (!output)
        return false;
    snprintf(line, TRACEFS_VALUE_SIZE, "%.*s", (int)strcspn(output, "\n"), output);
    free(output);
    return succeeded || FAIL(error, ERROR_PERMISSION, "%s %s failed: %s", argv[0], argv[1], line);
}

bool atrace_get(const char *property, char value[TRACEFS_VALUE_SIZE], struct error *error)
{
    return run((char *[]){ANDROID_GETPROP, (char *)property, NULL}, value, error);
}

bool atrace_set(const char *property, const char *value, struct error *error)
{
    char line[TRACEFS_VALUE_SIZE];
    if (!run((char *[]){ANDROID_SETPROP, (char *)property, (char *)value, NULL}, line, error))
        return false;
    // Up to Android 10 running processes have to be told. If that fails, new ones still read the tags.
    struct error ignored;
    if (strcmp(property, ATRACE_TAGS) == 0 && packages_api_level() < FIRST_API_THAT_WATCHES_TAGS)
        run((char *[]){ANDROID_SERVICE, "call", "activity", PROPERTIES_CHANGED, NULL}, line, &ignored);
    return true;
}
