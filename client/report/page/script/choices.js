// Describes each thing that can be pointed at, with the threads and times that it stands for.
import { address } from './address.js';
import { formatDuration, formatMoment } from './format.js';
import { RUNNING, STATE_NAMES } from './recording.js';

const CALL_OUTCOMES = ['', 'one-way', 'failed', 'unfinished'];

export class Choices {
    /** @param {import('./recording.js').Recording} recording */
    constructor(recording) {
        this.data = recording.data;
        this.tables = recording.tables;
        this.threads = recording.threads;
        this.ofProcess = recording.ofProcess;
    }

    /** The process that the page keeps to: the one in the address, or else the app. 0 for all. */
    get pid() {
        const pid = Number(address.get('process') || (this.data.app && this.data.app.pid));
        return this.ofProcess.size > 1 && this.ofProcess.has(pid) ? pid : 0;
    }

    get current() {
        return this.fromKey(address.get('choice'));
    }

    /**
     * Everything, if the key names nothing: an address may have been edited, or be that of another recording.
     * @param {string} key
     * @returns {Choice}
     */
    fromKey(key) {
        const [name, ...rest] = key.split('_');
        const [row, start, end] = rest.map(Number);
        const { frames, messages, slices, calls, states, runs, asyncs, instants } = this.tables;
        /** @type {[string, number, () => Choice][]} */
        const kinds = [
            ['thread', this.threads.length, () => this.thread(row)],
            ['finding', this.data.findings.length, () => this.finding(row)],
            ['frame', frames.count, () => this.frame(row)],
            ['message', messages.count, () => this.message(row)],
            ['slice', slices.count, () => this.slice(row)],
            ['call', calls.count, () => this.call(row)],
            ['state', states.count, () => this.state(row)],
            ['run', runs.count, () => this.run(row)],
            ['asyncs', asyncs.count, () => this.named('asyncs', row)],
            ['instants', instants.count, () => this.named('instants', row)],
        ];
        if (name === 'range' && (row === -1 || this.threads[row]) && start < end && isFinite(end - start))
            return this.range(row, start, end);
        const kind = kinds.find(([prefix, count]) => prefix === name && Number.isInteger(row) && row < count);
        return kind && row >= 0 ? kind[2]() : this.thread(-1);
    }

