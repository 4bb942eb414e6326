#include "client/model/jank.h"

#include "common/base/text.h"

static const struct {
    const char *name;
    uint32_t bits;
    enum jank_cause cause;
} kinds[JANK_KIND_COUNT] = {
    {"app_deadline_missed", JANK(APP_DEADLINE_MISSED), JANK_CAUSE_APP},
    {"app_resynced_jitter", JANK(APP_RESYNCED_JITTER), JANK_CAUSE_APP},
    {"sf_cpu_deadline_missed", JANK(SF_CPU_DEADLINE_MISSED), JANK_CAUSE_SURFACEFLINGER},
    {"sf_scheduling", JANK(SF_SCHEDULING), JANK_CAUSE_SURFACEFLINGER},
    {"sf_stuffing", JANK(SF_STUFFING), JANK_CAUSE_SURFACEFLINGER},
    {"sf_gpu_deadline_missed", JANK(SF_GPU_DEADLINE_MISSED), JANK_CAUSE_SURFACEFLINGER_GPU},
    {"display_hal", JANK(DISPLAY_HAL), JANK_CAUSE_DISPLAY},
    {"prediction_error", JANK(PREDICTION_ERROR), JANK_CAUSE_DISPLAY},
    {"display_mode_change", JANK(DISPLAY_MODE_CHANGE), JANK_CAUSE_DISPLAY},
    {"buffer_stuffing", JANK(BUFFER_STUFFING), JANK_CAUSE_BUFFER_STUFFING},
    {"unknown", JANK(UNKNOWN), JANK_CAUSE_UNKNOWN},
    {"other", ~(2U * JANK(DISPLAY_POWER_MODE_CHANGE) - 1), JANK_CAUSE_UNKNOWN},
    // Dropped frames are counted apart, and nobody can see the rest.
    {"dropped", JANK(DROPPED), JANK_CAUSE_NONE},
    {"non_animating", JANK(NON_ANIMATING), JANK_CAUSE_NONE},
    {"display_not_on", JANK(DISPLAY_NOT_ON), JANK_CAUSE_NONE},
    {"display_power_mode_change", JANK(DISPLAY_POWER_MODE_CHANGE), JANK_CAUSE_NONE},
};

static const struct {
    const char *name, *words;
} causes[JANK_CAUSE_COUNT] = {
    [JANK_CAUSE_APP] = {"app", "the app"},
    [JANK_CAUSE_APP_GPU] = {"app_gpu", "the app's work on the GPU"},
    [JANK_CAUSE_SURFACEFLINGER] = {"surfaceflinger", "SurfaceFlinger"},
    [JANK_CAUSE_SURFACEFLINGER_GPU] = {"surfaceflinger_gpu", "SurfaceFlinger's work on the GPU"},
    [JANK_CAUSE_DISPLAY] = {"display", "the display"},
    [JANK_CAUSE_BUFFER_STUFFING] = {"buffer_stuffing", "buffer stuffing"},
    [JANK_CAUSE_UNKNOWN] = {"unknown", "an unknown cause"},
};

bool jank_has_kind(uint32_t jank, unsigned kind)
{
    return jank & kinds[kind].bits;
}

const char *jank_kind_name(unsigned kind)
{
    return kinds[kind].name;
}

char *jank_describe(uint32_t jank)
{
    char *text = xstrdup("");
    for (unsigned kind = 0; kind < JANK_KIND_COUNT; kind++)
        if (jank_has_kind(jank, kind))
            text_append(&text, "%s%s", *text ? ", " : "", kinds[kind].name);
    return text;
}

enum jank_cause jank_cause_of(uint32_t jank)
{
    for (unsigned kind = 0; kind < JANK_KIND_COUNT; kind++)
        if (jank_has_kind(jank, kind))
            return kinds[kind].cause;
    return JANK_CAUSE_NONE;
}

const char *jank_cause_name(enum jank_cause cause)
{
    return causes[cause].name;
}

const char *jank_cause_words(enum jank_cause cause)
{
    return causes[cause].words;
}

const char *frame_present_name(Perfd__FramePresent present)
{
    static const char *const names[] = {[FRAME_PRESENT(ON_TIME)] = "on_time",
                                        [FRAME_PRESENT(LATE)] = "late",
                                        [FRAME_PRESENT(EARLY)] = "early",
                                        [FRAME_PRESENT(DROPPED)] = "dropped",
                                        [FRAME_PRESENT(UNKNOWN)] = NULL};
    return names[present];
}
