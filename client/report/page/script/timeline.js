// The timeline: what is in view, and what the mouse and the keyboard do to it.
import { address } from './address.js';
import { bindKeys, byId, hideTip, makeLegend, showTip } from './dom.js';
import { frameColour, JANK_COLOURS } from './frames.js';
import { AXIS_HEIGHT, LABEL_WIDTH, labelStart, paintTimeline } from './painter.js';
import { SLEEPING, STATE_NAMES } from './recording.js';
import { Rows } from './rows.js';
import { allRows } from './search.js';

const SHORTEST_VIEW_NS = 1000;
const SLACK_PIXELS = 3;
const ZOOM_STEP = 1.6;
const PAN_STEP = 0.15;
const TALLEST_PART_OF_WINDOW = 0.42;

export class Timeline {
    /**
     * @param {import('./recording.js').Recording} recording
     * @param {import('./choices.js').Choices} choices
     */
    constructor(recording, choices) {
        this.recording = recording;
        this.choices = choices;
        this.element = byId('timeline');
        this.canvas = /** @type {HTMLCanvasElement} */ (this.element.firstElementChild);
        this.rows = new Rows(recording, choices);
        this.placed = this.rows.place();
        this.cursor = this.rows.top[0];
        this.choice = choices.thread(-1);
        this.view = { start: recording.data.start, end: recording.data.end };
        this.paintIsDue = false;
        this.isChoosing = false;
        this.fitHeight();
        this.drawLegend();
        this.listenToMouse();
        this.listenToKeys();
        for (const type of ['scroll', 'focus', 'blur']) this.element.addEventListener(type, () => this.repaint());
        new ResizeObserver(() => this.paint()).observe(this.element);
        new MutationObserver(() => this.repaint()).observe(document.documentElement, { attributes: true });
        address.watch(['process', 'choice'], () => this.show(choices.current, !this.isChoosing));
        address.watch(['view'], () => {
            const [start, end] = address.get('view').split('_').map(Number);
            this.view = isFinite(end - start) ? this.clamp(start, end - start) : this.clamp(0, Infinity);
            this.repaint();
        });
    }

    /**
     * Tells the whole page.
     * @param {Choice} choice
     * @param {'go' | 'adjust'} how
     */
    choose(choice, how = 'go') {
        this.isChoosing = true;
        address[how]({ choice: choice.key });
        this.isChoosing = false;
    }

    drawLegend() {
        const { states, samples, gaps, frames } = this.recording.tables;
        const names = [
            ...(states.count ? STATE_NAMES.filter((_, state) => state !== SLEEPING) : []),
            ...(samples.count ? ['samples'] : []),
        ];
        const used = new Set(allRows(frames).map(row => frameColour(frames, row)));
        const janks = JANK_COLOURS.filter(([name]) => used.has(name));
        byId('timeline-legend').append(
            ...makeLegend(names.map(name => [`var(--${name})`, name])),
            ...makeLegend(janks.map(([name, meaning]) => [`var(--${name})`, meaning])),
            ...makeLegend(gaps.count ? [['var(--gap)', 'events lost']] : [])
        );
    }

    get contentHeight() {
        const last = this.placed[this.placed.length - 1];
        return AXIS_HEIGHT + (last ? last.top + last.height : 0) + 4;
    }

    /** Grows with its rows, up to a part of the window. The user can drag it further. */
    fitHeight() {
        const wanted = Math.min(this.contentHeight + 1, Math.max(240, innerHeight * TALLEST_PART_OF_WINDOW));
        this.element.style.height = `${Math.ceil(Math.max(wanted, this.element.offsetHeight))}px`;
    }

    paint() {
        const { clientWidth: width, clientHeight: height, scrollTop: scroll } = this.element;
        this.paintIsDue = false;
        byId('timeline-rest').style.height = `${Math.max(0, this.contentHeight - height)}px`;
        const cursor = this.element.matches(':focus-visible') ? this.cursor : null;
        const {
            view,
            placed: rows,
            choice,
            recording: { tables },
        } = this;
        paintTimeline(this.canvas, { view, rows, scroll, width, height, choice, cursor, tables });
    }

    repaint() {
        if (!this.paintIsDue) requestAnimationFrame(() => this.paint());
        this.paintIsDue = true;
    }

    /**
     * @param {number} start
     * @param {number} length
     */
    clamp(start, length) {
        const whole = this.recording.data;
        const kept = Math.round(Math.min(Math.max(length, SHORTEST_VIEW_NS), whole.end - whole.start));
        const from = Math.round(Math.max(whole.start, Math.min(start, whole.end - kept)));
        return { start: from, end: from + kept };
    }

