#include "daemon/platform/linux/log.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/text.h"

#define LOG_TAG "perfd"

static bool errors_only;

void log_set_quiet(bool quiet)
{
    errors_only = quiet;
}

// liblog's datagram. The daemon logs seldom, so it keeps no socket open.
static void write_to_logd(enum log_level level, const char *line)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct __attribute__((packed)) {
        uint8_t buffer; // 0 is "main"
        uint16_t tid;
        uint32_t seconds, nanoseconds;
        uint8_t priority;
        char tag[sizeof LOG_TAG];
        char message[2048];
    } entry = {0, gettid(), now.tv_sec, now.tv_nsec, level, LOG_TAG, ""};
    snprintf(entry.message, sizeof entry.message, "%s", line);

    struct sockaddr_un logd = {AF_UNIX, "/dev/socket/logdw"};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    sendto(fd, &entry, sizeof entry - sizeof entry.message + strlen(entry.message) + 1, 0,
           (struct sockaddr *)&logd, sizeof logd);
    io_close(&fd);
}

void log_write(enum log_level level, const char *format, ...)
{
    if (errors_only && level < LOG_LEVEL_ERROR)
        return;
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    char *printable = text_printable(line);
    fprintf(stderr, LOG_TAG ": %s\n", printable);
    write_to_logd(level, printable);
    free(printable);
}
