// Where the chosen time went: the flame graph and the function table, in one of the recording's measures.
import { address, searchText } from './address.js';
import { byId, hashText, inputById, makeLegend } from './dom.js';
import { Flame, makeSearchLink } from './flame.js';
import { formatPlural, formatShare, formatValue } from './format.js';
import { findMeasures, sumOf, UNSAMPLED } from './measures.js';
import { STATE_NAMES } from './recording.js';
import { CODE_KINDS, matchesSearch, OWN_KIND, SLICE_KIND, THREAD_KIND } from './stacks.js';
import { libraryColumn, SortableTable } from './table.js';

/** By CODE_KINDS; what is not code has none. */
const KIND_HUES = [32, 212, 130, 275];

/** @typedef {import('./stacks.js').Func & {self: number, total: number}} FunctionRow */

/** @param {import('./stacks.js').Func} func */
function colourOf({ name, kind }) {
    const state = STATE_NAMES.find(stateName => name === `[${stateName}]`);
    if (state) return `color-mix(in srgb, var(--${state}) 60%, var(--card))`;
    if (kind === THREAD_KIND) return 'var(--thread)';
    if (kind === SLICE_KIND) return `hsl(${hashText(name) % 360} var(--saturation) var(--lightness))`;
    const hue = KIND_HUES[kind] + (name ? (hashText(name) % 17) - 8 : 0);
    return isNaN(hue) ? 'var(--line)' : `hsl(${hue} var(--${kind === OWN_KIND ? 'own' : 'other'}-code))`;
}

export class Costs {
    /**
     * @param {import('./recording.js').Recording} recording
     * @param {import('./choices.js').Choices} choices
     */
    constructor(recording, choices) {
        this.recording = recording;
        this.choice = choices.current;
        this.measures = findMeasures(recording);
        this.menu = /** @type {HTMLSelectElement} */ (byId('measure'));
        this.menu.append(...this.measures.map(measure => new Option(measure.label, measure.label)));
        this.perFrame = inputById('per-frame');
        byId('per-frame-label').hidden = !recording.data.frameCount && !recording.tables.frames.count;
        /** @type {ReturnType<Costs['weigh']>} */
        this.costs;
        this.table = new SortableTable('Functions', this.columns(), 0);

        this.menu.addEventListener('change', () => address.go({ measure: this.menu.value }));
        this.perFrame.addEventListener('change', () => address.go({ perFrame: `${Number(this.perFrame.checked)}` }));
        const flame = new Flame();
        address.watch(['process', 'choice', 'measure', 'perFrame'], () => {
            this.choice = choices.current;
            this.costs = this.weigh();
            flame.show(this.flameSubject());
        });
        address.watch(['process', 'choice', 'measure', 'perFrame', 'search'], () => this.drawRest());
    }

    /** The measure that the user asked for, or else the one that says most about the choice, with its weights. */
    chooseMeasure() {
        const { measures, choice } = this;
        const asked =
            measures.find(({ label }) => label === address.get('measure')) ||
            measures.find(({ time }) => time === this.recording.data.firstTime && !choice.key.startsWith('finding'));
        // One slow thing may have been slow by waiting, which CPU time would not show.
        const walls = choice.kind === 'item' ? measures.filter(({ time }) => time === 'wall') : [];
        const candidates = asked ? [asked] : walls.some(wall => wall.sampled) ? walls : [measures[0], ...walls];
        for (const measure of candidates.slice(0, -1)) {
            const weighed = measure.weigh(choice);
            const { stacks, own } = weighed;
            const known = own.filter((_, path) => !path || stacks.functions[stacks.leaf[path]].name !== UNSAMPLED);
            const enough = measure.unit === 'ns' ? (choice.end - choice.start) / 2 : 0;
            if (measure.sampled && sumOf(known) > enough) return { measure, ...weighed };
        }
        const measure = candidates[candidates.length - 1];
        return { measure, ...measure.weigh(choice) };
    }

