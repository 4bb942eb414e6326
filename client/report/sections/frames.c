// The report's frames and startup sections. `perfctl explain` says why they took as long as they did.
#include "client/analysis/startup.h"
#include "client/model/frame_terms.h"
#include "client/report/sections/parts.h"

struct frame_facts {
    const struct profile *profile;
    const struct frame_set *frames;
    struct startup startup;
};

static void *gather_frames(const struct profile *profile)
{
    struct frame_facts facts = {.profile = profile, .frames = profile_frames(profile)};
    return facts.frames->list.count || facts.frames->undrawn.count ? xmemdup(&facts, sizeof facts) : NULL;
}

static void *gather_startup(const struct profile *profile)
{
    struct frame_facts facts = {.profile = profile,
                                .startup = startup_find(profile, profile_frames(profile))};
    return facts.startup.task != NOBODY ? xmemdup(&facts, sizeof facts) : NULL;
}

static char *frames_headline(const void *gathered)
{
    const struct frame_facts *facts = gathered;
    const struct frame_set *frames = facts->frames;
    return frames->groups.count
               ? frame_group_headline(frames, frames->groups.items, &facts->profile->timeline)
               : xstrdup("none was seen to draw");
}

static void frames_contents(struct cells *out, const void *gathered)
{
    const struct frame_facts *facts = gathered;
    string_list notes = {0};
    frame_set_add_notes(facts->frames, facts->profile, &notes);
    VEC_EACH (note, &notes)
        TEXT_COLUMN("  ", UNIT_WORDS, *note);
    string_list_free(&notes);
    frame_set_fields(out, facts->frames);
}

static char *startup_headline(const void *gathered)
{
    const struct frame_facts *facts = gathered;
    return startup_describe(&facts->startup, facts->profile);
}

static void startup_contents(struct cells *out, const void *gathered)
{
    startup_fields(out, &((const struct frame_facts *)gathered)->startup);
}

const struct section frames_section = {"frames", gather_frames, frames_headline, frames_contents, free};
const struct section startup_section = {"startup", gather_startup, startup_headline, startup_contents, free};
