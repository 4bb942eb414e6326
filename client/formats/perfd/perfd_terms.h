// The profile's words for recording.proto's, including those that a later release may add.
#pragma once

#include "client/model/profile.h"
#include "proto/recording.pb-c.h"

static inline enum code_kind code_kind_of(Perfd__LibraryKind kind)
{
    static const enum code_kind kinds[] = {[PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF] = CODE_FILE,
                                           [PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL] = CODE_KERNEL,
                                           [PERFD__LIBRARY_KIND__LIBRARY_KIND_JIT] = CODE_GENERATED,
                                           [PERFD__LIBRARY_KIND__LIBRARY_KIND_UNMAPPED] = CODE_UNMAPPED,
                                           [PERFD__LIBRARY_KIND__LIBRARY_KIND_DEX] = CODE_DEX,
                                           [PERFD__LIBRARY_KIND__LIBRARY_KIND_ART_JIT] = CODE_GENERATED};
    return (unsigned)kind < COUNT_OF(kinds) ? kinds[kind] : CODE_GENERATED;
}

static inline enum stack_ending stack_ending_of(uint32_t end)
{
    static const enum stack_ending endings[] = {
        [PERFD__STACK_END__STACK_END_WHOLE] = ENDING_WHOLE,
        [PERFD__STACK_END__STACK_END_INFERRED] = ENDING_INFERRED,
        [PERFD__STACK_END__STACK_END_NOT_RECORDED] = ENDING_NOT_RECORDED,
        [PERFD__STACK_END__STACK_END_JOINED] = ENDING_JOINED,
        [PERFD__STACK_END__STACK_END_BORROWED] = ENDING_BORROWED,
        [PERFD__STACK_END__STACK_END_COPY_TOO_SMALL] = ENDING_COPY_TOO_SMALL,
        [PERFD__STACK_END__STACK_END_NO_RULE] = ENDING_NO_RULE,
        [PERFD__STACK_END__STACK_END_TOO_DEEP] = ENDING_TOO_DEEP,
        [PERFD__STACK_END__STACK_END_UNREADABLE] = ENDING_UNREADABLE,
        [PERFD__STACK_END__STACK_END_BAD_FRAME] = ENDING_BAD_FRAME,
        [PERFD__STACK_END__STACK_END_OTHER_STACK] = ENDING_OTHER_STACK,
        [PERFD__STACK_END__STACK_END_SIMPLEPERF] = ENDING_SIMPLEPERF,
        [PERFD__STACK_END__STACK_END_PERFETTO] = ENDING_PERFETTO,
    };
    return end < COUNT_OF(endings) ? endings[end] : ENDING_OTHER_CUT;
}

static inline enum loss_kind loss_kind_of(Perfd__LossCause cause)
{
    static const enum loss_kind kinds[] = {
        [PERFD__LOSS_CAUSE__LOSS_CAUSE_RING_FULL] = LOST_RING_FULL,
        [PERFD__LOSS_CAUSE__LOSS_CAUSE_QUEUE_FULL] = LOST_QUEUE_FULL,
        [PERFD__LOSS_CAUSE__LOSS_CAUSE_SLOW_WRITER] = LOST_SLOW_WRITER,
        [PERFD__LOSS_CAUSE__LOSS_CAUSE_TASK_RECORDS] = LOST_TASK_RECORDS,
        [PERFD__LOSS_CAUSE__LOSS_CAUSE_THROTTLED] = LOST_THROTTLED,
        [PERFD__LOSS_CAUSE__LOSS_CAUSE_CPU_ONLINE] = LOST_CPU_ONLINE,
        [PERFD__LOSS_CAUSE__LOSS_CAUSE_UNREAD_PROCESS] = LOST_UNREAD_PROCESS,
    };
    return (unsigned)cause < COUNT_OF(kinds) ? kinds[cause] : LOST_OTHER;
}
