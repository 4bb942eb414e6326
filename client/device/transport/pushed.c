#include "client/device/transport/pushed.h"

#include <string.h>

#include "client/device/transport/adb_shell.h"
#include "client/os/files.h"
#include "client/os/system.h"
#include "client/text/print.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/vec.h"

static const char *const programs[] = {"perfd", "perfctl"};

char *pushed_fingerprint(const char *folder, struct error *error)
{
    uint32_t checksums[COUNT_OF(programs)];
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        char *path = xasprintf("%s/%s", folder, programs[i]);
        int fd = file_open(path);
        uint64_t size;
        bool was_read =
            (fd >= 0 && file_checksum(fd, &size, &checksums[i])) || FAIL_ERRNO(error, "cannot read %s", path);
        io_close(&fd);
        free(path);
        if (!was_read)
            return NULL;
    }
    return xasprintf("%08x%08x", checksums[0], checksums[1]);
}

static char *find_build(const char *architecture, struct error *error)
{
    char *name = xasprintf("%s/perfctl", architecture), *path = system_installed_file(name);
    free(name);
    if (path) {
        *strrchr(path, '/') = '\0';
        return path;
    }
    error_set(error, ERROR_NOT_FOUND,
              "this perfctl has no programs for %s devices; build them with 'make device' (before 'make "
              "install', if you use that)",
              architecture);
    return NULL;
}

// The folder of this machine that has the programs for the device.
static char *build_for(const char *serial, struct error *error)
{
    static const char *const known[][2] = {
        {"arm64-v8a", "arm64"}, {"armeabi-v7a", "arm"}, {"x86_64", "x86_64"}};
    char *abi = adb_shell_property(serial, "ro.product.cpu.abi", error);
    const char *architecture = NULL;
    for (size_t i = 0; abi && i < COUNT_OF(known); i++)
        if (strcmp(known[i][0], abi) == 0)
            architecture = known[i][1];
    if (abi && !architecture)
        error_set(error, ERROR_UNSUPPORTED,
                  "device %s has the ABI '%s', and perfd runs on arm64-v8a, armeabi-v7a and x86_64", serial,
                  abi);
    free(abi);
    return architecture ? find_build(architecture, error) : NULL;
}

// A perfctl that is missing or broken is ERROR_NOT_FOUND.
static json_t *call(const char *serial, const char *perfctl, const char *const *words,
                    const struct shell_prompt *prompt, struct error *error)
{
    VEC(const char *) argv = {0};
    VEC_PUSH(&argv, perfctl);
    VEC_PUSH(&argv, "on-device");
    do
        VEC_PUSH(&argv, *words);
    while (*words++);
    char *output = adb_shell_run(serial, argv.items, prompt, error);
    VEC_FREE(&argv);
    if (!output)
        return NULL;

    json_t *answer = json_loads(output, 0, NULL);
    free(output);
    const char *code, *message;
    if (!answer)
        error_set(error, ERROR_NOT_FOUND, "%s on %s gave no answer", perfctl, serial);
    else if (json_unpack(answer, "{s:{s:s,s:s}}", "error", "code", &code, "message", &message) == 0)
        error_set(error, code, "on %s, %s", serial, message);
    else
        return answer;
    json_decref(answer);
    return NULL;
}

json_t *pushed_call_installed(const char *serial, const char *const *words, const struct shell_prompt *prompt,
                              struct error *error)
{
    return call(serial, PUSHED_PERFCTL, words, prompt, error);
}

bool pushed_lacks_perfctl(const struct error *error)
{
    return error_is(error, ERROR_NOT_FOUND) || error_is(error, ERROR_VERSION);
}

static bool push_program(const char *serial, const char *build, const char *name, const char *folder,
                         struct error *error)
{
    char *path = xasprintf("%s/%s", build, name), *destination = xasprintf("%s/%s", folder, name);
    bool pushed = adb_shell_push(serial, path, destination, error);
    free(path);
    free(destination);
    return pushed;
}

