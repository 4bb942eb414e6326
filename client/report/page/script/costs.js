// Where the chosen time went: the flame graph and the function table, in one of the recording's measures.
import { byId, hashText, inputById, make, makeLegend } from './dom.js';
import { Flame, makeSearchLink } from './flame.js';
import { formatPlural, formatShare, formatValue } from './format.js';
import { findMeasures } from './measures.js';
import { CODE_KINDS, SLICE_KIND } from './stacks.js';
import { libraryColumn, SortableTable } from './table.js';

/** By CODE_KINDS; what is not code has none. */
const KIND_HUES = [32, 212, 130, 275];

/** @typedef {import('./stacks.js').Func & {self: number, total: number}} FunctionRow */

/** @param {import('./stacks.js').Func} func */
function colourOf({ name, kind }) {
    const hue = kind === SLICE_KIND ? hashText(name) % 360 : KIND_HUES[kind] + (name ? (hashText(name) % 17) - 8 : 0);
    return isNaN(hue) ? 'var(--sleeping)' : `hsl(${hue} var(--saturation) var(--lightness))`;
}

export class Costs {
    /**
     * @param {import('./recording.js').Recording} recording
     * @param {Choice} choice
     */
    constructor(recording, choice) {
        this.recording = recording;
        this.choice = choice;
        this.measures = findMeasures(recording);
        this.menu = /** @type {HTMLSelectElement} */ (byId('measure'));
        this.menu.append(...this.measures.map(measure => make('option', '', measure.label)));
        const asked = this.measures.findIndex(measure => measure.time === recording.data.firstTime);
        this.menu.selectedIndex = Math.max(0, asked);
        this.measureIsUsers = asked >= 0;
        this.perFrame = inputById('per-frame');
        this.perFrame.checked = recording.data.frameCount > 0;
        byId('per-frame-label').hidden = !recording.data.frameCount && !recording.tables.frames.count;
        this.costs = this.weigh();
        this.flame = new Flame(this.flameSubject());
        this.table = new SortableTable('Functions', this.columns(), 0);
        this.drawRest();

        this.menu.addEventListener('change', () => {
            this.measureIsUsers = true;
            this.show(this.choice);
        });
        this.perFrame.addEventListener('change', () => this.show(this.choice));
        byId('search').addEventListener('input', () => this.drawRest());
    }

    /** @param {Choice} choice */
    show(choice) {
        this.choice = choice;
        // One slow thing may have been slow by waiting, which CPU time would not show.
        if (!this.measureIsUsers) {
            const wall = this.measures.findIndex(
                ({ time, stacks }) => time === 'wall' && stacks === this.measures[0].stacks
            );
            this.menu.selectedIndex = choice.kind === 'item' ? Math.max(0, wall) : 0;
        }
        this.costs = this.weigh();
        this.flame.show(this.flameSubject());
        this.drawRest();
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
        const measure = this.measures[this.menu.selectedIndex];
        const { own, basis } = measure.weigh(this.choice.parts);
        const frames = this.choice.kind === 'item' ? 0 : this.countFrames();
        this.perFrame.disabled = !frames;
        const divisor = this.perFrame.checked && frames;
        return {
            measure,
            own,
            basis: divisor ? `${basis}, per frame of ${formatPlural(divisor, 'frame')}` : basis,
            divisor,
            whole: own.reduce((sum, weight) => sum + weight, 0),
            ...measure.stacks.byFunction(own),
        };
    }

    /** @param {number} weight */
    format(weight) {
        return formatValue(weight / (this.costs.divisor || 1), this.costs.measure.unit);
    }

    /** @returns {import('./flame.js').FlameSubject} */
    flameSubject() {
        const { measure, own, basis, divisor } = this.costs;
        const { waitsNeed } = this.recording.data;
        return {
            stacks: measure.stacks,
            weights: [own],
            rootName: `all (${basis})`,
            whenEmpty:
                `Nothing was recorded here for “${measure.label}”.` +
                (measure.time !== 'cpu'
                    ? ''
                    : ` A thread that is waiting has no samples${waitsNeed && `; its stacks need ${waitsNeed}`}.`),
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
        const { measure, self, total, divisor } = this.costs;
        const text = inputById('search').value.trim().toLowerCase();
        const rows = measure.stacks.functions.flatMap((func, id) =>
            total[id] > 0 ? { ...func, self: self[id], total: total[id] } : []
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
            `${kinds.has(SLICE_KIND) ? '' : 'Functions, '}${measure.label}` +
            `${divisor ? ', per frame' : ''}${text && `, matching “${text}”`}`;
        this.table.show(rows.filter(row => row.name.toLowerCase().includes(text)));
    }
}
