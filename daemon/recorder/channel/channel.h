// A recorder's pipes to the daemon. The reports block, and one thread at a time may send them. A daemon that
// has gone is not reported here: the recorder's input ends too, and that stops it.
#pragma once

#include "common/base/error.h"
#include "common/base/message.h"
#include "daemon/recorder/channel/recorder.pb-c.h"

enum {
    CHANNEL_INPUT = 0,
    CHANNEL_OUTPUT = 1
};

// For message_free.
Perfd__RecorderConfig *channel_read_config(struct error *error);

// For message_free. NULL at the end of the input, which means stop.
Perfd__RecorderCommand *channel_read_command(void);

// Such as CHANNEL_REPORT(NOTE, .note = text).
#define CHANNEL_REPORT(kind, ...)                                                                        \
    message_write(CHANNEL_OUTPUT,                                                                        \
                  &(Perfd__RecorderReport){PROTOBUF_C_MESSAGE_INIT(&perfd__recorder_report__descriptor), \
                                           PERFD__RECORDER_REPORT__BODY_##kind,                          \
                                           {__VA_ARGS__}}                                                \
                       .base)

void channel_report_error(const struct error *error);
void channel_report_found(void);
void channel_report_trigger(Perfd__RecorderTrigger *trigger);
void channel_report_end(bool target_exited, uint64_t stopped_ns);
