// The copies of perfd and perfctl that a host pushes to a device. The work there is done by the pushed
// perfctl, as `perfctl on-device VERB`, which answers in JSON.
#pragma once

#include <jansson.h>

#include "client/device/transport/adb_shell.h"
#include "client/os/linux/pushed_daemon.h"

// Those that return JSON return {"action": WORD}, for json_decref.

// Pushes the programs for the device's ABI unless it has them, and sees that the daemon runs.
json_t *pushed_install(const char *serial, bool force, struct error *error);

// Starts the daemon that is there, or restarts an idle one as root. ERROR_NOT_FOUND means that there is none.
bool pushed_start(const char *serial, struct error *error);

json_t *pushed_uninstall(const char *serial, bool force, struct error *error);

// Runs the pushed `perfctl on-device` with these words. `prompt` may be NULL.
json_t *pushed_call_installed(const char *serial, const char *const *words, const struct shell_prompt *prompt,
                              struct error *error);

// Whether that failed because the device has no such perfctl, or one too old for the words.
bool pushed_lacks_perfctl(const struct error *error);

// The same, but then it takes the image's perfctl, or pushes one. The daemon stays as it is.
json_t *pushed_call(const char *serial, const char *const *words, const struct shell_prompt *prompt,
                    struct error *error);

// Tells builds apart, by the perfd and perfctl in a folder of this machine. The caller frees it.
char *pushed_fingerprint(const char *folder, struct error *error);
