// Which rows the timeline has: processes, their threads and counters, and the device's CPUs.
import { formatPlural, formatValue } from './format.js';
import { frameRow } from './frames.js';
import { colourByName, SampleLane, SeriesLane, SpanLane, stackRows, StretchLane } from './lanes.js';
import { SLEEPING, STATE_NAMES } from './recording.js';
import { allRows, groupBy } from './search.js';

const HEIGHTS = { group: 24, thread: 20, span: 17, frames: 40, series: 28 };
const FEW_PROCESSES = 3;
const THREADS_AT_FIRST = 8;

/** @typedef {import('./recording.js').Thread} Thread */

/**
 * @typedef {object} Row
 * @property {string} label
 * @property {string} [aside] more of the label, in a quieter colour
 * @property {keyof HEIGHTS} kind
 * @property {import('./lanes.js').Lane} [lane]
 * @property {number} [thread]
 * @property {'calls' | 'served'} [binder] the side of a call that it shows
 * @property {Row[]} [children] shown while it is open
 * @property {boolean} [open]
 * @property {boolean} [leads] whether it is among those that head a process
 */

/** @typedef {{row: Row, top: number, height: number, indent: number}} PlacedRow */

export class Rows {
    /**
     * @param {import('./recording.js').Recording} recording
     * @param {import('./choices.js').Choices} choices
     */
    constructor(recording, choices) {
        this.recording = recording;
        this.choices = choices;
        const { data, tables } = recording;
        this.asyncs = groupBy(allRows(tables.asyncs), row => tables.asyncs.pid[row]);
        this.seriesOf = groupBy([...recording.pointsOf.keys()], series => data.series[series].pid);
        /** @type {Map<number, Row>} */
        this.ofThread = new Map();
        /** @type {Map<number, Row>} */
        this.ofProcess = new Map();
        /** @type {Row | null} */
        this.guest = null;
        this.guestOf = -1;

        const processes = this.rankProcesses();
        const marks = recording.marks.length ? [this.instantRow('Marks', recording.marks)] : [];
        const groups = processes.map((threads, place) =>
            this.processRow(threads, !place || processes.length <= FEW_PROCESSES)
        );
        groups.forEach((row, place) => this.ofProcess.set(processes[place][0].pid, row));
        this.top = [...marks, ...this.deviceRows(), ...groups];
    }

    /** The threads with something to show, by process. The app comes first, then those that draw, then the busiest. */
    rankProcesses() {
        const { recording } = this;
        const shown = recording.threads.filter(thread =>
            [
                thread.samples,
                thread.states,
                thread.slices,
                thread.messages,
                thread.calls,
                thread.served,
                thread.instants,
            ].some(list => list.length)
        );
        const activity = new Map(shown.map(thread => [thread, recording.activity(thread)]));
        const { app } = recording.data;
        const renderers = new Set(recording.tables.frames.renderer);
        /** @type {(threads: Thread[]) => number[]} */
        const rankOf = threads => [
            Number(threads.some(thread => thread.selected)),
            Number(app !== null && threads[0].pid === app.pid),
            Number(
                threads.some(thread => renderers.has(thread.id) || (thread.frames.length && thread.pid === thread.tid))
            ),
            threads.reduce((sum, thread) => sum + thread.frames.length, 0),
            Number(threads.length === 1 && threads[0].pid === threads[0].tid && threads[0].messages.length > 0),
            threads.reduce((sum, thread) => sum + Number(activity.get(thread)), 0),
        ];
        /** @type {(groups: Thread[][]) => Thread[][]} */
        const ranked = groups =>
            groups
                .map(threads => ({ threads, rank: rankOf(threads) }))
                .sort((a, b) => b.rank.map((value, place) => value - a.rank[place]).find(Boolean) || 0)
                .map(({ threads }) => threads);
        return ranked([...groupBy(ranked(shown.map(thread => [thread])).flat(), thread => thread.pid).values()]);
    }

    /**
     * @param {Spans<'name'>} table
     * @param {number[]} rows
     * @param {(row: number) => Choice} choose
     */
    namedLane(table, rows, choose) {
        /** @param {number} row */
        const name = row => this.recording.data.texts[table.name[row]];
        return new SpanLane(table, rows, choose, (row, theme) => colourByName(name(row), theme), name);
    }