    /**
     * @param {number} thread
     * @returns {Choice}
     */
    thread(thread) {
        const { start, end } = this.data;
        const { pid } = this;
        const facts = this.threads[thread];
        const [member] = this.ofProcess.get(pid) || [];
        const { app } = this.data;
        const scope = app && app.pid === pid && app.reason ? ['all threads', app.reason] : ['all threads'];
        return {
            key: facts ? `thread_${thread}` : '',
            kind: facts ? 'thread' : 'all',
            title: facts ? facts.label : pid ? `${member.process || 'process'} ${pid}` : 'The whole recording',
            details: [formatDuration(end - start), ...(facts ? [`in ${facts.process} ${facts.pid}`] : scope)],
            start,
            end,
            parts: [{ thread, start, end, pid }],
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
        const threads = this.pid ? `all threads of ${this.thread(-1).title}` : 'all threads';
        return {
            key: `range_${thread}_${start}_${end}`,
            kind: 'range',
            title: `${formatMoment(start, step)} to ${formatMoment(end, step)}`,
            details: [formatDuration(end - start), thread < 0 ? threads : `on ${this.threads[thread].label}`],
            start,
            end,
            parts: [{ thread, start, end, pid: this.pid }],
        };
    }

    /**
     * @param {string} key
     * @param {string} title
     * @param {Part} part
     * @param {...(string | false)} remarks
     * @returns {Choice}
     */
    item(key, title, part, ...remarks) {
        const { thread, start, end } = part;
        const details = [
            `${end > start ? `${formatDuration(end - start)} ` : ''}at ${formatMoment(start)}`,
            thread >= 0 && `on ${this.threads[thread].label}`,
            ...remarks,
        ];
        return { key, kind: 'item', title, details: details.filter(Boolean).map(String), start, end, parts: [part] };
    }

    /**
     * @param {Spans & {thread?: Float64Array}} table
     * @param {number} row
     * @returns {Part}
     */
    part(table, row) {
        return { thread: table.thread ? table.thread[row] : -1, start: table.start[row], end: table.end[row] };
    }

    /**
     * The span in which it was worst.
     * @param {number} place
     * @returns {Choice}
     */
    finding(place) {
        const { worst } = this.data.findings[place];
        const key = `finding_${place}`;
        if (!worst) return { ...this.thread(-1), key };
        const { frames, calls } = this.tables;
        const { thread, start, end } = worst;
        // The analysis may leave out a frame's time on the GPU, and add the time by which it began late.
        const [frame] = this.threads[thread].frames
            .filter(row => worst.kind === 'frame' && frames.start[row] < end && frames.end[row] > start)
            .sort((a, b) => Math.abs(frames.done[a] - end) - Math.abs(frames.done[b] - end));
        if (frame !== undefined) return { ...this.frame(frame, start), key, origin: `frame_${frame}` };
        const call = this.threads[thread].calls.find(row => calls.start[row] === start && calls.end[row] === end);
        if (call !== undefined) return { ...this.call(call), key, origin: `call_${call}` };
        return this.item(key, worst.name || 'The finding’s worst example', { thread, start, end });
    }

    /**
     * @param {number} row
     * @param {number} due an earlier start, to take in what delayed it
     */
    frame(row, due = Infinity) {
        const { frames } = this.tables;
        const { texts } = this.data;
        const whole = { ...this.part(frames, row), start: Math.min(due, frames.start[row]) };
        const [handedOver, done, renderer] = [frames.handedOver[row], frames.done[row], frames.renderer[row]];
        const expected = frames.deadline[row] - frames.expected[row];
        const choice = this.item(
            `frame_${row}`,
            `Frame of ${this.threads[whole.thread].process || this.threads[whole.thread].label}`,
            whole,
            due < frames.start[row] && `with the ${formatDuration(frames.start[row] - due)} before it began`,
            expected > 0 && `expected ${formatDuration(expected)} at ${formatMoment(frames.expected[row])}`,
            texts[frames.judgement[row]] ||
                `${frames.late[row] ? 'over' : 'within'} its budget of ${formatDuration(frames.budget[row])}`,
            texts[frames.jank[row]].replace(/_/g, ' ')
        );
        const later = [
            { thread: renderer, start: handedOver, end: done },
            { ...whole, start: done, elsewhere: 'GPU or display' },
        ];
        return { ...choice, parts: [{ ...whole, end: handedOver }, ...later.filter(part => part.end > part.start)] };
    }

    /** @param {number} row */
    message(row) {
        const { messages } = this.tables;
        return this.item(
            `message_${row}`,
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
            `slice_${row}`,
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
            `call_${row}`,
            this.data.texts[calls.name[row]],
            this.part(calls, row),
            server ? `served by ${server.label} in ${server.process}` : false,
            CALL_OUTCOMES[calls.outcome[row]]
        );
        const [whole] = choice.parts;
        const [start, end] = [calls.received[row], Math.min(calls.replied[row], whole.end)];
        if (server && end > start) {
            const served = { thread: server.id, start, end, caller: whole.thread };
            choice.parts = [{ ...whole, end: start }, served, { ...whole, start: end }];
        }
        return { ...choice, call: row };
    }

    /** @param {number} row */
    state(row) {
        const { states } = this.tables;
        const name = STATE_NAMES[states.state[row]];
        const where = this.data.texts[states.where[row]];
        return this.item(
            `state_${row}`,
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
            `run_${row}`,
            `Running on CPU ${runs.cpu[row]}`,
            this.part(runs, row),
            `in ${this.threads[runs.thread[row]].process}`
        );
    }

    /**
     * @param {'asyncs' | 'instants'} name of its table
     * @param {number} row
     */
    named(name, row) {
        const table = this.tables[name];
        const part = { ...this.part(table, row), pid: 'pid' in table ? table.pid[row] : 0 };
        return this.item(`${name}_${row}`, this.data.texts[table.name[row]], part);
    }
}
