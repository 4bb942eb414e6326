// The timeline's frames: a bar for each, and from Android's frame timeline, its expected and actual time.
import { SpanLane, stackRows } from './lanes.js';

/** The style sheet's colours for a frame with jank, and what they mean. */
export const JANK_COLOURS = [
    ['late', 'late frame'],
    ['others-jank', 'jank from elsewhere'],
    ['stuffing', 'buffer stuffing'],
];
const BUFFER_STUFFING = 6;

/**
 * @param {Tables['frames']} frames
 * @param {number} row
 * @returns {string} its name in the style sheet
 */
export function frameColour({ late, cause }, row) {
    return late[row] ? 'late' : cause[row] === BUFFER_STUFFING ? 'stuffing' : cause[row] ? 'others-jank' : 'running';
}

/** Frames as bars. The dashed line is the budget, and none that its process made late is ever skipped. */
class FrameLane extends SpanLane {
    /**
     * @param {Tables['frames']} frames
     * @param {number[]} rows
     * @param {(row: number) => Choice} choose
     */
    constructor(frames, rows, choose) {
        super(frames, rows, choose, () => '');
        this.frames = frames;
    }

    /** @type {import('./lanes.js').Lane['draw']} */
    draw(brush, top, height) {
        const { context, theme } = brush;
        const { start, end } = this.table;
        const budgetHeight = (height - 4) * 0.6;
        let drawnUntil = -Infinity;
        for (const row of this.rows) {
            const load = (end[row] - start[row]) / this.frames.budget[row];
            const late = this.frames.late[row] > 0;
            if (end[row] < brush.start || start[row] > brush.end || (!late && start[row] < drawnUntil)) continue;
            const bar = Math.max(2, Math.min(height - 4, load * budgetHeight));
            const left = brush.x(start[row]);
            context.fillStyle = theme[frameColour(this.frames, row)];
            context.fillRect(left, top + height - 2 - bar, Math.max(late ? 2 : 1, brush.x(end[row]) - left - 1), bar);
            drawnUntil = start[row] + brush.perPixel;
        }
        context.fillStyle = theme.quiet;
        for (let x = brush.x(brush.start); x < brush.x(brush.end); x += 8)
            context.fillRect(x, Math.round(top + height - 2 - budgetHeight), 3, 0.5);
    }
}

/**
 * @param {import('./recording.js').Recording} recording
 * @param {import('./choices.js').Choices} choices
 * @param {number[]} rows of one thread
 * @returns {import('./rows.js').Row}
 */
export function frameRow({ data: { texts }, tables: { frames } }, choices, rows) {
    /** @param {number} row */
    const choose = row => choices.frame(row);
    /**
     * @param {string} label
     * @param {Spans} table
     * @param {number[]} shown
     * @param {import('./lanes.js').Colouring} colour
     * @param {(row: number) => string} [title]
     * @returns {import('./rows.js').Row[]}
     */
    const stacked = (label, table, shown, colour, title) =>
        stackRows(table, shown).map((lane, place) => ({
            label: '',
            aside: place ? '' : label,
            kind: 'span',
            leads: true,
            lane: new SpanLane(table, lane, choose, colour, title),
        }));
    const expected = { count: frames.count, start: frames.expected, end: frames.deadline };
    const planned = rows
        .filter(row => expected.end[row] > expected.start[row])
        .sort((a, b) => expected.start[a] - expected.start[b]);
    const children = [
        ...stacked('expected', expected, planned, (_, theme) => theme.sleeping),
        ...stacked(
            'actual',
            frames,
            rows.filter(row => texts[frames.judgement[row]]),
            (row, theme) => theme[frameColour(frames, row)],
            row => texts[frames.jank[row]].replace(/_/g, ' ')
        ),
    ];
    return {
        label: 'Frames',
        aside: `${rows.length}`,
        kind: 'frames',
        leads: true,
        lane: new FrameLane(frames, rows, choose),
        open: true,
        children: children.length ? children : undefined,
    };
}
