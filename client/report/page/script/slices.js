// Slices as if they were calls: each moment of a choice goes to its thread, the slices that were open, and the
// thread's state. In one span, a wait goes on into the thread that ended it, as it does in `perfctl explain`.
import { withoutNumbers } from './format.js';
import { RUNNING, SLEEPING, STATE_NAMES } from './recording.js';
import { firstThat } from './search.js';
import { SLICE_KIND, StackBuilder } from './stacks.js';

const LONGEST_CHAIN = 8;
const NESTED_CALLS_SEARCHED = 16;
const UNKNOWN_STATE = -1;

/** @typedef {import('./recording.js').Thread} Thread */

/**
 * @typedef {object} Nesting
 * @property {number[]} times at which the innermost open slice changes
 * @property {number[]} innermost from each of those times, or -1
 * @property {Map<number, number>} outer the slice that each is in, or -1
 */

/** @type {WeakMap<Thread, Nesting>} */
const nestings = new WeakMap();

/**
 * @param {Tables['slices']} slices
 * @param {Thread} thread
 * @returns {Nesting}
 */
function nestingOf({ start, end, depth }, thread) {
    const known = nestings.get(thread);
    if (known) return known;
    const [times, innermost, open, outer] = [[-Infinity], [-1], [-1], new Map()];
    const top = () => open[open.length - 1];
    /** @param {number} time */
    const mark = time => {
        times.push(Math.max(time, times[times.length - 1]));
        innermost.push(top());
    };
    for (const row of thread.slices) {
        while (top() >= 0 && (depth[top()] >= depth[row] || end[top()] < start[row]))
            mark(Math.min(end[Number(open.pop())], start[row]));
        outer.set(row, top());
        open.push(row);
        mark(start[row]);
    }
    while (top() >= 0) mark(end[Number(open.pop())]);
    nestings.set(thread, { times, innermost, outer });
    return { times, innermost, outer };
}

/**
 * Calls `visit` for each stretch of a time in which a thread's innermost slice, or -1, stays the same.
 * @param {Tables['slices']} slices
 * @param {Thread} thread
 * @param {{start: number, end: number}} range
 * @param {(slice: number, start: number, end: number) => void} visit
 */
function eachStretch(slices, thread, { start, end }, visit) {
    const { times, innermost } = nestingOf(slices, thread);
    for (let place = firstThat(0, times.length, at => times[at] > start) - 1; times[place] < end; place++) {
        const next = place + 1 < times.length ? times[place + 1] : Infinity;
        if (next > times[place]) visit(innermost[place], Math.max(start, times[place]), Math.min(end, next));
    }
}

/** Weighs one choice. */
export class SliceWalker {
    /**
     * @param {import('./recording.js').Recording} recording
     * @param {boolean} onCpu whether only running time counts
     */
    constructor(recording, onCpu) {
        this.recording = recording;
        this.onCpu = onCpu;
        this.builder = new StackBuilder();
        this.followsWaits = false;
        this.skipsIdle = false;
        /** @type {string[]} by text; without numbers, or no two frames' would be alike */
        this.names = [];
    }

    /**
     * @param {Choice} choice
     * @returns {import('./measures.js').Weighed}
     */
    weigh({ kind, parts }) {
        const { builder, recording, onCpu } = this;
        // Among many threads, the idle ones would be nearly all of the time.
        this.skipsIdle = parts[0].thread < 0;
        this.followsWaits = kind === 'item' && !onCpu && !this.skipsIdle;
        for (const part of parts) {
            if (part.elsewhere) {
                if (!onCpu) builder.own[builder.enterNamed(0, `[${part.elsewhere}]`)] += part.end - part.start;
            } else if (part.caller !== undefined && !onCpu) {
                this.walk(recording.threads[part.caller], part, 0, []);
            } else {
                recording.threadsOf(part).forEach(thread => this.walk(thread, part, 0, []));
            }
        }
        const basis = onCpu ? 'time on a CPU' : this.skipsIdle ? 'time in slices or awake' : 'wall time';
        return { ...builder.finish(), basis };
    }

