// Runs Debian's aapt, on an APK that aapt builds.
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/device/apk.h"
#include "client/os/system.h"
#include "common/base/memory.h"
#include "common/base/program.h"
#include "tests/unit/unit.h"

#define APK "-my $(game).apk"
#define PACKAGE "com.example.game"

static struct error error;

static int enter_folder_with_apk(void **state)
{
    char *folder = *state = xstrdup(P_tmpdir "/perfd-apk-XXXXXX");
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    FILE *manifest = fopen("AndroidManifest.xml", "w");
    fputs("<manifest package='" PACKAGE "'><application/></manifest>", manifest);
    fclose(manifest);
    setenv("PATH", "/usr/bin", true);
    setenv("HOME", folder, true);
    unsetenv("ANDROID_HOME");
    unsetenv("ANDROID_SDK_ROOT");
    bool built = false;
    free(program_run((char *[]){"aapt", "package", "-M", "AndroidManifest.xml", "-F", "built.apk", NULL},
                     &built, &error));
    assert_true(built);
    return rename("built.apk", APK);
}

static int remove_folder(void **state)
{
    bool removed = system_remove_tree(*state);
    free(*state);
    return !removed;
}

static void assert_names_the_package(void)
{
    char *name = apk_package_name(APK, &error);
    assert_non_null(name);
    assert_string_equal(name, PACKAGE);
    free(name);
}

static void assert_refused(const char *path, const char *words)
{
    char *name = apk_package_name(path, &error);
    assert_null(name);
    assert_non_null(strstr(error.message, words));
    free(name);
}

UNIT_TEST(aapt_on_the_path_names_the_package)
{
    assert_names_the_package();
    assert_refused("AndroidManifest.xml", "is not an APK");
    assert_refused("absent.apk", "cannot read absent.apk");
}

UNIT_TEST(aapt2_of_the_sdk_does_too)
{
    setenv("PATH", "/nonexistent", true);
    assert_refused(APK, "needs aapt or aapt2");
    assert_refused(APK, "/Android/Sdk;");
    assert_int_equal(mkdir("build-tools", 0700), 0);
    assert_int_equal(mkdir("build-tools/9.0.0", 0700), 0);
    assert_int_equal(symlink("/usr/bin/aapt2", "build-tools/9.0.0/aapt2"), 0);
    assert_int_equal(mkdir("build-tools/34.0.0", 0700), 0);
    assert_int_equal(symlink("/usr/bin/aapt2", "build-tools/34.0.0/aapt2"), 0);
    setenv("ANDROID_SDK_ROOT", *state, true);
    assert_names_the_package();
    // The last to be tried is the oldest.
    assert_refused("AndroidManifest.xml", "9.0.0/aapt2 can read");
}

UNIT_MAIN(cmocka_unit_test_setup_teardown(aapt_on_the_path_names_the_package, enter_folder_with_apk,
                                          remove_folder),
          cmocka_unit_test_setup_teardown(aapt2_of_the_sdk_does_too, enter_folder_with_apk, remove_folder))
