#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

void error_set(struct error *error, const char *code, const char *format, ...)
{
    int saved_errno = errno;
    struct error result;
    snprintf(result.code, sizeof result.code, "%s", code);
    error_set_remedy(&result, code == error->code ? error->remedy : "");

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.message, sizeof result.message, format, arguments);
    va_end(arguments);

    // Messages quote paths and names, and travel in protobuf strings and JSON.
    text_repair_utf8(result.code);
    text_repair_utf8(result.message);
    *error = result;
    errno = saved_errno;
}

void error_set_remedy(struct error *error, const char *remedy)
{
    snprintf(error->remedy, sizeof error->remedy, "%s", remedy);
    text_repair_utf8(error->remedy);
}

static const char *code_for_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ESRCH:
        return ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
        return ERROR_PERMISSION;
    case ENOSPC:
    case EDQUOT:
        return ERROR_DISK_FULL;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
        return ERROR_LIMIT;
    default:
        return ERROR_IO;
    }
}

void error_set_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    char attempt[sizeof error->message - 128];

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(attempt, sizeof attempt, format, arguments);
    va_end(arguments);

    error_set(error, code_for_errno(number), "%s: %s", attempt, strerror(number));
    errno = number;
}

bool error_is(const struct error *error, const char *code)
{
    return strcmp(error->code, code) == 0;
}
