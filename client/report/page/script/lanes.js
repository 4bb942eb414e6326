// What is drawn in a row of the timeline. Drawing costs a search for each pixel, however much is in view.
import { hashText } from './dom.js';
import { formatMoment, formatValue, shortenName, withoutNumbers } from './format.js';
import { firstThat } from './search.js';

const NARROWEST_TITLE = 28;
const RIVALS_FOR_A_PIXEL = 4;
const WIDEST_BIN = 12;
const MOST_STACKED_LANES = 16;

/**
 * @typedef {object} Brush
 * @property {CanvasRenderingContext2D} context
 * @property {number} start of the time in view
 * @property {number} end
 * @property {number} perPixel ns
 * @property {(time: number) => number} x kept near the view
 * @property {Record<string, string>} theme the style sheet's variables
 * @property {number} letterWidth
 */

/**
 * @typedef {object} Lane
 * @property {(brush: Brush, top: number, height: number) => void} draw
 * @property {(time: number, slack: number) => Choice | null} pick
 * @property {(time: number, direction: number) => Choice | null} step the nearest that starts after, or before
 */

/** @typedef {(row: number, theme: Record<string, string>) => string} Colouring an empty colour draws nothing */

/** @type {Map<string, number>} by name, since one is asked for at every pixel */
const hues = new Map();

/**
 * @param {string} name
 * @param {Record<string, string>} theme
 */
export function colourByName(name, theme) {
    if (!hues.has(name)) hues.set(name, hashText(withoutNumbers(name)) % 360);
    return `hsl(${hues.get(name)},${theme.saturation},${theme.lightness})`;
}

/**
 * @param {Brush} brush
 * @param {string} text
 * @param {number} x
 * @param {number} middle
 * @param {number} width
 */
export function drawText({ context, letterWidth }, text, x, middle, width) {
    const room = Math.floor(width / letterWidth);
    context.fillText(text.length > room ? `${text.slice(0, Math.max(0, room - 1))}…` : text, x, middle, width);
}

/**
 * Deals rows out to lanes in which none overlap.
 * @param {Spans} table
 * @param {number[]} rows in order of start
 */
export function stackRows({ start, end }, rows) {
    /** @type {number[][]} */
    const lanes = [];
    for (const row of rows) {
        const free = lanes.find(
            (lane, place) => end[lane[lane.length - 1]] <= start[row] || place === MOST_STACKED_LANES - 1
        );
        if (free) free.push(row);
        else lanes.push([row]);
    }
    return lanes;
}

/** Draws bars up from a line. Most of a frame's cost is in the number of rectangles, so like neighbours are joined. */
class Bars {
    /**
     * @param {Brush} brush
     * @param {number} bottom
     */
    constructor(brush, bottom) {
        this.context = brush.context;
        this.bottom = bottom;
        this.colour = '';
        this.left = this.right = this.height = 0;
    }

    /**
     * @param {string} colour
     * @param {number} left
     * @param {number} width
     * @param {number} height
     */
    add(colour, left, width, height) {
        if (colour !== this.colour || height !== this.height || left > this.right) {
            this.finish();
            if (colour !== this.colour) this.context.fillStyle = this.colour = colour;
            this.left = left;
            this.height = height;
        }
        this.right = left + width;
    }

    finish() {
        this.context.fillRect(this.left, this.bottom - this.height, this.right - this.left, this.height);
    }
}

export class SpanLane {
    /**
     * @param {Spans} table
     * @param {number[]} rows that do not overlap, in order
     * @param {(row: number) => Choice} choose
     * @param {Colouring} colour
     * @param {(row: number) => string} title
     */
    constructor(table, rows, choose, colour, title = () => '') {
        this.table = table;
        this.rows = rows;
        this.choose = choose;
        this.colour = colour;
        this.title = title;
    }

