// Draws the part of the timeline that is in view.
import { formatMoment } from './format.js';
import { drawText } from './lanes.js';
import { STATE_NAMES } from './recording.js';
import { firstThat, groupBy } from './search.js';

export const AXIS_HEIGHT = 22;
export const LABEL_WIDTH = 240;
const INDENT = 12;
const TICK_SPACING = 110;
// A call that is narrower than this gets arrows only when it is chosen.
const NARROWEST_WITH_ARROWS = 6;
const THEME_NAMES = [
    'card',
    'band',
    'line',
    'text',
    'quiet',
    'accent',
    'chosen',
    'late',
    'others-jank',
    'stuffing',
    'samples',
    'gap',
    'saturation',
    'lightness',
    ...STATE_NAMES,
];

/** @typedef {import('./lanes.js').Brush} Brush */
/** @typedef {import('./rows.js').PlacedRow} PlacedRow */

/**
 * @typedef {object} Scene
 * @property {{start: number, end: number}} view
 * @property {PlacedRow[]} rows
 * @property {number} scroll
 * @property {number} width
 * @property {number} height
 * @property {Choice} choice
 * @property {import('./rows.js').Row | null} cursor the row that the keyboard is on
 * @property {Tables} tables
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @returns {Brush}
 */
function makeBrush(canvas, { view, width, height }) {
    const [pixelWidth, pixelHeight] = [width, height].map(size => Math.round(size * devicePixelRatio));
    if (canvas.width !== pixelWidth || canvas.height !== pixelHeight)
        Object.assign(canvas, { width: pixelWidth, height: pixelHeight });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.font = '11px system-ui, sans-serif';
    context.textBaseline = 'middle';
    const style = getComputedStyle(canvas);
    const perPixel = (view.end - view.start) / Math.max(1, width - LABEL_WIDTH);
    const sample = 'Choreographer#doFrame 12';
    return {
        ...view,
        context,
        perPixel,
        x: time => LABEL_WIDTH + Math.max(-1, Math.min(width, (time - view.start) / perPixel)),
        theme: Object.fromEntries(THEME_NAMES.map(name => [name, style.getPropertyValue(`--${name}`).trim()])),
        letterWidth: context.measureText(sample).width / sample.length,
    };
}

/** @type {(brush: Brush, colour: string, x: number, y: number, width: number, height: number) => void} */
function fill({ context }, colour, x, y, width, height) {
    context.fillStyle = colour;
    context.fillRect(x, y, width, height);
}

/** @param {Brush} brush */
function findTicks({ start, end, perPixel }) {
    const least = Math.max(1, TICK_SPACING * perPixel);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find(factor => factor * power >= least) || 10);
    const first = Math.ceil(start / step);
    return {
        step,
        times: Array.from({ length: Math.floor(end / step) - first + 1 }, (_, place) => (first + place) * step),
    };
}

