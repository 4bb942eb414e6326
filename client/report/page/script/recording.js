// The recording's tables, arranged by thread.
import { allRows, firstThat, groupBy } from './search.js';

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
        this.marks = instants.get(-1) || [];

        // The running time of all earlier rows of `states`, so that any range takes two searches.
        const { count, start, end, state } = tables.states;
        this.ranBefore = new Float64Array(count + 1);
        for (let row = 0; row < count; row++)
            this.ranBefore[row + 1] = this.ranBefore[row] + (state[row] === RUNNING ? end[row] - start[row] : 0);
    }

    /** @param {Part} part */
    threadsOf(part) {
        return part.thread < 0 ? this.selected : [this.threads[part.thread]];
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
        return this.runningTime(thread, this.data.start, this.data.end) || this.sampleCount(thread);
    }

    /** @param {Thread} thread */
    sampleCount(thread) {
        return thread.samples.reduce(
            (sum, run) => sum + (this.data.events[run.event].offCpu ? 0 : run.to - run.from),
            0
        );
    }
}