    /**
     * A view as the address has it.
     * @param {number} start
     * @param {number} length
     */
    viewKey(start, length) {
        const view = this.clamp(start, length);
        const whole = this.recording.data;
        return view.start > whole.start || view.end < whole.end ? `${view.start}_${view.end}` : '';
    }

    /**
     * @param {number} start
     * @param {number} length
     */
    setView(start, length) {
        address.adjust({ view: this.viewKey(start, length) });
    }

    get viewLength() {
        return this.view.end - this.view.start;
    }

    /** @param {number} ns */
    pan(ns) {
        this.setView(this.view.start + ns, this.viewLength);
    }

    /** @param {number} factor above 1 to see more */
    zoom(factor, around = this.view.start + this.viewLength / 2) {
        const kept = Math.max(factor, SHORTEST_VIEW_NS / this.viewLength);
        this.setView(around - (around - this.view.start) * kept, this.viewLength * kept);
    }

    /** @param {{start: number, end: number}} range with half as much again on each side */
    viewAround({ start, end }) {
        const length = Math.max(end - start, SHORTEST_VIEW_NS);
        return this.viewKey(start - length / 2, 2 * length);
    }

    /** @param {{start: number, end: number}} range */
    fit(range) {
        address.go({ view: this.viewAround(range) });
    }

    /** The keyboard's row stays where it is on the screen, or if it is gone, the one that took its place has it. */
    layOut() {
        const before = this.placed.find(({ row }) => row === this.cursor);
        this.placed = this.rows.place();
        const after = this.placed.find(({ row }) => row === this.cursor);
        this.fitHeight();
        this.paint();
        if (before && after) this.element.scrollTop += after.top - before.top;
        else if (before) this.cursor = this.placed.filter(({ top }) => top <= before.top).slice(-1)[0].row;
    }

    /**
     * @param {Choice} choice
     * @param {boolean} goThere
     */
    show(choice, goThere) {
        this.choice = choice;
        const target = this.rows.reveal(choice, goThere, this.cursor);
        this.layOut();
        let place = this.placed.findIndex(({ row }) => row === target);
        if (!goThere || place < 0) return;
        this.cursor = this.placed[place].row;
        // The first thread of a process is shown with its frames and its name.
        while (place > 0 && this.placed[place].row.kind !== 'group' && this.placed[place - 1].row.leads) place--;
        this.element.scrollTop = this.placed[place].top;
    }

    /** @param {import('./rows.js').Row} row */
    toggle(row) {
        row.open = !row.open;
        this.layOut();
    }

    /**
     * A range keeps to the thread that was chosen as a whole, if one was.
     * @param {number} from
     * @param {number} to
     */
    rangeChoice(from, to) {
        const thread = this.choice.kind === 'item' ? -1 : this.choice.parts[0].thread;
        return this.choices.range(thread, Math.floor(Math.min(from, to)), Math.ceil(Math.max(from, to)));
    }

    /**
     * A thread keeps to the range that was chosen, if one was.
     * @param {number} thread
     */
    threadChoice(thread) {
        const { kind, start, end } = this.choice;
        return kind === 'range' ? this.choices.range(thread, start, end) : this.choices.thread(thread);
    }

    /** @param {MouseEvent} event */
    locate(event) {
        const bounds = this.canvas.getBoundingClientRect();
        const [x, y] = [event.clientX - bounds.left, event.clientY - bounds.top - AXIS_HEIGHT];
        const perPixel = this.viewLength / (bounds.width - LABEL_WIDTH);
        const time = Math.max(this.view.start, Math.min(this.view.end, this.view.start + (x - LABEL_WIDTH) * perPixel));
        const placed =
            y < 0 ? undefined : this.placed.find(({ top, height }) => y + this.element.scrollTop < top + height);
        const pick = () =>
            placed && placed.row.lane && x >= LABEL_WIDTH ? placed.row.lane.pick(time, SLACK_PIXELS * perPixel) : null;
        return { x, time, perPixel, placed, pick };
    }

    /** @param {MouseEvent} event */
    click(event) {
        const { x, placed, pick } = this.locate(event);
        const row = placed && placed.row;
        this.cursor = row || this.cursor;
        if (row && row.children && (row.thread === undefined || x < labelStart(placed.indent))) this.toggle(row);
        else if (row && row.thread !== undefined && x < LABEL_WIDTH) this.choose(this.threadChoice(row.thread));
        else {
            const picked = pick() || this.choices.thread(-1);
            this.choose(picked.kind === 'thread' ? this.threadChoice(picked.parts[0].thread) : picked);
        }
    }

