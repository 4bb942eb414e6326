// What slow frames and messages have that the good ones beside them lack: a place, a wait, a kind of core, or
// a lower frequency.
#include "client/analysis/explain/sentence.h"
#include "client/analysis/explain/steps.h"
#include "client/analysis/explain/words.h"
#include "client/text/layout.h"

enum {
    FINDINGS_CONTRASTED = 5,
    FEWEST_GOOD = 5,
    GOOD_SPLIT = 50, // evenly picked
    // What is worth a word: in points of the running time, and in percent of the frequency.
    CORE_POINTS = 30,
    SLOWER_PERCENT = 80,
    OBVIOUS_PERCENT = 60, // of a finding, which its sentence has named already
};

struct good_spans {
    enum span_kind kind;
    uint32_t task;
    size_t count, split_count;
    struct split split; // not sorted
};

static void split_good(const struct explanation *explanation, struct good_spans *good, struct slow_span *span)
{
    VEC_EACH (interval, &span->intervals)
        splitter_split(explanation->splitter, &good->split, interval->task, interval->start_ns,
                       interval->end_ns);
    VEC_FREE(&span->intervals);
    good->split_count++;
}

static void find_good_frames(const struct explanation *explanation, struct good_spans *good)
{
    VEC(const struct drawn_frame *) frames = {0};
    VEC_EACH (frame, &explanation->frames->list)
        if (frame->task == good->task && !frame->slow && !frame->over_budget && frame_has_work(frame))
            VEC_PUSH(&frames, frame);
    good->count = frames.count;
    for (size_t i = 0; i < frames.count; i += frames.count / GOOD_SPLIT + 1) {
        struct drawn_frame work = *frames.items[i];
        if (frame_kind_is_from_timeline(work.kind)) {
            work.start_ns = work.ui_start_ns;
            work.end_ns = frame_work_end_ns(&work);
        }
        struct slow_span span = {0};
        spans_add_frame_intervals(&span, &work);
        split_good(explanation, good, &span);
    }
    VEC_FREE(&frames);
}

static void find_good_messages(const struct explanation *explanation, struct good_spans *good)
{
    VEC(const struct turn *) turns = {0};
    VEC_EACH (turn, &explanation->profile->timeline.turns)
        if (turn->task == good->task &&
            turn->end_ns - turn->start_ns <= explanation->counts[SPAN_MESSAGE].threshold_ns)
            VEC_PUSH(&turns, turn);
    good->count = turns.count;
    for (size_t i = 0; i < turns.count; i += turns.count / GOOD_SPLIT + 1) {
        struct slow_span span = {0};
        VEC_PUSH(&span.intervals,
                 (struct interval){turns.items[i]->start_ns, turns.items[i]->end_ns, good->task});
        split_good(explanation, good, &span);
    }
    VEC_FREE(&turns);
}

// The part of the good spans that is in the same place of the tree as this one of the finding's, or NULL.
static const struct part *counterpart(struct good_spans *good, const struct split *split,
                                      const struct part *part)
{
    const struct part *parent =
        part->parent == NOBODY ? NULL : counterpart(good, split, &split->parts.items[part->parent]);
    if (part->parent != NOBODY && !parent)
        return NULL;
    return split_find(&good->split, parent ? (uint32_t)(parent - good->split.parts.items) : NOBODY,
                      &part->cause);
}

static void say_times(struct sentence *sentence, struct finding *finding, struct good_spans *good)
{
    uint64_t good_ns = 0;
    const struct part *grown = NULL;
    double growth = 0, all_growth = 0;
    SPLIT_EACH (part, &finding->split, finding->split.first) {
        const struct part *same = counterpart(good, &finding->split, part);
        double more = (double)part->ns / (double)finding->count -
                      (same ? (double)same->ns : 0) / (double)good->split_count;
        good_ns += same ? same->ns : 0;
        all_growth += more;
        grown = more > growth ? part : grown;
        growth = MAX(growth, more);
    }
    finding->is_in_good_spans = good_ns / good->split_count >= finding->ns / finding->count / 2;
    const char *noun = words_span_noun(good->kind);
    if (!good_ns) {
        fprintf(sentence->out, "None of %s good %ss has this", format_count(good->split_count).text, noun);
        return;
    }
    fprintf(sentence->out, "A slow %s has %s of this, and a good one %s", noun,
            format_duration(finding->ns / finding->count).text,
            format_duration(good_ns / good->split_count).text);
    if (grown && percent(grown->ns, finding->ns) < OBVIOUS_PERCENT && growth > all_growth / 2 &&
        *cause_place(&grown->cause))
        say_inner_place(sentence, "; most of the difference is in ", grown);
}