    /**
     * @param {Thread} thread
     * @param {{start: number, end: number}} range
     * @param {number} caller the path of the wait for it, or 0
     * @param {Thread[]} waiters
     */
    walk(thread, range, caller, waiters) {
        const { builder, recording } = this;
        const { slices, states } = recording.tables;
        const { outer } = nestingOf(slices, thread);
        const paths = new Map([[-1, builder.enterThread(caller, thread)]]);
        /** @type {(slice: number) => number} */
        const pathOf = slice => {
            if (!paths.has(slice)) {
                const text = slices.name[slice];
                this.names[text] = this.names[text] || withoutNumbers(recording.data.texts[text]);
                paths.set(slice, builder.enterNamed(pathOf(Number(outer.get(slice))), this.names[text], SLICE_KIND));
            }
            return Number(paths.get(slice));
        };
        const chain = [...waiters, thread];
        eachStretch(slices, thread, range, (slice, from, to) => {
            const path = slice < 0 && slices.count ? builder.enterNamed(pathOf(-1), '[no slice]') : pathOf(slice);
            for (let time = from, place = recording.firstState(thread, from); time < to;) {
                const row = thread.states[place];
                const known = states.start[row] <= time;
                const end = row === undefined ? to : Math.min(to, known ? states.end[row] : states.start[row]);
                const state = known ? states.state[row] : UNKNOWN_STATE;
                const idle = slice < 0 && (state === SLEEPING || !known);
                if (state === RUNNING)
                    builder.own[slice < 0 && !this.onCpu ? builder.enterNamed(path, '[running]') : path] += end - time;
                else if (!this.onCpu && !(idle && this.skipsIdle))
                    this.wait(chain, path, { start: time, end }, state, known ? states.waker[row] : -1);
                place += Number(known);
                time = end;
            }
        });
    }

    /**
     * Time off the CPU, or in an unknown state, of the last thread of a chain.
     * @param {Thread[]} chain
     * @param {number} path
     * @param {{start: number, end: number}} range
     * @param {number} state
     * @param {number} waker
     */
    wait(chain, path, range, state, waker) {
        const { builder } = this;
        const { calls } = this.recording.tables;
        const { calls: made, states } = chain[chain.length - 1];
        const follows = this.followsWaits && (state === SLEEPING || state === UNKNOWN_STATE);
        // Where no states were recorded at all, a box that says so under every slice would only be noise.
        const plain = states.length ? builder.enterNamed(path, `[${STATE_NAMES[state] || 'unknown state'}]`) : path;
        for (let start = range.start, end = start; start < range.end; start = end) {
            const next = firstThat(0, made.length, place => calls.start[made[place]] > start);
            const recent = follows ? made.slice(Math.max(0, next - NESTED_CALLS_SEARCHED), next) : [];
            const call = recent.filter(row => calls.end[row] > start).pop();
            end = Math.min(range.end, next < made.length ? calls.start[made[next]] : Infinity);
            if (call === undefined) {
                this.follow(chain, plain, follows ? waker : -1, start, end);
                continue;
            }
            end = Math.min(end, calls.end[call]);
            const [taken, replied] = [calls.received[call], calls.replied[call]].map(time =>
                Math.max(start, Math.min(end, time))
            );
            const inCall = builder.enterNamed(path, `[binder: ${this.recording.data.texts[calls.name[call]]}]`);
            builder.own[inCall] += end - start - (replied - taken);
            this.follow(chain, inCall, calls.server[call], taken, replied);
        }
    }

    /**
     * Goes on in the thread that was waited for, if anything is known of it.
     * @param {Thread[]} chain
     * @param {number} path
     * @param {number} id of that thread, or -1
     * @param {number} start
     * @param {number} end
     */
    follow(chain, path, id, start, end) {
        const thread = this.recording.threads[id];
        const known = thread && (thread.states.length || thread.slices.length);
        if (known && chain.length < LONGEST_CHAIN && !chain.includes(thread))
            this.walk(thread, { start, end }, path, chain);
        else this.builder.own[path] += end - start;
    }
}
