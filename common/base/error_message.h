// A struct error between processes.
#pragma once

#include "common/base/error.h"
#include "proto/perfd.pb-c.h"

// It points into `error`.
static inline Perfd__Error error_to_message(const struct error *error)
{
    return (Perfd__Error){PROTOBUF_C_MESSAGE_INIT(&perfd__error__descriptor), (char *)error->code,
                          (char *)error->message, (char *)error->remedy};
}

// False, as FAIL is.
static inline bool error_from_message(struct error *error, const Perfd__Error *message)
{
    return FAIL_WITH_REMEDY(error, message->remedy, message->code, "%s", message->message);
}
