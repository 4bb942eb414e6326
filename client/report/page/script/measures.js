// What the flame graph and the table can show of a choice: each event, wall time, and slices.
import { formatPlural, withoutNumbers } from './format.js';
import { firstThat, overlap } from './search.js';
import { SLICE_KIND, Stacks } from './stacks.js';

/** @typedef {import('./recording.js').Recording} Recording */

/**
 * @typedef {object} Measure
 * @property {string} label
 * @property {string} unit
 * @property {Stacks} stacks
 * @property {'cpu' | 'blocked' | 'wall'} time as --time has it
 * @property {(parts: Part[]) => {own: Float64Array, basis: string}} weigh each path's own weight
 */

/**
 * @param {Recording} recording
 * @param {Stacks} stacks
 * @param {number[]} events
 * @param {Part[]} parts
 */
function weighSamples(recording, stacks, events, parts) {
    const { time, path, weight } = recording.tables.samples;
    const own = new Float64Array(stacks.count);
    let count = 0;
    for (const part of parts) {
        for (const { event, from, to } of recording.threadsOf(part).flatMap(thread => thread.samples)) {
            if (!events.includes(event)) continue;
            const { offCpu, timed, unit, frequency } = recording.data.events[event];
            const lasts = offCpu || timed;
            // Beside waits, a sample of cycles stands for the time between two samples.
            const fixed = events.length > 1 && unit !== 'ns' ? 1e9 / frequency : 0;
            // A wait that began earlier may reach into the part. A thread's waits do not overlap.
            const first = firstThat(from, to, row =>
                lasts ? time[row] + weight[row] > part.start : time[row] >= part.start
            );
            const last = firstThat(first, to, row => time[row] >= part.end);
            for (let row = first; row < last; row++)
                own[path[row]] += lasts ? overlap(part, time[row], time[row] + weight[row]) : fixed || weight[row];
            count += last - first;
        }
        // It has neither a thread nor a time, so it belongs only to the whole.
        if (part.thread >= 0 || part.start > recording.data.start || part.end < recording.data.end) continue;
        for (const { unit, unsampled } of events.map(event => recording.data.events[event]))
            if (events.length === 1 || unit === 'ns') own[recording.data.unsampledPath] += unsampled;
    }
    const traced = recording.data.events[0].timed;
    return { own, basis: traced ? 'a method trace' : formatPlural(count, 'sample') };
}

/**
 * @param {Recording} recording
 * @returns {Measure[]}
 */
function sampleMeasures(recording) {
    const { events, firstEvent } = recording.data;
    const stacks = Stacks.ofSamples(recording.data, recording.tables);
    /** @type {(label: string, unit: string, ids: number[]) => Measure} */
    const measure = (label, unit, ids) => ({
        label,
        unit,
        stacks,
        time: ids.length > 1 || events[ids[0]].wall ? 'wall' : events[ids[0]].offCpu ? 'blocked' : 'cpu',
        weigh: parts => weighSamples(recording, stacks, ids, parts),
    });
    const sampled = new Set(recording.threads.flatMap(thread => thread.samples.map(run => run.event)));
    const ids = [...sampled].sort((a, b) => Number(b === firstEvent) - Number(a === firstEvent) || a - b);
    const measures = ids.map(id => {
        const { name, unit, offCpu, wall } = events[id];
        if (wall) return measure(id ? `Wall time (${name})` : 'Wall time', unit, [id]);
        return measure(offCpu ? 'Waiting time' : unit === 'ns' ? `CPU time (${name})` : name, unit, [id]);
    });

    const waits = ids.find(id => events[id].offCpu);
    const running = ids.find(
        id =>
            !events[id].offCpu &&
            !events[id].wall &&
            (events[id].unit === 'ns' || (events[id].frequency && events[id].name.includes('cycles')))
    );
    if (waits !== undefined && running !== undefined) {
        const label = events[running].unit === 'ns' ? 'Wall time' : 'Wall time (estimated)';
        measures.splice(1, 0, measure(label, 'ns', [running, waits, ...ids.filter(id => events[id].wall)]));
    }
    return measures;
}

/**
 * Slices nest as calls do. Numbers in their names are left out, or no two frames' would be alike.
 * @param {Recording} recording
 */
function sliceStacks({ data, tables: { slices } }) {
    /** @type {import('./stacks.js').Func[]} */
    const functions = [];
    const [callers, leaves, open] = [[0], [0], [0]];
    const [functionOfText, functionOfName, pathOfCall] = [new Map(), new Map(), new Map()];
    const pathOfSlice = Int32Array.from(slices.name, (text, row) => {
        if (!functionOfText.has(text)) {
            const name = withoutNumbers(data.texts[text]);
            if (!functionOfName.has(name))
                functionOfName.set(name, functions.push({ name, library: '', kind: SLICE_KIND }) - 1);
            functionOfText.set(text, functionOfName.get(name));
        }
        const caller = open[slices.depth[row]] || 0;
        const call = caller * data.texts.length + functionOfText.get(text);
        if (!pathOfCall.has(call)) {
            pathOfCall.set(call, callers.push(caller) - 1);
            leaves.push(functionOfText.get(text));
        }
        return (open[slices.depth[row] + 1] = pathOfCall.get(call));
    });
    return { stacks: new Stacks(functions, callers, leaves), pathOfSlice };
}

/**
 * @param {Recording} recording
 * @returns {Measure[]}
 */
function sliceMeasures(recording) {
    const { start, end, count } = recording.tables.slices;
    if (!count) return [];
    const { stacks, pathOfSlice } = sliceStacks(recording);
    /** @type {(parts: Part[], onCpu: boolean) => {own: Float64Array, basis: string}} */
    const weigh = (parts, onCpu) => {
        const own = new Float64Array(stacks.count);
        let seen = 0;
        for (const part of parts) {
            for (const thread of recording.threadsOf(part)) {
                for (const row of thread.slices) {
                    const [from, to] = [Math.max(start[row], part.start), Math.min(end[row], part.end)];
                    if (to <= from) continue;
                    const time = onCpu ? recording.runningTime(thread, from, to) : to - from;
                    own[pathOfSlice[row]] += time;
                    own[stacks.caller[pathOfSlice[row]]] -= time;
                    seen++;
                }
            }
        }
        own[0] = 0;
        return { own, basis: formatPlural(seen, 'slice') };
    };
    return (recording.tables.states.count ? [true, false] : [false]).map(onCpu => ({
        label: onCpu ? 'Slices, CPU time' : 'Slices, wall time',
        unit: 'ns',
        stacks,
        time: onCpu ? 'cpu' : 'wall',
        weigh: parts => weigh(parts, onCpu),
    }));
}

/**
 * @param {Recording} recording
 * @returns {Measure[]} at least one
 */
export function findMeasures(recording) {
    const measures = [...sampleMeasures(recording), ...sliceMeasures(recording)];
    const weigh = () => ({ own: new Float64Array(1), basis: '' });
    const stacks = new Stacks([], [0], [0]);
    return measures.length ? measures : [{ label: 'Samples or slices', unit: '', stacks, time: 'wall', weigh }];
}
