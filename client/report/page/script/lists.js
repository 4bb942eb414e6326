// The slowest frames, messages, calls and slices, and the busiest threads, to choose from.
import { bindKeys, byId, make, makeButton, press } from './dom.js';
import { formatCount, formatDuration, formatMoment, shortenName } from './format.js';
import { allRows } from './search.js';

const LISTED = 100;
const LETTERS_IN_A_ROW = 32;

/** @typedef {{figure: string, slow: boolean, where: string, choice: Choice}} Entry */
/** @typedef {{name: string, count: number, entries: () => Entry[]}} Listing */

/**
 * @param {import('./recording.js').Recording} recording
 * @param {import('./choices.js').Choices} choices
 * @returns {Listing[]}
 */
function findListings(recording, choices) {
    const { frames, messages, calls, slices, states } = recording.tables;
    /**
     * @param {string} name
     * @param {Spans<'thread'>} table
     * @param {(row: number) => Choice} choose
     * @param {(row: number) => boolean} wanted
     */
    const slowest = (name, table, choose, wanted = () => true) => {
        const rows = allRows(table).filter(row => recording.threads[table.thread[row]].selected && wanted(row));
        /** @param {number} row */
        const length = row => table.end[row] - table.start[row];
        /** @param {number} row */
        const isLate = row => table === frames && frames.late[row] > 0;
        const entries = () =>
            rows
                .sort((a, b) => Number(isLate(b)) - Number(isLate(a)) || length(b) - length(a))
                .slice(0, LISTED)
                .map(row => ({
                    figure: formatDuration(length(row)),
                    slow: isLate(row),
                    where: `${formatMoment(table.start[row])} · ${recording.threads[table.thread[row]].label}`,
                    choice: choose(row),
                }));
        return { name, count: rows.length, entries };
    };
    const threads = recording.selected
        .map(thread => ({ thread, activity: recording.activity(thread) }))
        .filter(({ activity }) => activity);
    const busiest = () =>
        threads
            .sort((a, b) => b.activity - a.activity)
            .slice(0, LISTED)
            .map(({ thread, activity }) => {
                const timed = states.count && activity !== recording.sampleCount(thread);
                return {
                    figure: timed ? formatDuration(activity) : formatCount(activity),
                    slow: false,
                    where: `${timed ? 'on a CPU' : 'samples'} · ${thread.process}`,
                    choice: choices.thread(thread.id),
                };
            });
    return [
        slowest('Frames', frames, row => choices.frame(row)),
        slowest('Messages', messages, row => choices.message(row)),
        slowest(
            'Binder',
            calls,
            row => choices.call(row),
            row => calls.end[row] > calls.start[row]
        ),
        slowest(
            'Slices',
            slices,
            row => choices.slice(row),
            row => !slices.depth[row] && slices.whole[row] > 0
        ),
        { name: 'Threads', count: threads.length, entries: busiest },
    ].filter(listing => listing.count);
}

/**
 * @param {import('./recording.js').Recording} recording
 * @param {import('./choices.js').Choices} choices
 * @param {(choice: Choice, button: HTMLElement) => void} choose
 */
export function showLists(recording, choices, choose) {
    /** @param {Entry} entry */
    const makeEntry = ({ figure, slow, where, choice }) => {
        const button = makeButton(
            '',
            () => choose(choice, button),
            make('strong', slow ? 'bad' : '', figure),
            make('span', 'clip', shortenName(choice.title, LETTERS_IN_A_ROW)),
            make('small', 'quiet clip', where)
        );
        button.title = choice.title;
        button.tabIndex = -1;
        return button;
    };
    /** @type {HTMLElement[]} */
    let buttons = [];
    const tabs = findListings(recording, choices).map(({ name, count, entries }) => {
        const tab = makeButton(
            '',
            () => {
                press(byId('list-tabs'), tab);
                buttons = entries().map(makeEntry);
                buttons[0].tabIndex = 0;
                byId('list').replaceChildren(...buttons.map(button => make('li', '', button)));
                if (count > LISTED)
                    byId('list').append(
                        make('li', '', make('p', '', `${formatCount(count - LISTED)} more are in the timeline.`))
                    );
                byId('list').scrollTop = 0;
            },
            name
        );
        return tab;
    });
    byId('list-tabs').append(...tabs);
    byId('lists').hidden = !tabs.length;
    if (tabs.length) tabs[0].click();

    // The list is one stop for Tab, and the arrows go through it.
    /** @param {number} step */
    const move = step => {
        const next = buttons[buttons.findIndex(button => button === document.activeElement) + step];
        if (next) next.focus();
    };
    bindKeys(byId('list'), { arrowup: () => move(-1), arrowdown: () => move(1) });
}
