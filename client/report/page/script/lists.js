// The slowest frames, messages, calls and slices, and the busiest threads, of what is chosen and searched for.
import { address, searchText } from './address.js';
import { bindKeys, byId, make, makeButton, press } from './dom.js';
import { formatCount, formatDuration, formatMoment, shortenName } from './format.js';
import { firstThat } from './search.js';
import { matchesSearch } from './stacks.js';

const LISTED = 100;
const LETTERS_IN_A_ROW = 32;
// Off the main thread, these last until there is something to do.
const LONG_POLLS = /::(poll|waitFor\w*Event)\b/;

/** @typedef {import('./recording.js').Recording} Recording */
/** @typedef {import('./choices.js').Choices} Choices */
/** @typedef {{figure: string, tone: string, where: string, choice: Choice}} Entry */

/**
 * @typedef {object} Listing
 * @property {string} name
 * @property {string} prefix of its entries' keys
 * @property {(within: Choice, text: string) => {count: number, entries: Entry[]}} find
 */

/**
 * Makes a test of whether a slice that starts in a part, or a stack in it, matches a search.
 * @param {Recording} recording
 * @param {string} text
 */
function makeContentTest(recording, text) {
    const { stacks, data } = recording;
    const { samples, slices } = recording.tables;
    const under = stacks.pathsUnder(stacks.functions.map(func => matchesSearch(func, text)));
    const named = data.texts.map(name => matchesSearch({ name }, text));
    /** @param {Part} part */
    return part => {
        const thread = recording.threads[part.thread];
        const rows = thread.slices;
        let place = firstThat(0, rows.length, at => slices.start[rows[at]] >= part.start);
        for (; slices.start[rows[place]] < part.end; place++) if (named[slices.name[rows[place]]]) return true;
        return thread.samples.some(run => {
            const { first, last } = recording.samplesIn(run, part);
            return samples.path.subarray(first, last).some(path => under[path]);
        });
    };
}

/**
 * @param {Recording} recording
 * @param {Choices} choices
 * @param {string} name
 * @param {'frame' | 'message' | 'call' | 'slice'} kind
 * @returns {Listing[]} none if the recording has no such thing
 */
function spanListing(recording, choices, name, kind) {
    const { threads, data, tables } = recording;
    const { frames, slices } = tables;
    const field = /** @type {const} */ (`${kind}s`);
    const table = tables[field];
    /** @param {number} row */
    const length = row => table.end[row] - table.start[row];
    /** @param {number} row */
    const nameOf = row => ('name' in table ? data.texts[table.name[row]] : data.texts[table.jank[row]]);
    /** @param {number} row */
    const urgency = row => {
        if (kind === 'frame') return frames.late[row];
        const { pid, tid } = threads[table.thread[row]];
        return -Number(pid !== tid && LONG_POLLS.test(nameOf(row)));
    };
    /** @type {(row: number) => Entry} */
    const entryOf = row => {
        const jank = kind === 'frame' ? nameOf(row).replace(/_/g, ' ') : '';
        return {
            figure: formatDuration(length(row)),
            tone: urgency(row) > 0 ? 'bad' : jank ? 'warning' : '',
            where: `${formatMoment(table.start[row])} · ${jank || threads[table.thread[row]].label}`,
            choice: choices[kind](row),
        };
    };
    /** @type {Listing['find']} */
    const find = (within, text) => {
        const holdsMatch = text && kind !== 'slice' ? makeContentTest(recording, text) : null;
        const nested = text || within.kind === 'item';
        /** @param {number} row */
        const wanted = row =>
            (kind !== 'call' || length(row) > 0) &&
            (kind !== 'slice' || (slices.whole[row] && (nested || !slices.depth[row]))) &&
            (!text ||
                matchesSearch({ name: nameOf(row) }, text) ||
                (holdsMatch && choices[kind](row).parts.some(holdsMatch)));
        const inParts = within.parts.flatMap(part =>
            (part.elsewhere ? [] : recording.threadsOf(part)).flatMap(thread =>
                thread[field].filter(row => table.start[row] < part.end && table.end[row] >= part.start && wanted(row))
            )
        );
        const ranked = Array.from(new Set(inParts), row => ({ row, rank: urgency(row) })).sort(
            (a, b) => b.rank - a.rank || length(b.row) - length(a.row)
        );
        return { count: ranked.length, entries: ranked.slice(0, LISTED).map(({ row }) => entryOf(row)) };
    };
    return recording.selected.some(thread => thread[field].length) ? [{ name, prefix: `${kind}_`, find }] : [];
}