// The new perfctl does the work, since the old one may be of any release.
static json_t *push_and_call(const char *serial, const char *build, const char *const *words,
                             struct error *error)
{
    char *folder = xasprintf(PUSHED_INCOMING "%s", system_token().text);
    char *perfctl = xasprintf("%s/perfctl", folder);
    json_t *answer = push_program(serial, build, "perfd", folder, error) &&
                             push_program(serial, build, "perfctl", folder, error)
                         ? call(serial, perfctl, words, NULL, error)
                         : NULL;
    struct error ignored;
    if (!answer)
        free(adb_shell_run(serial, (const char *[]){"rm", "-rf", folder, NULL}, NULL, &ignored));
    free(perfctl);
    free(folder);
    return answer;
}

static bool device_has(const char *serial, const char *fingerprint)
{
    struct error ignored;
    json_t *answer = pushed_call_installed(serial, (const char *[]){"fingerprint", NULL}, NULL, &ignored);
    const char *theirs = json_string_value(json_object_get(answer, "fingerprint"));
    bool same = theirs && strcmp(theirs, fingerprint) == 0;
    json_decref(answer);
    return same;
}

json_t *pushed_install(const char *serial, bool force, struct error *error)
{
    const char *words[] = {"install", force ? "force" : NULL, NULL};
    char *build = build_for(serial, error), *fingerprint = build ? pushed_fingerprint(build, error) : NULL;
    json_t *answer = NULL;
    if (fingerprint && device_has(serial, fingerprint)) {
        answer = pushed_call_installed(serial, words, NULL, error);
    } else if (fingerprint) {
        print_note("pushing perfd and perfctl to " PUSHED_FOLDER " on %s", serial);
        answer = push_and_call(serial, build, words, error);
    }
    free(fingerprint);
    free(build);
    return answer;
}

bool pushed_start(const char *serial, struct error *error)
{
    json_t *answer = pushed_call_installed(serial, (const char *[]){"start", NULL}, NULL, error);
    bool running = answer;
    json_decref(answer);
    return running;
}

json_t *pushed_uninstall(const char *serial, bool force, struct error *error)
{
    const char *words[] = {"uninstall", force ? "force" : NULL, NULL};
    json_t *answer = pushed_call_installed(serial, words, NULL, error);
    if (answer || !error_is(error, ERROR_NOT_FOUND))
        return answer;
    char *listing = adb_shell_run(serial, (const char *[]){"ls", "-d", PUSHED_FOLDER, NULL}, NULL, error);
    if (!listing)
        return error_is(error, ERROR_NOT_FOUND) ? json_pack("{s:s}", "action", "absent") : NULL;
    free(listing);
    char *build = build_for(serial, error);
    answer = build ? push_and_call(serial, build, words, error) : NULL;
    free(build);
    return answer;
}

// Under another name first, since other commands may be running the one that is there.
static bool replace_perfctl(const char *serial, struct error *error)
{
    char *build = build_for(serial, error);
    if (!build)
        return false;
    char *path = xasprintf("%s/perfctl", build),
         *incoming = xasprintf(PUSHED_INCOMING "%s", system_token().text);
    const char *installed = PUSHED_PERFCTL;
    char *output =
        adb_shell_push(serial, path, incoming, error)
            ? adb_shell_run(serial, (const char *[]){"mv", "-f", incoming, installed, NULL}, NULL, error)
            : NULL;
    bool replaced = output;
    free(output);
    free(incoming);
    free(path);
    free(build);
    return replaced;
}

json_t *pushed_call(const char *serial, const char *const *words, const struct shell_prompt *prompt,
                    struct error *error)
{
    json_t *answer = pushed_call_installed(serial, words, prompt, error);
    // An image with the init service has a perfctl of its own.
    if (!answer && pushed_lacks_perfctl(error))
        answer = call(serial, "perfctl", words, prompt, error);
    if (!answer && pushed_lacks_perfctl(error) && replace_perfctl(serial, error))
        answer = pushed_call_installed(serial, words, prompt, error);
    return answer;
}
