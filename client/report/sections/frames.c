// The report's frames section. `perfctl explain` says why they took as long as they did.
#include "client/model/frame_terms.h"
#include "client/report/sections/section.h"

static void frames_contents(struct cells *out, const void *profile)
{
    string_list notes = {0};
    frame_set_add_notes(profile_drawn_frames(profile), profile, &notes);
    VEC_EACH (note, &notes)
        TEXT_COLUMN("  ", UNIT_WORDS, *note);
    string_list_free(&notes);
    frame_set_fields(out, profile_drawn_frames(profile));
}

static void listed_contents(struct cells *out, const void *profile)
{
    out->in_full = true;
    frames_contents(out, profile);
}

void frames_section(const struct profile *profile, struct section_output *output)
{
    const struct frame_set *frames = profile_drawn_frames(profile);
    if (frames->list.count || frames->undrawn.count)
        section_write(output,
                      frames->groups.count
                          ? frame_group_headline(frames, frames->groups.items, &profile->timeline)
                          : xstrdup("none was seen to draw"),
                      section_is_named(output) ? listed_contents : frames_contents, profile);
}
