// perfctl forward: a TCP port that leads to a device's daemon, for other programs.

#include "client/device/transport/adb.h"
#include "client/device/transport/device.h"
#include "client/device/transport/locate.h"
#include "client/text/print.h"
#include "common/base/io.h"

static bool forward(const char *serial, bool json, struct error *error)
{
    // adb would forward to a socket that is not there, and the port would then only hang up.
    char *service;
    int fd = device_open_daemon(serial, DEVICE_START, &service, error);
    if (fd < 0)
        return FAIL(error, ERROR_UNREACHABLE, "%s", error->message);
    io_close(&fd);
    int port = adb_forward(serial, service, error);
    if (port >= 0 && json)
        print_json(json_pack("{s:o,s:i,s:s}", "serial", json_text(serial), "port", port, "remote", service));
    else if (port >= 0)
        print_line(stdout, "%d", port);
    free(service);
    return port >= 0;
}

static bool run_forward(struct invocation *invocation, struct error *error)
{
    char *serial = locate_device(invocation, error);
    bool forwarded = serial && forward(serial, invocation->json, error);
    free(serial);
    return forwarded;
}

const struct command forward_command = {
    .name = "forward",
    .summary = "Forward a TCP port to a device's perfd, and print the port",
    .details = "It is for other programs; perfctl needs none. Every user of this machine can reach the port.",
    .example = "./my-tool --port $(perfctl forward)",
    .fleet = FLEET_QUICK,
    .run = run_forward,
};
