// The page of `perfctl diff`: its result, a differential flame graph, and its tables.
import { byId, make, makeLegend } from './dom.js';
import { Flame, makeSearchLink } from './flame.js';
import { formatValue, withSign } from './format.js';
import { Stacks } from './stacks.js';
import { showVerdict } from './summary.js';
import { libraryColumn, SortableTable } from './table.js';

/** @typedef {import('./table.js').Column<Change>} ChangeColumn */

// A box that grew or shrank by this much has the strongest colour.
const FULL_COLOUR_CHANGE = 0.25;
const ROOM_AROUND_FLAME = 120;

/** @type {Record<string, [string, string]>} */
const OUTCOMES = {
    passed: ['Passed', 'good'],
    regressed: ['Regression', 'bad'],
    not_judged: ['Cannot judge', 'warning'],
    none: ['Compared', 'quiet'],
};

/** @param {number} strength from -1 for much faster to 1 for much slower */
function changeColour(strength) {
    const percent = Math.round(55 * Math.abs(strength));
    return `color-mix(in srgb, var(--${strength > 0 ? 'bad' : 'accent'}) ${percent}%, var(--band))`;
}

/** @param {number} percent */
const formatPercent = percent => withSign(percent, `${Math.abs(percent).toFixed(1)}%`);

/**
 * A path is as wide as the larger of its two weights, so that what is gone can be seen too.
 * @param {Comparison} comparison
 * @param {Stacks} stacks
 * @param {Tables['weights']} weights
 * @returns {import('./flame.js').FlameSubject}
 */
function differences({ unit }, stacks, { before, after }) {
    return {
        stacks,
        weights: [before.map((weight, path) => Math.max(weight, after[path])), before, after],
        rootName: 'all',
        whenEmpty: 'There are no samples of one event to compare.',
        colour: ([, old, now]) =>
            changeColour(Math.max(-1, Math.min(1, (now - old) / Math.min(old, now) / FULL_COLOUR_CHANGE || 0))),
        describe: ([, old, now]) =>
            `${formatValue(old, unit)} to ${formatValue(now, unit)} in a mean run, ` +
            (!old ? 'new' : !now ? 'gone' : formatPercent((100 * (now - old)) / old)),
    };
}

/** @param {Change} row */
const labelOf = ({ name, measure }) => (measure ? `${name} (${measure})` : name);

/**
 * @param {string} title
 * @param {Change[]} changes
 * @param {string} unit
 */
function showChanges(title, changes, unit) {
    if (!changes.length) return;
    /** @type {(heading: string, field: 'before' | 'after' | 'change' | 'margin') => ChangeColumn} */
    const figure = (heading, field) => ({
        heading,
        kind: 'figure',
        key: row => row[field] || 0,
        cell: ({ [field]: value, unit: own = unit }) =>
            value === null
                ? '–'
                : withSign(field === 'change' ? value : Math.min(value, 0), formatValue(Math.abs(value), own)),
    });
    /** @param {Change} row */
    const percent = row =>
        row.steadied_percent
            ? `${formatPercent(row.steadied_percent)}*`
            : row.percent === null
              ? row.after
                  ? 'new'
                  : 'gone'
              : formatPercent(row.percent);
    /** @param {Change} row */
    const result = row =>
        make(
            row.regression ? 'strong' : 'span',
            row.result === 'slower' ? 'bad' : row.result === 'faster' ? 'good' : 'quiet',
            row.regression ? 'regressed' : row.result
        );
    const areFunctions = 'library' in changes[0];
    /** @type {ChangeColumn[]} */
    const columns = [
        figure('Before', 'before'),
        figure('After', 'after'),
        figure('Change', 'change'),
        figure('±', 'margin'),
        { heading: '%', kind: 'figure', key: row => row.steadied_percent || row.percent || 0, cell: percent },
        { heading: 'Result', kind: 'figure', key: row => row.result, cell: result },
        {
            heading: 'Name',
            kind: 'name',
            key: row => row.name,
            cell: row => (areFunctions ? makeSearchLink(row.name) : make('span', 'clip', labelOf(row))),
        },
    ];
    const table = new SortableTable(title, areFunctions ? [...columns, libraryColumn()] : columns, -1);
    if (changes.some(row => row.steadied_percent))
        table.title.after(
            make('span', 'quiet hint', '* against the rest of the same runs, to cancel the machine’s speed')
        );
    table.show(changes);
}

/**
 * @param {PageData} data
 * @param {Comparison} comparison
 * @param {Tables} tables
 */
export function showComparison(data, comparison, tables) {
    const [word, tone] = OUTCOMES[comparison.outcome || 'none'];
    /** @param {boolean} allowed */
    const problems = allowed =>
        comparison.problems.filter(problem => problem.allowed === allowed).map(problem => problem.message);
    const gist = comparison.summary.replace(/^(passed|REGRESSION|CANNOT JUDGE):? ?/, '');
    const notes = [...comparison.why.map(reason => `Why: ${reason.text}`), ...problems(true), ...comparison.notes];
    showVerdict({ word, tone, gist, problems: problems(false), notes });

    byId('flame-heading').textContent = 'Differential flame graph';
    byId('flame-legend').append(
        'Colours are not tested against noise; the tables are.',
        ...makeLegend([
            [changeColour(1), 'slower'],
            [changeColour(-1), 'faster'],
        ])
    );
    const flame = new Flame();
    flame.show(differences(comparison, Stacks.ofSamples(data, tables), tables.weights));
    byId('panels').style.maxHeight = `${flame.height + ROOM_AROUND_FLAME}px`;
    showChanges('Total', comparison.total ? [comparison.total] : [], comparison.unit);
    showChanges('Frame time', comparison.frames, 'ns');
    showChanges('Start-up', comparison.startup, 'ns');
    showChanges('Frame timeline', comparison.jank, 'ns');
    showChanges('Between marks', comparison.marks, 'ns');
    showChanges('Sections', comparison.sections, 'ns');
    showChanges('Binder calls', comparison.binder, 'ns');
    showChanges('Memory', comparison.memory, 'bytes');
    showChanges('Looper messages, mean', comparison.messages, 'ns');
    showChanges('Functions', comparison.functions, comparison.unit);
}
