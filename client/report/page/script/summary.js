// What the page leads with: the verdict and the findings.
import { address } from './address.js';
import { byId, make, makeButton, press } from './dom.js';
import { formatDuration, formatPlural, formatValue } from './format.js';
import { groupBy } from './search.js';

const FINDINGS_AT_FIRST = 3;
const SPAN_NOUNS = new Map([
    ['startup', 'start-up'],
    ['binder_call', 'binder call'],
    ['busy', 'busy spell'],
    ['repeated', 'time'],
    ['time', 'span'],
]);

/**
 * @param {{word: string, tone: string, gist: string, problems: string[], notes: string[]}} verdict
 */
export function showVerdict({ word, tone, gist, problems, notes }) {
    byId('verdict-word').textContent = word;
    byId('verdict-word').classList.add(tone);
    byId('verdict-gist').append(
        gist,
        make('span', 'quiet', notes.length ? ` ${formatPlural(notes.length, 'note')}` : '')
    );
    byId('problems').append(...problems.map(problem => make('li', '', problem)));
    byId('notes').append(...notes.map(note => make('li', '', note)));
}

/** @param {Finding} finding */
function describeCores({ cores }) {
    const phrases = [...groupBy(cores, core => core.class)].map(([name, uses]) => {
        /** @type {(value: (use: Finding['cores'][0]) => number) => number} */
        const sum = value => uses.reduce((total, use) => total + value(use), 0);
        const kHz = sum(use => use.ns * (use.average_khz || 0)) / sum(use => (use.average_khz ? use.ns : 0));
        return `${formatDuration(sum(use => use.ns))} on ${name} cores${kHz ? ` at ${formatValue(kHz, 'kHz')}` : ''}`;
    });
    return phrases.length ? `Ran ${phrases.join(', ')}` : '';
}

/**
 * @param {PageData} data
 * @param {(place: number) => void} choose
 */
export function showFindings({ headlines, findings }, choose) {
    byId('headlines').append(...headlines.map(headline => make('p', '', headline)));
    const buttons = findings.map((finding, place) => {
        const { kind, count, ns, heading, text, evidence, contrast, allocation, advice } = finding;
        const size = ns ? `${formatPlural(count, SPAN_NOUNS.get(kind) || kind)}, ${formatDuration(ns)}` : '';
        return makeButton(
            '',
            () => choose(place),
            make('strong', kind === 'time' ? 'quiet' : '', heading || size),
            make('span', '', text),
            ...[evidence, contrast, allocation].filter(Boolean).map(line => make('span', 'evidence', line)),
            make('span', 'evidence when-chosen', describeCores(finding)),
            make('span', 'advice', advice)
        );
    });
    const items = buttons.map((button, place) =>
        Object.assign(make('li', '', button, make('code', '', findings[place].command)), {
            hidden: place >= FINDINGS_AT_FIRST,
        })
    );
    byId('findings').append(...items);
    const more = byId('more-findings');
    more.hidden = items.length <= FINDINGS_AT_FIRST;
    more.textContent = `Show ${formatPlural(items.length - FINDINGS_AT_FIRST, 'more finding')}`;
    more.addEventListener('click', () => {
        items.forEach(item => (item.hidden = false));
        buttons[FINDINGS_AT_FIRST].focus();
        more.hidden = true;
    });
    address.watch(['choice'], () => {
        const chosen = buttons.findIndex((_, place) => address.get('choice') === `finding_${place}`);
        press(byId('findings'), buttons[chosen]);
        if (chosen >= 0) items[chosen].hidden = false;
    });
}