    /**
     * Those that start in the choice, of the foremost group in its processes. A count from --frames is spread evenly
     * over the time.
     */
    countFrames() {
        const {
            data,
            tables: { frames },
            threads,
        } = this.recording;
        const { start, end, parts } = this.choice;
        if (data.frameCount) return (data.frameCount * (end - start)) / (data.end - data.start);
        const pids = new Set(parts.flatMap(part => this.recording.threadsOf(part)).map(thread => thread.pid));
        const groups = frames.group.filter(
            (_, row) =>
                frames.start[row] >= start && frames.start[row] < end && pids.has(threads[frames.thread[row]].pid)
        );
        const foremost = groups.reduce((least, group) => Math.min(least, group), Infinity);
        return groups.filter(group => group === foremost).length;
    }

    weigh() {
        const { measure, stacks, own, basis } = this.chooseMeasure();
        this.menu.selectedIndex = this.measures.indexOf(measure);
        this.perFrame.checked = Number(address.get('perFrame') || this.recording.data.frameCount) > 0;
        const frames = this.choice.kind === 'item' ? 0 : this.countFrames();
        this.perFrame.disabled = !frames;
        const divisor = this.perFrame.checked && frames;
        return {
            measure,
            stacks,
            own,
            basis: divisor ? `${basis}, per frame of ${formatPlural(divisor, 'frame')}` : basis,
            divisor,
            whole: sumOf(own),
            ...stacks.byFunction(own),
        };
    }

    /** @param {number} weight */
    format(weight) {
        return formatValue(weight / (this.costs.divisor || 1), this.costs.measure.unit);
    }

    /** @returns {import('./flame.js').FlameSubject} */
    flameSubject() {
        const { measure, stacks, own, basis, divisor } = this.costs;
        const { waitsNeed } = this.recording.data;
        const wall = this.measures.find(({ time }) => time === 'wall');
        const remedy =
            wall && (wall.sampled || !waitsNeed)
                ? `; choose “${wall.label}”`
                : waitsNeed && `; its stacks need ${waitsNeed}`;
        return {
            stacks,
            weights: [own],
            rootName: `all (${basis})`,
            whenEmpty:
                `Nothing was recorded here for “${measure.label}”.` +
                (measure.time === 'cpu' ? ` A thread that is waiting has no samples${remedy}.` : ''),
            colour: (_, func) => colourOf(func),
            describe: ([sum], [whole]) => `${this.format(sum)}${divisor ? ' a frame' : ''}, ${formatShare(sum, whole)}`,
        };
    }

    /** @returns {import('./table.js').Column<FunctionRow>[]} */
    columns() {
        /** @type {(heading: string, field: 'self' | 'total') => import('./table.js').Column<FunctionRow>[]} */
        const pair = (heading, field) => [
            { heading, kind: 'figure', key: row => row[field], cell: row => this.format(row[field]) },
            {
                heading: `${heading} %`,
                kind: 'figure',
                key: row => row[field],
                cell: row => formatShare(row[field], this.costs.whole),
            },
        ];
        return [
            ...pair('Self', 'self'),
            ...pair('Total', 'total'),
            { heading: 'Name', kind: 'name', key: row => row.name, cell: row => makeSearchLink(row.name) },
            libraryColumn(),
        ];
    }

    /** The table and the legend. */
    drawRest() {
        const { measure, stacks, self, total, divisor } = this.costs;
        const text = searchText();
        const rows = stacks.functions.flatMap((func, id) =>
            total[id] > 0 && (func.kind !== THREAD_KIND || self[id] > 0)
                ? { ...func, self: self[id], total: total[id] }
                : []
        );
        const kinds = new Set(rows.map(row => row.kind));
        byId('flame-legend').replaceChildren(
            ...makeLegend(
                KIND_HUES.flatMap((_, kind) =>
                    kinds.has(kind) ? [[colourOf({ name: '', library: '', kind }), CODE_KINDS[kind]]] : []
                )
            )
        );
        this.table.title.textContent =
            `${measure.sampled ? 'Functions, ' : ''}${measure.label}` +
            `${divisor ? ', per frame' : ''}${text && `, matching “${address.get('search')}”`}`;
        this.table.show(rows.filter(row => matchesSearch(row, text)));
    }
}
