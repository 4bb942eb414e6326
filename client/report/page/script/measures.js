// What the flame graph and the table can show of a choice: each event, wall time, and slices.
import { formatPlural } from './format.js';
import { overlap } from './search.js';
import { SliceWalker } from './slices.js';
import { StackBuilder } from './stacks.js';

export const UNSAMPLED = '[not sampled]';

/** @typedef {import('./recording.js').Recording} Recording */

/** @typedef {import('./stacks.js').Stacks} Stacks */
/** @typedef {{stacks: Stacks, own: Float64Array, basis: string}} Weighed `own` is each path's own weight */

/**
 * @typedef {object} Measure
 * @property {string} label
 * @property {string} unit
 * @property {'cpu' | 'blocked' | 'wall'} time as --time has it
 * @property {boolean} sampled
 * @property {(choice: Choice) => Weighed} weigh
 */

/**
 * Adds the samples of a part to `own`.
 * @param {Recording} recording
 * @param {number[]} events
 * @param {Part} part
 * @param {Float64Array} own
 * @returns {number} how many they are
 */
function addSamples(recording, events, part, own) {
    const { data } = recording;
    const { time, path, weight } = recording.tables.samples;
    let count = 0;
    for (const run of recording.threadsOf(part).flatMap(thread => thread.samples)) {
        if (!events.includes(run.event)) continue;
        const { unit, frequency } = data.events[run.event];
        // Beside waits, a sample of cycles stands for the time between two samples.
        const fixed = events.length > 1 && unit !== 'ns' ? 1e9 / frequency : 0;
        const { first, last, lasts } = recording.samplesIn(run, part);
        for (let row = first; row < last; row++)
            own[path[row]] += lasts ? overlap(part, time[row], time[row] + weight[row]) : fixed || weight[row];
        count += last - first;
    }
    // It has neither a thread nor a time, so it belongs only to the whole.
    if (part.thread >= 0 || part.pid || part.start > data.start || part.end < data.end) return count;
    for (const { unit, unsampled } of events.map(event => data.events[event]))
        if (events.length === 1 || unit === 'ns') own[data.unsampledPath] += unsampled;
    return count;
}

/** @param {Float64Array} weights */
export const sumOf = weights => weights.reduce((sum, weight) => sum + weight, 0);

/**
 * The samples of a choice that is on one thread at a time, under their threads if there are several. Wall time is
 * made to add up to the choice: a sample stands for a whole period, of which only some may be inside it.
 * @param {Recording} recording
 * @param {Stacks} stacks
 * @param {number[]} events
 * @param {Part[]} parts
 * @param {boolean} wall
 */
function weighPath(recording, stacks, events, parts, wall) {
    const { threads, data } = recording;
    const builder = new StackBuilder();
    // Of a server that was not sampled, all that is known is where its caller waited.
    const sampled = parts.map(part =>
        part.caller !== undefined && !threads[part.thread].samples.length ? { ...part, thread: part.caller } : part
    );
    const several = sampled.some(part => part.thread !== sampled[0].thread);
    const waitEvents = events.filter(event => data.events[event].offCpu);
    let count = 0;
    for (const part of sampled) {
        const length = part.end - part.start;
        if (part.elsewhere) {
            if (wall) builder.own[builder.enterNamed(0, `[${part.elsewhere}]`)] += length;
            continue;
        }
        const [own, waits] = [0, 0].map(() => new Float64Array(stacks.count));
        count += addSamples(recording, events, part, own);
        addSamples(recording, waitEvents, part, waits);
        const [all, waited] = [sumOf(own), sumOf(waits)];
        if (wall && all > length) {
            const kept = Math.min(waited, length);
            const [ofWaits, ofRest] = [kept / waited || 0, all > waited ? (length - kept) / (all - waited) : 0];
            own.forEach((weight, path) => (own[path] = waits[path] * ofWaits + (weight - waits[path]) * ofRest));
        }
        const totals = stacks.totals(own);
        const copies = new Int32Array(stacks.count);
        copies[0] = several ? builder.enterThread(0, threads[part.thread]) : 0;
        builder.own[copies[0]] += own[0];
        for (let path = 1; path < stacks.count; path++) {
            if (!totals[path]) continue;
            copies[path] = builder.enter(copies[stacks.caller[path]], stacks.functions[stacks.leaf[path]]);
            builder.own[copies[path]] += own[path];
        }
        if (wall && all < length) builder.own[builder.enterNamed(copies[0], UNSAMPLED)] += length - all;
    }
    return { ...builder.finish(), count };
}

/**
 * @param {Recording} recording
 * @param {Stacks} stacks
 * @param {number[]} events
 * @param {Part[]} parts
 * @param {boolean} wall
 * @returns {Weighed}
 */
function weighSamples(recording, stacks, events, parts, wall) {
    const own = new Float64Array(stacks.count);
    const weighed =
        parts[0].thread < 0
            ? { stacks, own, count: addSamples(recording, events, parts[0], own) }
            : weighPath(recording, stacks, events, parts, wall);
    const traced = recording.data.events[0].timed;
    return { ...weighed, basis: traced ? 'a method trace' : formatPlural(weighed.count, 'sample') };
}

/**
 * @param {Recording} recording
 * @returns {Measure[]}
 */
function sampleMeasures(recording) {
    const { events, firstEvent } = recording.data;
    /** @type {(label: string, unit: string, ids: number[]) => Measure} */
    const measure = (label, unit, ids) => {
        const time = ids.length > 1 || events[ids[0]].wall ? 'wall' : events[ids[0]].offCpu ? 'blocked' : 'cpu';
        /** @param {Choice} choice */
        const weigh = ({ parts }) => weighSamples(recording, recording.stacks, ids, parts, time === 'wall');
        return { label, unit, time, sampled: true, weigh };
    };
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
 * @param {Recording} recording
 * @returns {Measure[]}
 */
function sliceMeasures(recording) {
    const { slices, states, calls } = recording.tables;
    if (!slices.count && !states.count && !calls.count) return [];
    return (states.count ? [true, false] : [false]).map(onCpu => ({
        label: `${slices.count ? 'Slices' : 'Threads'}, ${onCpu ? 'CPU' : 'wall'} time`,
        unit: 'ns',
        time: onCpu ? 'cpu' : 'wall',
        sampled: false,
        weigh: choice => new SliceWalker(recording, onCpu).weigh(choice),
    }));
}

/**
 * @param {Recording} recording
 * @returns {Measure[]} at least one
 */
export function findMeasures(recording) {
    const measures = [...sampleMeasures(recording), ...sliceMeasures(recording)];
    const weigh = () => ({ ...new StackBuilder().finish(), basis: '' });
    return measures.length ? measures : [{ label: 'Samples or slices', unit: '', time: 'wall', sampled: true, weigh }];
}