/** @type {(brush: Brush, x0: number, y0: number, x1: number, y1: number) => void} */
function drawArrow({ context }, x0, y0, x1, y1) {
    const angle = Math.atan2(y1 - y0, x1 - x0);
    context.beginPath();
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    for (const side of [-0.45, 0.45]) {
        context.moveTo(x1, y1);
        context.lineTo(x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
    }
    context.stroke();
}

/**
 * From each call to its server and back, where both threads are in view.
 * @param {Brush} brush
 * @param {Scene} scene
 * @param {PlacedRow[]} visible
 */
function drawCalls(brush, { tables: { calls }, choice }, visible) {
    const rowsOf = groupBy(visible, placed => placed.row.thread);
    /** @type {(thread: number, side: string) => number} */
    const middleOf = (thread, side) => {
        const rows = rowsOf.get(thread) || [];
        const placed = rows.find(({ row }) => row.binder === side) || rows.find(({ row }) => row.kind === 'thread');
        return placed ? placed.top + placed.height / 2 : NaN;
    };
    /** @param {number} time */
    const x = time => LABEL_WIDTH + (time - brush.start) / brush.perPixel;
    for (let row = 0; row < calls.count && calls.start[row] < brush.end; row++) {
        const chosen = row === choice.call;
        const end = Math.max(calls.end[row], calls.received[row]);
        if (
            calls.server[row] < 0 ||
            end < brush.start ||
            (!chosen && end - calls.start[row] < NARROWEST_WITH_ARROWS * brush.perPixel)
        )
            continue;
        const [caller, server] = [middleOf(calls.thread[row], 'calls'), middleOf(calls.server[row], 'served')];
        if (isNaN(caller + server)) continue;
        Object.assign(brush.context, {
            strokeStyle: chosen ? brush.theme.accent : brush.theme.quiet,
            lineWidth: chosen ? 2 : 0.7,
        });
        drawArrow(brush, x(calls.start[row]), caller, x(calls.received[row]), server);
        if (calls.replied[row] > calls.received[row])
            drawArrow(brush, x(calls.replied[row]), server, x(calls.end[row]), caller);
    }
}

/** @type {(brush: Brush, scene: Scene) => void} */
function drawShading(brush, { tables: { gaps }, choice, height }) {
    /** @type {(colour: string, start: number, end: number) => void} */
    const shade = (colour, start, end) =>
        fill(brush, colour, brush.x(start), 0, Math.max(1, brush.x(end) - brush.x(start)), height);
    gaps.start.forEach((start, row) => shade(brush.theme.gap, start, gaps.end[row]));
    if (choice.kind === 'range' || choice.kind === 'item') {
        shade(brush.theme.chosen, choice.start, choice.end);
        shade(brush.theme.accent, choice.start, choice.start);
        shade(brush.theme.accent, choice.end, choice.end);
    }
}

/**
 * @param {Brush} brush
 * @param {Scene} scene
 * @param {PlacedRow} placed
 */
function drawLabel(brush, { choice, cursor, width }, { row, top, height, indent }) {
    const { context, theme } = brush;
    const chosen = choice.parts.some(part => part.thread === row.thread);
    fill(brush, row.kind === 'group' ? theme.band : theme.card, 0, top, LABEL_WIDTH, height);
    if (chosen) fill(brush, theme.chosen, 0, top, LABEL_WIDTH, height);
    if (row.kind !== 'span') fill(brush, theme.line, 0, top, width, 0.5);
    if (row === cursor) {
        Object.assign(context, { strokeStyle: theme.accent, lineWidth: 1.5 });
        context.strokeRect(1, top + 1, LABEL_WIDTH - 3, height - 2);
    }

    const middle = top + height / 2;
    let x = labelStart(indent);
    context.fillStyle = theme.quiet;
    if (row.children) context.fillText(row.open ? '▾' : '▸', x - INDENT, middle);
    const room = (row.kind === 'group' ? width : LABEL_WIDTH) - x - 6;
    const aside = Math.min(context.measureText(` ${row.aside || ''}`).width + 4, row.label ? room / 2 : room);
    context.fillStyle = theme.text;
    drawText(brush, row.label, x, middle, room - aside);
    x += row.label ? Math.min(context.measureText(row.label).width, room - aside) + 6 : 0;
    context.fillStyle = theme.quiet;
    drawText(brush, row.aside || '', x, middle, labelStart(indent) + room + 4 - x);
}

/**
 * What is left of this is the row's arrow.
 * @param {number} indent
 */
export const labelStart = indent => 8 + (indent + 1) * INDENT;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function paintTimeline(canvas, scene) {
    const { rows, scroll, width, height } = scene;
    const brush = makeBrush(canvas, scene);
    const { theme } = brush;
    const first = firstThat(0, rows.length, place => rows[place].top + rows[place].height > scroll);
    const visible = rows
        .slice(
            first,
            firstThat(first, rows.length, place => rows[place].top > scroll + height)
        )
        .map(placed => ({ ...placed, top: placed.top - scroll + AXIS_HEIGHT }));
    const ticks = findTicks(brush);

    fill(brush, theme.card, 0, 0, width, height);
    ticks.times.forEach(time => fill(brush, theme.band, Math.round(brush.x(time)), 0, 1, height));
    for (const placed of visible) {
        if (placed.row.kind === 'group') fill(brush, theme.band, 0, placed.top, width, placed.height);
        if (placed.row.lane) placed.row.lane.draw(brush, placed.top, placed.height);
    }
    drawShading(brush, scene);
    drawCalls(brush, scene, visible);
    fill(brush, theme.line, LABEL_WIDTH, 0, 0.5, height);
    visible.forEach(placed => drawLabel(brush, scene, placed));

    fill(brush, theme.card, 0, 0, width, AXIS_HEIGHT);
    fill(brush, theme.line, 0, AXIS_HEIGHT - 1, width, 1);
    for (const time of ticks.times) {
        fill(brush, theme.quiet, Math.round(brush.x(time)), AXIS_HEIGHT - 7, 1, 6);
        brush.context.fillText(formatMoment(time, ticks.step), brush.x(time) + 4, AXIS_HEIGHT / 2);
    }
}
