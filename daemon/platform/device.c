#include "daemon/platform/device.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/program.h"
#include "common/base/text.h"
#include "daemon/platform/android/android.h"
#include "daemon/platform/linux/cpus.h"

static struct {
    char model[128], fingerprint[256], boot_id[40];
} identity;

static void read_property(const char *name, char *value, size_t size)
{
    bool succeeded;
    struct error ignored; // the device then has no model or fingerprint
    char *output = program_run((char *[]){ANDROID_GETPROP, (char *)name, NULL}, &succeeded, &ignored);
    snprintf(value, size, "%s", output && succeeded ? output : "");
    free(output);
}

void device_read_identity(void)
{
    io_read_text(identity.boot_id, sizeof identity.boot_id, "/proc/sys/kernel/random/boot_id");
    if (android_is_present()) {
        read_property("ro.product.model", identity.model, sizeof identity.model);
        read_property("ro.build.fingerprint", identity.fingerprint, sizeof identity.fingerprint);
    } else if (!io_read_text(identity.model, sizeof identity.model, "/sys/class/dmi/id/product_name")) {
        io_read_text(identity.model, sizeof identity.model, "/sys/firmware/devicetree/base/model");
    }
    text_repair_utf8(identity.model);
    text_repair_utf8(identity.fingerprint);
}

const char *device_boot_id(void)
{
    return identity.boot_id;
}

Perfd__Device *device_describe(void)
{
    struct utsname system = {0};
    uname(&system);
    cpu_list cpus = cpus_present();
    Perfd__Device device = PERFD__DEVICE__INIT;
    device.name = text_repair_utf8(system.nodename);
    device.architecture = system.machine;
    device.kernel = text_repair_utf8(system.release);
    device.cpus = cpus.count;
    device.android = android_is_present();
    device.model = identity.model;
    device.build_fingerprint = identity.fingerprint;
    device.boot_id = identity.boot_id;
    VEC_FREE(&cpus);
    return message_copy(&device.base);
}