    /** @param {number} time */
    firstReaching(time, from = 0) {
        return firstThat(from, this.rows.length, place => this.table.end[this.rows[place]] >= time);
    }

    /** @type {Lane['draw']} */
    draw(brush, top, height) {
        const { context } = brush;
        const {
            rows,
            table: { start, end },
        } = this;
        const bars = new Bars(brush, top + height - 1);
        const titled = [];
        for (let place = this.firstReaching(brush.start); place < rows.length && start[rows[place]] < brush.end;) {
            // Of the first few that start in one pixel, the longest stands for them.
            const pixelEnd = start[rows[place]] + brush.perPixel;
            let row = -1;
            for (let seen = 0; seen < RIVALS_FOR_A_PIXEL && start[rows[place]] < pixelEnd; seen++, place++) {
                const longer = row < 0 || end[rows[place]] - start[rows[place]] > end[row] - start[row];
                row = longer && this.colour(rows[place], brush.theme) ? rows[place] : row;
            }
            place = this.firstReaching(pixelEnd, place);
            if (row < 0) continue;

            const left = Math.round(brush.x(start[row]));
            const width = Math.max(1, Math.round(brush.x(end[row])) - left);
            bars.add(this.colour(row, brush.theme), left, width > 4 ? width - 1 : width, height - 2);
            if (width >= NARROWEST_TITLE) titled.push({ row, x: left + 4, room: width - 8 });
        }
        bars.finish();
        context.fillStyle = brush.theme.text;
        for (const { row, x, room } of titled)
            drawText(brush, shortenName(this.title(row), room / brush.letterWidth), x, top + height / 2, room);
    }

    /**
     * Of those under the pointer, the longest is the likeliest to be meant.
     * @type {Lane['pick']}
     */
    pick(time, slack) {
        const {
            rows,
            table: { start, end },
        } = this;
        /** @param {number} row */
        const claim = row =>
            start[row] <= time && time <= end[row] && end[row] - start[row] > slack ? Infinity : end[row] - start[row];
        let best = -1;
        for (
            let place = this.firstReaching(time - slack);
            place < rows.length && start[rows[place]] <= time + slack;
            place++
        )
            best = best < 0 || claim(rows[place]) > claim(best) ? rows[place] : best;
        return best < 0 ? null : this.choose(best);
    }

    /** @type {Lane['step']} */
    step(time, direction) {
        const {
            rows,
            table: { start },
        } = this;
        const next = firstThat(0, rows.length, place =>
            direction > 0 ? start[rows[place]] > time : start[rows[place]] >= time
        );
        const row = rows[direction > 0 ? next : next - 1];
        return row === undefined ? null : this.choose(row);
    }
}

/** A thread's samples. A full bar is as many as a thread that is always running would give. */
export class SampleLane {
    /**
     * @param {Float64Array} times
     * @param {number} interval ns from one sample to the next on a busy thread
     * @param {Choice} thread
     */
    constructor(times, interval, thread) {
        this.times = times;
        this.interval = interval;
        this.pick = () => thread;
        this.step = () => null;
    }

    /** @type {Lane['draw']} */
    draw(brush, top, height) {
        const { times } = this;
        // Wide enough for a few samples, until single ones can be told apart.
        const wanted = (2 * this.interval) / brush.perPixel;
        const pixels = wanted > WIDEST_BIN ? 2 : Math.max(2, Math.ceil(wanted));
        const bin = pixels * brush.perPixel;
        const bars = new Bars(brush, top + height - 1);
        for (let first = firstThat(0, times.length, row => times[row] >= brush.start); times[first] < brush.end;) {
            // Bins keep to the recording's time, so that they do not shimmer while panning.
            const from = Math.floor(times[first] / bin) * bin;
            const next = firstThat(first + 1, times.length, row => times[row] >= from + bin);
            const bar = Math.max(2, (height - 3) * Math.min(1, ((next - first) * this.interval) / bin));
            bars.add(brush.theme.samples, Math.round(brush.x(from)), pixels, Math.round(bar));
            first = next;
        }
        bars.finish();
    }
}

