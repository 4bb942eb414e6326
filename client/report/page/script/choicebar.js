// The bar that says what is chosen, and for each of its threads the states, the cores and their frequencies.
import { address } from './address.js';
import { byId, make, makeLegend } from './dom.js';
import { formatDuration, formatValue } from './format.js';
import { RUNNING, STATE_NAMES } from './recording.js';
import { firstThat, groupBy, overlap } from './search.js';

const CLUSTERS_NAMED = 2;

/** @typedef {import('./recording.js').Recording} Recording */
/** @typedef {{class: string, ns: number, knownNs: number, kHzNs: number, cpus: Set<number>}} ClusterUse */

/**
 * @param {Recording} recording
 * @param {Map<number, ClusterUse>} uses by cluster, since a frequency means something else on each
 * @param {number} cpu
 * @param {{start: number, end: number}} run
 */
function addRun({ data, tables: { points }, pointsOf }, uses, cpu, run) {
    const { class: name, frequency } = data.cpus[cpu] || { class: '', frequency: -1 };
    const use = uses.get(frequency) || { class: name, ns: 0, knownNs: 0, kHzNs: 0, cpus: new Set() };
    uses.set(frequency, use);
    use.ns += run.end - run.start;
    use.cpus.add(cpu);
    const rows = pointsOf.get(frequency) || [];
    const after = firstThat(0, rows.length, place => points.start[rows[place]] > run.start);
    for (let place = Math.max(0, after - 1); points.start[rows[place]] < run.end; place++) {
        const until = place + 1 < rows.length ? points.start[rows[place + 1]] : Infinity;
        const ns = points.value[rows[place]] && overlap(run, points.start[rows[place]], until);
        use.knownNs += ns;
        use.kHzNs += ns * points.value[rows[place]];
    }
}

/**
 * @param {Recording} recording
 * @param {Part[]} parts of one thread
 */
function splitThread(recording, parts) {
    const { states } = recording.tables;
    const thread = recording.threads[parts[0].thread];
    const times = STATE_NAMES.map(() => 0);
    /** @type {Map<number, ClusterUse>} */
    const uses = new Map();
    for (const part of parts) {
        for (let place = recording.firstState(thread, part.start); place < thread.states.length; place++) {
            const row = thread.states[place];
            if (states.start[row] >= part.end) break;
            const [start, end] = [Math.max(part.start, states.start[row]), Math.min(part.end, states.end[row])];
            times[states.state[row]] += end - start;
            if (states.state[row] === RUNNING) addRun(recording, uses, states.cpu[row], { start, end });
        }
    }
    const length = parts.reduce((sum, part) => sum + part.end - part.start, 0);
    const shares = [...times, times.reduce((rest, time) => rest - time, length)]
        .map((time, state) => ({ name: STATE_NAMES[state] || 'unknown', time }))
        .filter(({ time }) => time > 0);
    const cores = [...uses.values()]
        .sort((a, b) => b.ns - a.ns)
        .map(({ class: name, ns, knownNs, kHzNs, cpus }) => {
            const speed = knownNs ? ` at ${formatValue(kHzNs / knownNs, 'kHz')}` : '';
            const numbers = [...cpus].sort((a, b) => a - b).join(',');
            return `${formatDuration(ns)} on ${name && `${name} `}CPU ${numbers}${speed}`;
        });
    return { name: parts[0].elsewhere || thread.name || thread.label, length, shares, cores };
}

/**
 * @param {Recording} recording
 * @param {Part[]} parts of one thread
 * @param {number} whole the choice's length
 */
function makeThreadLine(recording, parts, whole) {
    const { name, length, shares, cores } = splitThread(recording, parts);
    const known = !parts[0].elsewhere && shares.some(share => share.name !== 'unknown');
    const bars = (known ? shares : [{ name: 'unknown', time: length }]).map(share => {
        const bar = make('span', '');
        Object.assign(bar.style, { width: `${(100 * share.time) / whole}%`, background: `var(--${share.name})` });
        return bar;
    });
    const legend = makeLegend(
        shares.map(share => [`var(--${share.name})`, `${share.name} ${formatDuration(share.time)}`])
    );
    const where = make('span', 'cores', cores.slice(0, CLUSTERS_NAMED).join(', '));
    if (cores.length > CLUSTERS_NAMED) where.append(', …');
    where.title = cores.join('\n');
    return make(
        'div',
        'thread-line',
        make('span', 'clip', name),
        make('strong', '', formatDuration(length)),
        make('div', 'split', ...bars),
        make('div', 'legend', ...(known ? [...legend, where] : []))
    );
}

/**
 * @param {Recording} recording
 * @param {Choice} choice
 */
function showChoice(recording, choice) {
    const details = choice.details.join(' · ');
    byId('choice-text').replaceChildren(make('strong', '', choice.title), make('span', 'quiet', details));
    byId('choice-text').title = `${choice.title}\n${details}`;
    // Not `disabled`, which would drop the keyboard's place.
    for (const id of ['clear-choice', 'zoom-choice']) byId(id).setAttribute('aria-disabled', `${!choice.key}`);
    const onThreads = choice.parts.filter(part => part.thread >= 0 && part.end > part.start);
    const lines = [...groupBy(onThreads, part => part.elsewhere || part.thread).values()];
    byId('choice-states').replaceChildren(
        ...lines.map(parts => makeThreadLine(recording, parts, choice.end - choice.start))
    );
}

/**
 * @param {Recording} recording
 * @param {import('./choices.js').Choices} choices
 */
export function setUpChoiceBar(recording, choices) {
    const menu = /** @type {HTMLSelectElement} */ (byId('process'));
    const processes = [...recording.ofProcess]
        .map(([pid, threads]) => ({
            pid,
            name: threads[0].process || threads[0].name,
            activity: threads.reduce((sum, thread) => sum + recording.activity(thread), 0),
        }))
        .filter(({ pid }) => pid)
        .sort((a, b) => b.activity - a.activity);
    menu.append(
        new Option('All processes', '0'),
        ...processes.map(({ pid, name }) => new Option(`${name} ${pid}`, `${pid}`))
    );
    menu.hidden = recording.ofProcess.size < 2;
    menu.addEventListener('change', () => {
        const { kind, start, end } = choices.current;
        address.go({ process: menu.value, choice: kind === 'range' ? choices.range(-1, start, end).key : '' });
    });
    byId('clear-choice').addEventListener('click', () => address.go({ choice: '', view: '' }));
    address.watch(['process', 'choice'], () => {
        menu.value = `${choices.pid}`;
        showChoice(recording, choices.current);
    });
}