    /**
     * @param {string} label
     * @param {Spans<'name'>} table
     * @param {number[]} rows
     * @param {(row: number) => Choice} choose
     * @returns {Row}
     */
    namedRow(label, table, rows, choose) {
        return { label: '', aside: label, kind: 'span', lane: this.namedLane(table, rows, choose) };
    }

    /**
     * @param {string} label
     * @param {number[]} rows
     */
    instantRow(label, rows) {
        return this.namedRow(label, this.recording.tables.instants, rows, row => this.choices.named('instants', row));
    }

    /**
     * @param {number} pid
     * @returns {Row[]}
     */
    seriesRows(pid) {
        const { data, tables, pointsOf } = this.recording;
        return (this.seriesOf.get(pid) || []).map(id => {
            const lane = new SeriesLane(data.series[id], tables.points, pointsOf.get(id) || [], this.choices);
            return {
                label: lane.facts.name,
                aside: `to ${formatValue(lane.most, lane.facts.unit)}`,
                kind: 'series',
                lane,
            };
        });
    }

    /** @returns {Row[]} */
    deviceRows() {
        const {
            tables: { runs },
            threads,
        } = this.recording;
        /** @type {Row[]} */
        const cpus = Array.from(
            groupBy(allRows(runs), row => runs.cpu[row]),
            ([cpu, rows]) => ({
                label: `CPU ${cpu}`,
                kind: 'span',
                lane: new SpanLane(
                    runs,
                    rows,
                    row => this.choices.run(row),
                    (row, theme) => colourByName(threads[runs.thread[row]].process, theme),
                    row => threads[runs.thread[row]].name
                ),
            })
        );
        const series = this.seriesRows(0);
        /** @type {Row[]} */
        const groups = [
            { label: 'Frequency and temperature', kind: 'group', children: series, open: series.length <= 3 },
            { label: 'CPUs', aside: `${cpus.length}`, kind: 'group', children: cpus },
        ];
        return groups.filter(group => group.children && group.children.length);
    }

    /**
     * @param {Thread[]} threads
     * @param {boolean} open
     * @returns {Row}
     */
    processRow(threads, open) {
        const {
            data,
            tables: { asyncs },
        } = this.recording;
        const { pid, process } = threads[0];
        const frameRows = threads
            .filter(thread => thread.frames.length)
            .map(thread => frameRow(this.recording, this.choices, thread.frames));
        const threadRows = threads.map((thread, place) => this.threadRow(thread, place < 2));
        threadRows.forEach((row, place) => this.ofThread.set(threads[place].id, row));
        const others = threadRows.length > THREADS_AT_FIRST + 1 ? threadRows.splice(THREADS_AT_FIRST) : [];
        const tracks = [
            ...groupBy(
                this.asyncs.get(pid) || [],
                row => data.texts[asyncs.track[row]] || data.texts[asyncs.name[row]]
            ),
        ].flatMap(([track, rows]) =>
            stackRows(asyncs, rows).map(lane =>
                this.namedRow(track, asyncs, lane, row => this.choices.named('asyncs', row))
            )
        );
        const series = this.seriesRows(pid);
        const hasHeap = series.some(row => row.label.startsWith('live heap'));
        /** @type {Row[]} */
        const folded = [
            { label: formatPlural(others.length, 'more thread'), kind: 'thread', children: others },
            { label: 'Async slices', kind: 'thread', children: tracks },
            { label: 'Counters', aside: `${series.length}`, kind: 'thread', children: series, open: hasHeap },
        ];
        return {
            label: pid ? process || `process of ${threads[0].name}` : 'Unknown process',
            aside: `${pid || ''}`,
            kind: 'group',
            leads: true,
            open,
            children: [...frameRows, ...threadRows, ...folded.filter(row => row.children && row.children.length)],
        };
    }