/** How much of the time a method trace's stretches cover. */
export class StretchLane {
    /**
     * @param {Float64Array} times
     * @param {Float64Array} lengths
     * @param {Choice} thread
     */
    constructor(times, lengths, thread) {
        this.times = times;
        this.lengths = lengths;
        this.pick = () => thread;
        this.step = () => null;
    }

    /** @type {Lane['draw']} */
    draw(brush, top, height) {
        const { times, lengths } = this;
        const pixels = 2;
        const bin = pixels * brush.perPixel;
        const bars = new Bars(brush, top + height - 1);
        let first = firstThat(0, times.length, row => times[row] + lengths[row] > brush.start);
        for (let from = Math.floor(brush.start / bin) * bin; from < brush.end; from += bin) {
            while (times[first] + lengths[first] <= from) first++;
            let covered = 0;
            for (let row = first; times[row] < from + bin; row++)
                covered += Math.min(times[row] + lengths[row], from + bin) - Math.max(times[row], from);
            const bar = Math.max(2, ((height - 3) * covered) / bin);
            if (covered) bars.add(brush.theme.samples, Math.round(brush.x(from)), pixels, Math.round(bar));
        }
        bars.finish();
    }
}

/** A value over time. */
export class SeriesLane {
    /**
     * @param {SeriesFacts} facts
     * @param {Tables['points']} points
     * @param {number[]} rows which are next to each other
     * @param {import('./choices.js').Choices} choices
     */
    constructor(facts, points, rows, choices) {
        this.facts = facts;
        this.times = points.start.subarray(rows[0], rows[0] + rows.length);
        this.values = points.value.subarray(rows[0], rows[0] + rows.length);
        this.choices = choices;
        this.end = choices.data.end;
        this.least = this.values.reduce((a, b) => Math.min(a, b), 0);
        this.most = this.values.reduce((a, b) => Math.max(a, b), facts.most);
    }

    /** @param {number} time */
    placeAt(time) {
        return firstThat(0, this.times.length, place => this.times[place] > time) - 1;
    }

    /** @type {Lane['draw']} */
    draw(brush, top, height) {
        const { context, theme } = brush;
        const { times, values } = this;
        context.fillStyle = theme.samples;
        for (let place = Math.max(0, this.placeAt(brush.start)); times[place] < brush.end;) {
            // Of the points in one pixel, the highest.
            const left = Math.round(brush.x(times[place]));
            const limit = Math.max(times[place], brush.start) + brush.perPixel;
            let value = values[place++];
            for (; times[place + 1] < limit; place++) value = Math.max(value, values[place]);
            const bar = ((height - 4) * (value - this.least)) / (this.most - this.least || 1);
            const right = Math.round(brush.x(place < times.length ? times[place] : this.end));
            context.fillRect(left, top + height - 1 - bar, Math.max(1, right - left), bar);
        }
    }

    /**
     * @param {number} place
     * @returns {Choice | null}
     */
    choose(place) {
        if (place < 0 || place >= this.times.length) return null;
        const { name, unit } = this.facts;
        const [start, end] = [this.times[place], place + 1 < this.times.length ? this.times[place + 1] : this.end];
        const value = unit === 'kHz' && !this.values[place] ? 'unknown' : formatValue(this.values[place], unit);
        const details = [`${formatValue(end - start, 'ns')} from ${formatMoment(start)}`];
        return { ...this.choices.range(-1, start, end), title: `${name}: ${value}`, details };
    }

    /** @type {Lane['pick']} */
    pick(time) {
        return this.choose(this.placeAt(time));
    }

    /** @type {Lane['step']} */
    step(time, direction) {
        return this.choose(direction > 0 ? this.placeAt(time) + 1 : this.placeAt(time - 1));
    }
}