    /** @param {MouseEvent} event */
    hover(event) {
        const { x, placed, pick } = this.locate(event);
        const item = pick();
        this.canvas.style.cursor = item || x < LABEL_WIDTH ? 'pointer' : 'crosshair';
        if (item) showTip(event, item.title, item.details);
        else if (placed && placed.row.label && x < LABEL_WIDTH)
            showTip(event, placed.row.label, [placed.row.aside || '']);
        else hideTip();
    }

    listenToMouse() {
        /** @type {{x: number, time: number, pans: boolean, moved: boolean} | null} */
        let drag = null;
        this.canvas.addEventListener('pointerdown', event => {
            const { x, time } = this.locate(event);
            drag = event.button > 1 ? null : { x, time, pans: event.shiftKey || event.button === 1, moved: false };
            this.canvas.setPointerCapture(event.pointerId);
            hideTip();
        });
        this.canvas.addEventListener('pointermove', event => {
            if (!drag) return this.hover(event);
            const { x, time } = this.locate(event);
            drag.moved = drag.moved || (drag.x >= LABEL_WIDTH && Math.abs(x - drag.x) > SLACK_PIXELS);
            if (drag.moved && drag.pans) this.pan(drag.time - time);
            else if (drag.moved && time !== drag.time) this.choice = this.rangeChoice(drag.time, time);
            return this.repaint();
        });
        this.canvas.addEventListener('pointerup', event => {
            if (drag && !drag.moved) this.click(event);
            else if (drag && !drag.pans) this.choose(this.choice);
            drag = null;
        });
        this.canvas.addEventListener('pointercancel', () => (drag = null));
        this.canvas.addEventListener('pointerleave', hideTip);
        this.canvas.addEventListener('dblclick', event => this.locate(event).pick() && this.fit(this.choice));
        this.canvas.addEventListener(
            'wheel',
            event => {
                const { time, perPixel } = this.locate(event);
                hideTip();
                if (event.ctrlKey || event.metaKey)
                    this.zoom(ZOOM_STEP ** Math.max(-1, Math.min(1, event.deltaY / 50)), time);
                else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
                    this.pan((event.deltaX || event.deltaY) * perPixel);
                else return;
                event.preventDefault();
            },
            { passive: false }
        );
    }

    /** @param {number} step */
    moveCursor(step) {
        const placed = this.placed[this.placed.findIndex(({ row }) => row === this.cursor) + step];
        if (!placed) return;
        const { scrollTop, clientHeight } = this.element;
        this.cursor = placed.row;
        this.element.scrollTop = Math.min(
            placed.top,
            Math.max(scrollTop, placed.top + placed.height + AXIS_HEIGHT - clientHeight)
        );
        this.repaint();
    }

    /** @param {number} direction */
    step(direction) {
        const { view, choice, cursor } = this;
        const inView =
            (choice.kind === 'item' || choice.kind === 'range') && choice.end >= view.start && choice.start <= view.end;
        const from = inView ? choice.start : direction > 0 ? view.start - 1 : view.end;
        const item = cursor && cursor.lane && cursor.lane.step(from, direction);
        if (!item) return;
        this.choose(item, 'adjust');
        if (item.start < view.start || item.end > view.end)
            this.setView(item.start - this.viewLength / 4, this.viewLength);
    }

    listenToKeys() {
        const left = () => this.pan(-PAN_STEP * this.viewLength);
        const right = () => this.pan(PAN_STEP * this.viewLength);
        const buttons = {
            'zoom-in': () => this.zoom(1 / ZOOM_STEP),
            'zoom-out': () => this.zoom(ZOOM_STEP),
            'zoom-choice': () => this.fit(this.choice),
            'zoom-all': () => this.fit(this.recording.data),
        };
        Object.entries(buttons).forEach(([id, action]) => byId(id).addEventListener('click', action));
        bindKeys(this.element, {
            'arrowleft': left,
            'a': left,
            'arrowright': right,
            'd': right,
            '+': buttons['zoom-in'],
            '=': buttons['zoom-in'],
            'w': buttons['zoom-in'],
            '-': buttons['zoom-out'],
            's': buttons['zoom-out'],
            'f': buttons['zoom-choice'],
            '0': buttons['zoom-all'],
            'arrowup': () => this.moveCursor(-1),
            'arrowdown': () => this.moveCursor(1),
            'n': () => this.step(1),
            'p': () => this.step(-1),
            'enter': () => this.cursor && this.toggle(this.cursor),
            't': () =>
                this.cursor && this.cursor.thread !== undefined && this.choose(this.threadChoice(this.cursor.thread)),
            'r': () => this.choose(this.rangeChoice(this.view.start, this.view.end)),
            'escape': () => this.choose(this.choices.thread(-1)),
        });
    }
}