    /**
     * Its samples, if it has any; and its states, if they are known.
     * @param {Thread} thread
     */
    activityLanes(thread) {
        const {
            data,
            tables: { samples, states },
        } = this.recording;
        const running = thread.samples.filter(run => !data.events[run.event].offCpu);
        const run = running.find(({ event }) => event === data.firstEvent) || running[0];
        const lanes = [];
        if (thread.states.length) {
            lanes.push(
                new SpanLane(
                    states,
                    thread.states,
                    row => this.choices.state(row),
                    (row, theme) => (states.state[row] === SLEEPING ? '' : theme[STATE_NAMES[states.state[row]]])
                )
            );
        }
        if (run && data.events[run.event].timed) {
            const [times, lengths] = [samples.time, samples.weight].map(column => column.subarray(run.from, run.to));
            lanes.push(new StretchLane(times, lengths, this.choices.thread(thread.id)));
        } else if (run) {
            const { frequency } = data.events[run.event];
            const interval = frequency ? 1e9 / frequency : (data.end - data.start) / samples.count;
            lanes.push(
                new SampleLane(samples.time.subarray(run.from, run.to), interval, this.choices.thread(thread.id))
            );
        }
        return lanes;
    }

    /**
     * @param {Thread} thread
     * @param {boolean} open
     * @returns {Row}
     */
    threadRow(thread, open) {
        const {
            choices,
            recording: {
                tables: { messages, calls, slices },
            },
        } = this;
        const [lane, samples] = this.activityLanes(thread);
        const service = { ...calls, start: calls.received, end: calls.replied };
        /** @type {(side: 'calls' | 'served', label: string, table: Spans<'name'>, rows: number[]) => Row[]} */
        const binderRows = (binder, label, table, rows) =>
            stackRows(table, rows).map(part => ({
                ...this.namedRow(label, table, part, row => choices.call(row)),
                binder,
            }));
        const depths = [...groupBy(thread.slices, row => slices.depth[row])].sort(([a], [b]) => a - b);
        /** @type {Row[]} */
        const children = [
            ...(samples ? [{ label: '', aside: 'samples', kind: /** @type {const} */ ('span'), lane: samples }] : []),
            ...stackRows(messages, thread.messages).map(rows =>
                this.namedRow('messages', messages, rows, row => choices.message(row))
            ),
            ...binderRows(
                'served',
                'binder, serving',
                service,
                [...thread.served].sort((a, b) => service.start[a] - service.start[b])
            ),
            ...depths.map(([, rows], place) =>
                this.namedRow(place ? '' : 'slices', slices, rows, row => choices.slice(row))
            ),
            ...binderRows('calls', 'binder calls', calls, thread.calls),
            ...(thread.instants.length ? [this.instantRow('instants', thread.instants)] : []),
        ].map(row => ({ ...row, thread: thread.id }));
        const label = thread.name || 'thread';
        return {
            label,
            aside: `${thread.tid}`,
            kind: 'thread',
            lane,
            thread: thread.id,
            open,
            children: children.length ? children : undefined,
        };
    }

    /**
     * Opens the way to a choice's thread or process. A call's server is far away in another process, so it is shown
     * below its caller too, and stays there while the keyboard is on it.
     * @param {Choice} choice
     * @param {boolean} open whether to open the row itself, and all that it is in
     * @param {Row} cursor
     * @returns {Row | undefined} the row
     */
    reveal(choice, open, cursor) {
        const { thread, pid } = choice.parts[0];
        const target = this.ofThread.get(thread) || (pid ? this.ofProcess.get(pid) : undefined);
        /** @type {(row: Row) => boolean} */
        const openTo = row => (row === target || (row.children || []).some(openTo)) && (row.open = true);
        if (open) this.top.some(openTo);
        if (!open && this.guest && [this.guest, ...(this.guest.children || [])].includes(cursor)) return target;
        const server =
            choice.call === undefined ? null : this.recording.threads[this.recording.tables.calls.server[choice.call]];
        this.guest = server
            ? { ...this.threadRow(server, true), label: `↳ ${server.name}`, aside: server.process }
            : null;
        this.guestOf = thread;
        return target;
    }

    /** @returns {PlacedRow[]} */
    place() {
        /** @type {PlacedRow[]} */
        const placed = [];
        let top = 0;
        /** @type {(row: Row, indent: number) => void} */
        const add = (row, indent) => {
            placed.push({ row, top, height: HEIGHTS[row.kind], indent });
            top += HEIGHTS[row.kind];
            if (row.open && row.children) row.children.forEach(child => add(child, indent + 1));
            if (this.guest && row === this.ofThread.get(this.guestOf)) add(this.guest, indent + 1);
        };
        this.top.forEach(row => add(row, 0));
        return placed;
    }
}
