// perfctl on-device: what a host's perfctl has the device's do. The answer, or the error, is JSON.
#include <string.h>

#include "client/commands/commands.h"
#include "client/device/deployment.h"
#include "client/device/transport/checked_socket.h"
#include "client/device/transport/pushed.h"
#include "client/os/linux/supervisor.h"
#include "client/text/print.h"
#include "common/base/clock.h"
#include "common/base/environment.h"
#include "common/base/text.h"

static json_t *answer_with(const char *name, const char *word)
{
    return word ? json_pack("{s:s}", name, word) : NULL;
}

static json_t *perform(char *const *words, struct error *error)
{
    const char *verb = words[0];
    bool force = words[1] && strcmp(words[1], "force") == 0, detached = strcmp(verb, "hold-detached") == 0;
    if (strcmp(verb, "install") == 0)
        return answer_with("action", deployment_install(force, error));
    if (strcmp(verb, "start") == 0)
        return answer_with("action", deployment_start(error));
    if (strcmp(verb, "uninstall") == 0)
        return answer_with("action", deployment_uninstall(force, error));
    if (strcmp(verb, "fingerprint") == 0) {
        char *fingerprint = pushed_fingerprint(PUSHED_FOLDER, error);
        json_t *answer = answer_with("fingerprint", fingerprint);
        free(fingerprint);
        return answer;
    }
    if (strcmp(verb, CHECKED_SOCKET_VERB) == 0)
        return checked_socket_serve(words[1], error);
    uint64_t seconds;
    if ((detached || strcmp(verb, "hold") == 0) && words[1] && words[2] &&
        text_to_number(words[1], UINT64_MAX, &seconds))
        return supervisor_start(words + 2, detached, MIN(seconds, UINT32_MAX) * NS_PER_SECOND, error);
    error_set(error, ERROR_VERSION, "perfctl is of another release than the host's; run 'perfctl install'");
    return NULL;
}

static bool run_on_device(struct invocation *invocation, struct error *error)
{
    if (!android_is_present())
        return FAIL(error, ERROR_USAGE, "on-device is for perfctl's own use, on an Android device");
    json_t *answer = perform(invocation->operands.items, error);
    print_json(answer ? answer : error_json(error));
    return true;
}

const struct command on_device_command = {
    .name = "on-device",
    .operands =
        "install [force] | uninstall [force] | start | fingerprint | " CHECKED_SOCKET_VERB " [ADDR] | "
        "hold[-detached] SECONDS COMMAND",
    .summary = "Do the device's part of a host's command",
    .example = "perfctl on-device start",
    .min_operands = 1,
    .takes_program = true,
    .internal = true,
    .run = run_on_device,
};