/**
 * @param {Recording} recording
 * @param {Choices} choices
 * @returns {Listing[]}
 */
function threadListing(recording, choices) {
    /** @type {Listing['find']} */
    const find = ({ kind, start, end }, text) => {
        const holdsMatch = text ? makeContentTest(recording, text) : () => true;
        const busy = recording
            .threadsOf(choices.thread(-1).parts[0])
            .filter(({ id, label }) => matchesSearch({ name: label }, text) || holdsMatch({ thread: id, start, end }))
            .map(thread => ({
                thread,
                ns: recording.runningTime(thread, start, end),
                samples: recording.sampleCount(thread, { start, end }),
            }))
            .filter(({ ns, samples }) => ns || samples)
            .sort((a, b) => b.ns - a.ns || b.samples - a.samples);
        /** @param {number} id */
        const choose = id => (kind === 'all' || kind === 'thread' ? choices.thread(id) : choices.range(id, start, end));
        const entries = busy.slice(0, LISTED).map(({ thread, ns, samples }) => ({
            figure: ns ? formatDuration(ns) : formatCount(samples),
            tone: '',
            where: `${ns ? 'on a CPU' : 'samples'} · ${thread.process}`,
            choice: { ...choose(thread.id), title: thread.label },
        }));
        return { count: busy.length, entries };
    };
    const any = recording.selected.some(thread => recording.activity(thread));
    return any ? [{ name: 'Threads', prefix: 'thread_', find }] : [];
}

/**
 * @param {Entry} entry
 * @param {() => void} action
 */
function makeEntry({ figure, tone, where, choice }, action) {
    const button = makeButton(
        '',
        action,
        make('strong', tone, figure),
        make('span', 'clip', shortenName(choice.title, LETTERS_IN_A_ROW)),
        make('small', 'quiet clip', where)
    );
    return Object.assign(button, { title: choice.title, value: choice.key, tabIndex: -1 });
}

/**
 * @param {Recording} recording
 * @param {Choices} choices
 * @param {(choice: Choice, more: import('./address.js').StateChanges) => void} goTo
 */
export function showLists(recording, choices, goTo) {
    const listings = [
        ...spanListing(recording, choices, 'Frames', 'frame'),
        ...spanListing(recording, choices, 'Messages', 'message'),
        ...spanListing(recording, choices, 'Binder', 'call'),
        ...spanListing(recording, choices, 'Slices', 'slice'),
        ...threadListing(recording, choices),
    ];
    byId('lists').hidden = !listings.length;
    if (!listings.length) return;
    const tabs = listings.map(({ name }) => makeButton('', () => address.go({ list: name }), name));
    byId('list-tabs').append(...tabs);

    /** @type {HTMLButtonElement[]} */
    let buttons = [];
    /** @type {(listing: Listing, within: Choice, text: string) => void} */
    const fill = (listing, within, text) => {
        const { count, entries } = listing.find(within, text);
        // The list keeps to what it was made for while its entries are chosen in turn.
        buttons = entries.map(entry => makeEntry(entry, () => goTo(entry.choice, { within: within.key || 'all' })));
        if (count) buttons[0].tabIndex = 0;
        const rest = count > LISTED ? `${formatCount(count - LISTED)} more are in the timeline.` : count ? '' : 'None.';
        byId('list-scope').textContent = `${text && `Matching “${address.get('search')}” · `}${within.title}`;
        byId('list').replaceChildren(
            ...buttons.map(button => make('li', '', button)),
            ...(rest ? [make('li', '', make('p', '', rest))] : [])
        );
        byId('list').scrollTop = 0;
    };
    let filledFor = '';
    address.watch(['process', 'choice', 'within', 'list', 'search'], () => {
        const place = Math.max(0, listings.findIndex(({ name }) => name === address.get('list')));
        const { key, origin } = choices.current;
        // A list of frames that held only the chosen frame would be no use.
        const isOwn = (origin || key).startsWith(listings[place].prefix);
        const within = choices.fromKey(address.get('within') || (isOwn ? '' : key));
        const purpose = [place, choices.pid, within.key, searchText()].join();
        if (purpose !== filledFor) fill(listings[place], within, searchText());
        filledFor = purpose;
        press(byId('list-tabs'), tabs[place]);
        press(byId('list'), buttons.find(button => button.value === (origin || key)) || null);
    });

    // The list is one stop for Tab, and the arrows go through it.
    /** @param {number} step */
    const move = step => {
        const next = buttons[buttons.findIndex(button => button === document.activeElement) + step];
        if (next) next.focus();
    };
    bindKeys(byId('list'), { arrowup: () => move(-1), arrowdown: () => move(1) });
}
