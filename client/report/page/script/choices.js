// Describes each thing that can be pointed at, with the threads and times that it stands for.
import { formatDuration, formatMoment } from './format.js';
import { RUNNING, STATE_NAMES } from './recording.js';

const CALL_OUTCOMES = ['', 'one-way', 'failed', 'unfinished'];

export class Choices {
    /** @param {import('./recording.js').Recording} recording */
    constructor(recording) {
        this.data = recording.data;
        this.tables = recording.tables;
        this.threads = recording.threads;
    }

    /**
     * @param {number} thread
     * @returns {Choice}
     */
    thread(thread) {
        const { start, end } = this.data;
        const facts = this.threads[thread];
        return {
            kind: facts ? 'thread' : 'all',
            title: facts ? facts.label : 'The whole recording',
            details: [formatDuration(end - start), facts ? `in ${facts.process} ${facts.pid}` : 'all threads'],
            start,
            end,
            parts: [{ thread, start, end }],
        };
    }

    /**
     * @param {number} thread
     * @param {number} start
     * @param {number} end
     * @returns {Choice}
     */
    range(thread, start, end) {
        const step = Math.min(1e6, (end - start) / 10);
        return {
            kind: 'range',
            title: `${formatMoment(start, step)} to ${formatMoment(end, step)}`,
            details: [formatDuration(end - start), thread < 0 ? 'all threads' : `on ${this.threads[thread].label}`],
            start,
            end,
            parts: [{ thread, start, end }],
        };
    }

    /**
     * @param {string} title
     * @param {Part} part
     * @param {...(string | false)} remarks
     * @returns {Choice}
     */
    item(title, part, ...remarks) {
        const { thread, start, end } = part;
        const details = [
            `${end > start ? `${formatDuration(end - start)} ` : ''}at ${formatMoment(start)}`,
            thread >= 0 && `on ${this.threads[thread].label}`,
            ...remarks,
        ];
        return { kind: 'item', title, details: details.filter(Boolean).map(String), start, end, parts: [part] };
    }

    /**
     * @param {Spans & {thread?: Float64Array}} table
     * @param {number} row
     * @returns {Part}
     */
    part(table, row) {
        return { thread: table.thread ? table.thread[row] : -1, start: table.start[row], end: table.end[row] };
    }

    /** @param {Finding} finding */
    finding({ title, parts }) {
        const start = parts.reduce((first, part) => Math.min(first, part.start), Infinity);
        const end = parts.reduce((last, part) => Math.max(last, part.end), -Infinity);
        return { ...this.item(title, { thread: parts[0].thread, start, end }), parts };
    }

    /** @param {number} row */
    frame(row) {
        const { frames } = this.tables;
        const whole = this.part(frames, row);
        const parts = [{ ...whole, start: frames.uiStart[row], end: frames.uiStart[row] + frames.ui[row] }];
        if (frames.renderer[row] >= 0)
            parts.push({ thread: frames.renderer[row], start: frames.renderStart[row], end: frames.renderEnd[row] });
        const renderer = parts.length > 1 && `with ${this.threads[parts[1].thread].label}`;
        const budget =
            this.data.texts[frames.judgement[row]] ||
            `${frames.late[row] ? 'over' : 'within'} its budget of ${formatDuration(frames.budget[row])}`;
        return { ...this.item(`Frame of ${this.threads[whole.thread].process}`, whole, renderer, budget), parts };
    }

    /** @param {number} row */
    message(row) {
        const { messages } = this.tables;
        return this.item(
            this.data.texts[messages.name[row]] || 'Unnamed message',
            this.part(messages, row),
            messages.inferred[row] > 0 && 'named from its stacks',
            messages.merged[row] > 0 && 'may be several messages',
            !messages.whole[row] && 'still going on at the end'
        );
    }

    /** @param {number} row */
    slice(row) {
        const { slices } = this.tables;
        return this.item(
            this.data.texts[slices.name[row]],
            this.part(slices, row),
            !slices.whole[row] && 'its end was not recorded'
        );
    }

    /** @param {number} row */
    call(row) {
        const { calls } = this.tables;
        const server = this.threads[calls.server[row]];
        const choice = this.item(
            this.data.texts[calls.name[row]],
            this.part(calls, row),
            server ? `served by ${server.label} in ${server.process}` : false,
            CALL_OUTCOMES[calls.outcome[row]]
        );
        if (server && calls.replied[row] > calls.received[row])
            choice.parts.push({ thread: server.id, start: calls.received[row], end: calls.replied[row] });
        return { ...choice, call: row };
    }

    /** @param {number} row */
    state(row) {
        const { states } = this.tables;
        const name = STATE_NAMES[states.state[row]];
        const where = this.data.texts[states.where[row]];
        return this.item(
            name[0].toUpperCase() + name.slice(1),
            this.part(states, row),
            states.state[row] === RUNNING && `on CPU ${states.cpu[row]}`,
            where && `in ${where}`,
            states.waker[row] >= 0 && `woken by ${this.threads[states.waker[row]].label}`
        );
    }

    /** @param {number} row */
    run(row) {
        const { runs } = this.tables;
        return this.item(
            `Running on CPU ${runs.cpu[row]}`,
            this.part(runs, row),
            `in ${this.threads[runs.thread[row]].process}`
        );
    }

    /**
     * @param {Spans<'name'>} table
     * @param {number} row
     */
    named(table, row) {
        return this.item(this.data.texts[table.name[row]], this.part(table, row));
    }
}
