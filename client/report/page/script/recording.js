// The recording's tables, arranged by thread.
import { allRows, firstThat, groupBy } from './search.js';
import { Stacks } from './stacks.js';

export const STATE_NAMES = ['running', 'runnable', 'sleeping', 'uninterruptible'];
export const RUNNING = 0;
export const SLEEPING = 2;

/** @typedef {{event: number, from: number, to: number}} SampleRun rows of one thread and event, by time */

/**
 * Each list is rows of the table of that name, in order of start.
 * @typedef {ThreadFacts & {id: number, label: string, samples: SampleRun[], states: number[], slices: number[],
 *     messages: number[], calls: number[], served: number[], frames: number[], instants: number[]}} Thread
 */

/** @param {Tables['samples']} samples */
function findSampleRuns({ count, thread, event }) {
    const runs = [];
    for (let from = 0, to; from < count; from = to) {
        to = firstThat(from, count, row => thread[row] !== thread[from] || event[row] !== event[from]);
        runs.push({ event: event[from], from, to });
    }
    return groupBy(runs, run => thread[run.from]);
}

export class Recording {
    /**
     * @param {PageData} data
     * @param {Tables} tables
     */
    constructor(data, tables) {
        this.data = data;
        this.tables = tables;
        this.stacks = Stacks.ofSamples(data, tables);
        /** @param {Table<'thread'>} table */
        const byThread = table => groupBy(allRows(table), row => table.thread[row]);
        const samples = findSampleRuns(tables.samples);
        const [states, slices, messages, calls, frames, instants] = [
            tables.states,
            tables.slices,
            tables.messages,
            tables.calls,
            tables.frames,
            tables.instants,
        ].map(byThread);
        const served = groupBy(allRows(tables.calls), row => tables.calls.server[row]);
        /** @type {Thread[]} */
        this.threads = data.threads.map((facts, id) => ({
            ...facts,
            id,
            label: `${facts.name || 'thread'} ${facts.tid}`,
            samples: samples.get(id) || [],
            states: states.get(id) || [],
            slices: slices.get(id) || [],
            messages: messages.get(id) || [],
            calls: calls.get(id) || [],
            served: served.get(id) || [],
            frames: frames.get(id) || [],
            instants: instants.get(id) || [],
        }));
        this.selected = this.threads.filter(thread => thread.selected);
        this.ofProcess = groupBy(this.selected, thread => thread.pid);
        this.pointsOf = groupBy(allRows(tables.points), row => tables.points.series[row]);
        this.marks = instants.get(-1) || [];

        // The running time of all earlier rows of `states`, so that any range takes two searches.
        const { count, start, end, state } = tables.states;
        this.ranBefore = new Float64Array(count + 1);
        for (let row = 0; row < count; row++)
            this.ranBefore[row + 1] = this.ranBefore[row] + (state[row] === RUNNING ? end[row] - start[row] : 0);
    }

    /** @param {Part} part */
    threadsOf(part) {
        if (part.thread >= 0) return [this.threads[part.thread]];
        return (part.pid && this.ofProcess.get(part.pid)) || this.selected;
    }

    /**
     * The place among a thread's states of the first that ends after a moment.
     * @param {Thread} thread
     * @param {number} time
     */
    firstState({ states: rows }, time) {
        return firstThat(0, rows.length, place => this.tables.states.end[rows[place]] > time);
    }

    /**
     * The rows of a run that are in a stretch of time. A wait that began earlier may reach into it.
     * @param {SampleRun} run
     * @param {{start: number, end: number}} range
     */
    samplesIn({ event, from, to }, { start, end }) {
        const { time, weight } = this.tables.samples;
        const lasts = this.data.events[event].offCpu || this.data.events[event].timed;
        const first = firstThat(from, to, row => (lasts ? time[row] + weight[row] > start : time[row] >= start));
        return { first, last: firstThat(first, to, row => time[row] >= end), lasts };
    }

    /**
     * The time that a thread was on a CPU from one moment to another.
     * @param {Thread} thread
     * @param {number} from
     * @param {number} to
     */
    runningTime({ states: rows }, from, to) {
        const { start, end, state } = this.tables.states;
        /** @param {number} time */
        const ranUntil = time => {
            const row = rows[firstThat(0, rows.length - 1, place => end[rows[place]] > time)];
            const within = Math.max(0, Math.min(time, end[row]) - start[row]);
            return this.ranBefore[row] + (state[row] === RUNNING ? within : 0);
        };
        return rows.length ? ranUntil(to) - ranUntil(from) : 0;
    }

    /**
     * How much a thread did, to rank it by: its time on a CPU if that is known, or else its samples.
     * @param {Thread} thread
     */
    activity(thread) {
        return this.runningTime(thread, this.data.start, this.data.end) || this.sampleCount(thread, this.data);
    }

    /**
     * But for those of waits.
     * @param {Thread} thread
     * @param {{start: number, end: number}} range
     */
    sampleCount(thread, range) {
        return thread.samples
            .filter(run => !this.data.events[run.event].offCpu)
            .map(run => this.samplesIn(run, range))
            .reduce((sum, { first, last }) => sum + last - first, 0);
    }
}
