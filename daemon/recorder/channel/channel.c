#include "daemon/recorder/channel/channel.h"

#include "common/base/error_message.h"

enum {
    MAX_CONFIG_SIZE = 1 << 20
};

Perfd__RecorderConfig *channel_read_config(struct error *error)
{
    Perfd__RecorderConfig *config =
        message_read(CHANNEL_INPUT, &perfd__recorder_config__descriptor, MAX_CONFIG_SIZE, error);
    if (config && !config->spec) {
        error_set(error, ERROR_BAD_MESSAGE, "the recorder was not told what to record");
        message_free(config);
        return NULL;
    }
    return config;
}

Perfd__RecorderCommand *channel_read_command(void)
{
    struct error ignored;
    return message_read(CHANNEL_INPUT, &perfd__recorder_command__descriptor, MAX_CONFIG_SIZE, &ignored);
}

void channel_report_error(const struct error *error)
{
    Perfd__Error body = error_to_message(error);
    CHANNEL_REPORT(ERROR, .error = &body);
}

void channel_report_found(void)
{
    Perfd__Empty body = PERFD__EMPTY__INIT;
    CHANNEL_REPORT(FOUND, .found = &body);
}

void channel_report_trigger(Perfd__RecorderTrigger *trigger)
{
    CHANNEL_REPORT(TRIGGER, .trigger = trigger);
}

void channel_report_end(bool target_exited, uint64_t stopped_ns)
{
    Perfd__RecorderEnd body = PERFD__RECORDER_END__INIT;
    body.target_exited = target_exited;
    body.stopped_ns = stopped_ns;
    CHANNEL_REPORT(END, .end = &body);
}
