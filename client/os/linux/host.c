#include "client/os/host.h"

#include "common/base/memory.h"
#include "common/base/program.h"

const struct host host = {
    .name = "Linux",
    .is_linux = true,
    .program_suffix = "",
    .file_opener = "xdg-open",
    .android_studio_sdk = {"HOME", "/Android/Sdk"},
};

void host_prepare(int *argc, char ***argv)
{
    (void)argc, (void)argv;
}

char *host_own_program(void)
{
    return xstrdup(OWN_BINARY);
}
