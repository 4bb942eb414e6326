#include "client/load/naming/debuginfod.h"

#include <string.h>

#include "client/load/naming/symbol_files.h"
#include "client/os/system.h"
#include "common/base/clock.h"
#include "common/base/program.h"

enum {
    // No request begins after this. program_run limits each one.
    MAX_SECONDS = 20
};

bool debuginfod_is_asked_for(void)
{
    return system_variable("DEBUGINFOD_URLS", NULL) != NULL;
}

// Neither the server nor the cache checks what it hands out.
static bool check_file(const char *path, const char *build_id, struct error *error)
{
    struct elf_image *image = elf_image_open_path(path, error);
    bool usable =
        image &&
        (symbol_file_has_id(image, build_id) || FAIL(error, ERROR_INVALID, "%s is of another build", path)) &&
        (!symbol_file_is_stripped(image) || FAIL(error, ERROR_INVALID, "%s is stripped too", path));
    elf_image_close(image);
    return usable;
}

char *debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id, struct error *error)
{
    if (debuginfod->spent_ns >= MAX_SECONDS * NS_PER_SECOND) {
        error_set(error, ERROR_LIMIT, "earlier requests took over %d s, which is the limit", MAX_SECONDS);
        return NULL;
    }
    bool succeeded;
    uint64_t start_ns = monotonic_ns();
    char *output =
        program_run((char *[]){"debuginfod-find", "debuginfo", (char *)build_id, NULL}, &succeeded, error);
    debuginfod->spent_ns += monotonic_ns() - start_ns;
    if (!output)
        return NULL;
    // Progress may come before the path, or before the cause of a failure.
    const char *newline = strrchr(output, '\n'), *last = newline ? newline + 1 : output;
    bool found = succeeded ? check_file(last, build_id, error) : FAIL(error, ERROR_NOT_FOUND, "%s", last);
    char *path = found ? xstrdup(last) : NULL;
    free(output);
    return path;
}