// Of all the running time of one thread under one part, since cores are not chosen place by place.
static struct cpu_use running_under(const struct split *split, uint32_t parent, uint32_t role, uint64_t *ns)
{
    struct cpu_use sum = {0};
    VEC_EACH (part, &split->parts) {
        if (part->parent == parent && part->cause.kind == PART_RUNNING &&
            split->roles[part->cause.task] == role) {
            cpu_use_add(&sum, &part->cpu_use);
            *ns += part->ns;
        }
    }
    return sum;
}

static void say_cores(struct sentence *sentence, struct finding *finding, struct good_spans *good)
{
    const struct part *last = words_last_link(finding);
    const struct part *parent = last->parent == NOBODY ? NULL : &finding->split.parts.items[last->parent];
    const struct part *good_parent = parent ? counterpart(good, &finding->split, parent) : NULL;
    if (last->cause.kind != PART_RUNNING || (parent && !good_parent))
        return;
    uint64_t slow_ns = 0, good_ns = 0;
    uint32_t role = finding->split.roles[last->cause.task];
    struct cpu_use slow = running_under(&finding->split, last->parent, role, &slow_ns);
    struct cpu_use usual = running_under(
        &good->split, parent ? (uint32_t)(good_parent - good->split.parts.items) : NOBODY, role, &good_ns);
    enum core_class class = cpu_use_main_class(&slow);
    unsigned slow_share = percent(slow.cores[class].ns, slow_ns),
             good_share = percent(usual.cores[class].ns, good_ns);
    uint64_t slow_khz = core_use_average_khz(&slow.cores[class]),
             good_khz = core_use_average_khz(&usual.cores[class]);
    bool is_smaller =
        good_ns && class && class < cpu_use_main_class(&usual) && slow_share >= good_share + CORE_POINTS;
    bool is_slower = slow_khz && slow_khz * 100 <= good_khz * SLOWER_PERCENT;
    finding->had_less_cpu = is_smaller || is_slower;
    if (!finding->had_less_cpu)
        return;
    fputs(". In the slow ones ", sentence->out);
    say_thread(sentence, last->cause.task, NOBODY);
    if (is_smaller)
        fprintf(sentence->out, " ran on a %s core for %u%% of its time, and in the good ones for %u%%",
                core_class_name(class), slow_share, good_share);
    else
        fprintf(sentence->out, " ran at %s MHz, and in the good ones at %s MHz on the same kind of core",
                format_count((slow_khz + 500) / 1000).text, format_count((good_khz + 500) / 1000).text);
}

void contrasts_write(struct explanation *explanation)
{
    struct good_spans good = {.task = NOBODY};
    for (size_t i = 0; i < MIN(explanation->findings.count, FINDINGS_CONTRASTED); i++) {
        struct finding *finding = &explanation->findings.items[i];
        uint32_t task = explanation->spans.items[finding->shares.items->span].task;
        if (finding->type != FINDING_SLOW_SPANS ||
            (finding->kind != SPAN_FRAME && finding->kind != SPAN_MESSAGE))
            continue;
        if (good.task != task || good.kind != finding->kind) {
            split_free(&good.split);
            good = (struct good_spans){finding->kind, task, .split.roles = explanation->splitter->roles};
            (good.kind == SPAN_FRAME ? find_good_frames : find_good_messages)(explanation, &good);
        }
        if (good.count < FEWEST_GOOD)
            continue;
        struct sentence sentence;
        sentence_begin(&sentence, explanation);
        say_times(&sentence, finding, &good);
        say_cores(&sentence, finding, &good);
        finding->contrast = sentence_finish(&sentence);
    }
    split_free(&good.split);
}
