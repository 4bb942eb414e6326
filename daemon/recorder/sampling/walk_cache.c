#include "daemon/recorder/sampling/walk_cache.h"

void walk_cache_begin(struct walk_cache *cache, const struct process *process)
{
    if (cache->process != process)
        walk_cache_forget(cache);
    cache->process = process;
    cache->fresh.count = 0;
    cache->candidates = cache->kept.count;
}

static bool leads_to(const struct unwind_cursor *cursor, const struct cached_frame *callee,
                     const struct cached_frame *caller)
{
    int64_t word = cursor->arch->word_size;
    uint64_t pc, frame_pointer = caller->frame_pointer;
    return unwind_read(cursor, caller->sp + callee->return_slot * word, &pc) &&
           (pc & cursor->code_mask) == caller->pc &&
           (!callee->frame_pointer_slot ||
            unwind_read(cursor, caller->sp + callee->frame_pointer_slot * word, &frame_pointer)) &&
           frame_pointer == caller->frame_pointer;
}

size_t walk_cache_join(struct walk_cache *cache, const struct unwind_cursor *cursor)
{
    const struct arch *arch = cursor->arch;
    const struct cached_frame *kept = cache->kept.items;
    uint64_t sp = cursor->registers[arch->sp];
    while (cache->candidates > 0 && kept[cache->candidates - 1].sp < sp)
        cache->candidates--;
    if (cache->candidates == 0 || cursor->interrupted || cursor->sp_is_bound ||
        arch->frame_pointer == NO_REGISTER)
        return 0;
    const struct cached_frame *here = &kept[cache->candidates - 1];
    if (here->sp != sp || here->pc != cursor->registers[arch->pc] ||
        here->frame_pointer != cursor->registers[arch->frame_pointer])
        return 0;

    for (size_t i = cache->candidates - 1; i > 0; i--) {
        if (!leads_to(cursor, &kept[i], &kept[i - 1])) {
            // Joining anywhere further in would fail here too.
            cache->candidates = i;
            return 0;
        }
    }
    return cache->candidates;
}

void walk_cache_add(struct walk_cache *cache, const struct unwind_cursor *cursor,
                    const struct unwind_rule *rule, struct frame frame)
{
    const struct arch *arch = cursor->arch;
    struct cached_frame cached = {
        .frame = frame, .pc = cursor->registers[arch->pc], .sp = cursor->registers[arch->sp]};
    if (arch->frame_pointer != NO_REGISTER && !cursor->interrupted && !cursor->sp_is_bound) {
        cached.frame_pointer = cursor->registers[arch->frame_pointer];
        cached.repeatable = rule->kind == RULE_OUTERMOST ||
                            (rule->kind == RULE_OFFSETS && !rule->has_dex_pc &&
                             (rule->cfa_register == arch->sp || rule->cfa_register == arch->frame_pointer) &&
                             rule_saves(rule, arch->return_address, &cached.return_slot) &&
                             (!rule_saves(rule, arch->frame_pointer, &cached.frame_pointer_slot) ||
                              cached.frame_pointer_slot));
    }
    VEC_PUSH(&cache->fresh, cached);
}

void walk_cache_end(struct walk_cache *cache, size_t joined)
{
    cache->kept.count = joined;
    // A stack that ends in a return address of 0 has no outermost frame that is one by its rule alone.
    if (!joined && cache->fresh.items[cache->fresh.count - 1].return_slot)
        return;
    for (size_t i = cache->fresh.count; i-- > 0 && cache->fresh.items[i].repeatable;)
        VEC_PUSH(&cache->kept, cache->fresh.items[i]);
}

void walk_cache_forget(struct walk_cache *cache)
{
    cache->kept.count = 0;
}

void walk_cache_free(struct walk_cache *cache)
{
    VEC_FREE(&cache->kept);
    VEC_FREE(&cache->fresh);
}
