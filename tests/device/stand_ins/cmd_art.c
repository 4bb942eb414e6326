// Compiling, with the words of ART's service, and the receiver of androidx.profileinstaller. A test puts the
// files `installer` and `baseline` beside an app's APK to give it the library and a baseline profile.
#include <err.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"
#include "tests/device/stand_ins/cmd.h"

// Of a package's name, and "filter" or "profile".
#define STATE_FILE "/dev/stand-ins/art/%s.%s"
#define ACTION "androidx.profileinstaller.action."

static bool has(const struct package *package, const char *name)
{
    char text[32];
    return io_read_text(text, sizeof text, APP_FILE, package->name, name);
}

// NULL deletes it.
static void store(const struct package *package, const char *name, const char *text)
{
    char *path = xasprintf(STATE_FILE, package->name, name);
    unlink(path);
    umask(0);
    FILE *file = text ? fopen(path, "we") : NULL;
    if (text && (!file || fprintf(file, "%s\n", text) < 0 || fclose(file) != 0))
        err(1, "%s", path);
    free(path);
}

// A debuggable app is only ever verified, and so is one that has no profile to go by.
static int compile(const struct package *package, const char *filter)
{
    char text[32];
    bool has_profile = io_read_text(text, sizeof text, STATE_FILE, package->name, "profile");
    bool is_lowered = package->debuggable || (strcmp(filter, "speed-profile") == 0 && !has_profile);
    store(package, "filter", is_lowered ? "verify" : filter);
    puts("Success");
    return 0;
}

static int dump(const struct package *package, const char *heading)
{
    char filter[32];
    bool is_compiled = io_read_text(filter, sizeof filter, STATE_FILE, package->name, "filter");
    printf("%s[%s]\n  path: " APP_FILE "\n    arm64: [status=%s] [reason=%s] [primary-abi]\n", heading,
           package->name, package->name, "base.apk", is_compiled ? filter : "verify",
           is_compiled ? "cmdline" : "install");
    return 0;
}

static bool is_command(int argc, char **argv, int count, const char *first, const char *second)
{
    return argc == count && strcmp(argv[0], first) == 0 && (!second || strcmp(argv[1], second) == 0);
}

int art_command(int argc, char **argv)
{
    bool has_service = api_level() >= 34;
    if (has_service ? is_command(argc, argv, 2, "bg-dexopt-job", "--cancel")
                    : is_command(argc, argv, 1, "cancel-bg-dexopt-job", NULL)) {
        puts(has_service ? "Background dexopt job cancelled" : "Success");
        return 0;
    }
    struct package package;
    if (!package_find(argv[argc - 1], &package))
        return -1;
    if (is_command(argc, argv, 5, "compile", "-f") && strcmp(argv[2], "-m") == 0)
        return compile(&package, argv[3]);
    if (is_command(argc, argv, 2, "dump", NULL))
        return dump(&package, "Dexopt state:\n");
    if (has_service && is_command(argc, argv, 3, "art", "dump"))
        return dump(&package, "");
    if (has_service && is_command(argc, argv, 3, "art", "clear-app-profiles")) {
        store(&package, "profile", NULL);
        puts("Profiles cleared");
        return 0;
    }
    if (!is_command(argc, argv, 3, "compile", "--reset"))
        return -1;
    if (!has_service && getuid() != 0)
        errx(255, "java.lang.SecurityException: Only the system can clear all profile data");
    store(&package, "profile", NULL);
    return compile(&package, "verify");
}

int installer_receive(const struct package *package, const char *action, const char *operation)
{
    if (!has(package, "installer"))
        return 0;
    struct zygote_request start = {.action = ZYGOTE_START, .package = *package, .wait_for_name = true};
    bool has_run = ask_zygote(&start).had_activity, installs = strcmp(action, ACTION "INSTALL_PROFILE") == 0;
    bool saves = strcmp(action, ACTION "SAVE_PROFILE") == 0;
    if ((installs && has(package, "baseline")) || (saves && has_run))
        store(package, "profile", "methods");
    if (installs || saves)
        return saves ? 12 : has(package, "baseline") ? 1 : 6;
    if (strcmp(action, ACTION "BENCHMARK_OPERATION") == 0)
        return strcmp(operation, "DROP_SHADER_CACHE") == 0 ? 14 : 16;
    return strcmp(action, ACTION "SKIP_FILE") == 0 && strcmp(operation, "WRITE_SKIP_FILE") == 0 ? 10 : 0;
}
