#include "daemon/recorder/sampling/trail.h"

void trail_begin(struct trail *trail, const struct process *process)
{
    if (trail->process != process)
        trail_forget(trail);
    trail->process = process;
    trail->fresh.count = 0;
    trail->candidates = trail->kept.count;
}

static bool leads_to(const struct unwind_cursor *cursor, const struct footprint *callee,
                     const struct footprint *caller)
{
    int64_t word = cursor->arch->word_size;
    uint64_t pc, frame_pointer = caller->frame_pointer;
    return unwind_read(cursor, caller->sp + callee->return_slot * word, &pc) &&
           (pc & cursor->code_mask) == caller->pc &&
           (!callee->frame_pointer_slot ||
            unwind_read(cursor, caller->sp + callee->frame_pointer_slot * word, &frame_pointer)) &&
           frame_pointer == caller->frame_pointer;
}

size_t trail_join(struct trail *trail, const struct unwind_cursor *cursor)
{
    const struct arch *arch = cursor->arch;
    const struct footprint *kept = trail->kept.items;
    uint64_t sp = cursor->registers[arch->sp];
    while (trail->candidates > 0 && kept[trail->candidates - 1].sp < sp)
        trail->candidates--;
    if (trail->candidates == 0 || cursor->interrupted || cursor->sp_is_bound ||
        arch->frame_pointer == NO_REGISTER)
        return 0;
    const struct footprint *here = &kept[trail->candidates - 1];
    if (here->sp != sp || here->pc != cursor->registers[arch->pc] ||
        here->frame_pointer != cursor->registers[arch->frame_pointer])
        return 0;

    for (size_t i = trail->candidates - 1; i > 0; i--) {
        if (!leads_to(cursor, &kept[i], &kept[i - 1])) {
            // Joining anywhere further in would fail here too.
            trail->candidates = i;
            return 0;
        }
    }
    return trail->candidates;
}

void trail_add(struct trail *trail, const struct unwind_cursor *cursor, const struct unwind_rule *rule,
               struct frame frame)
{
    const struct arch *arch = cursor->arch;
    struct footprint footprint = {
        .frame = frame, .pc = cursor->registers[arch->pc], .sp = cursor->registers[arch->sp]};
    if (arch->frame_pointer != NO_REGISTER && !cursor->interrupted && !cursor->sp_is_bound) {
        footprint.frame_pointer = cursor->registers[arch->frame_pointer];
        footprint.repeatable =
            rule->kind == RULE_OUTERMOST ||
            (rule->kind == RULE_OFFSETS && !rule->has_dex_pc &&
             (rule->cfa_register == arch->sp || rule->cfa_register == arch->frame_pointer) &&
             rule_saves(rule, arch->return_address, &footprint.return_slot) &&
             (!rule_saves(rule, arch->frame_pointer, &footprint.frame_pointer_slot) ||
              footprint.frame_pointer_slot));
    }
    VEC_PUSH(&trail->fresh, footprint);
}

void trail_end(struct trail *trail, size_t joined)
{
    trail->kept.count = joined;
    // A stack that ends in a return address of 0 has no outermost frame that is one by its rule alone.
    if (!joined && trail->fresh.items[trail->fresh.count - 1].return_slot)
        return;
    for (size_t i = trail->fresh.count; i-- > 0 && trail->fresh.items[i].repeatable;)
        VEC_PUSH(&trail->kept, trail->fresh.items[i]);
}

void trail_forget(struct trail *trail)
{
    trail->kept.count = 0;
}

void trail_free(struct trail *trail)
{
    VEC_FREE(&trail->kept);
    VEC_FREE(&trail->fresh);
}
