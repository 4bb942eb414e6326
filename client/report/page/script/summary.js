// What the page leads with: the verdict and the findings. And the bar that says what is chosen.
import { byId, inputById, make, makeButton, makeLegend } from './dom.js';
import { formatDuration, formatPlural } from './format.js';
import { STATE_NAMES } from './recording.js';
import { overlap } from './search.js';

const FINDINGS_AT_FIRST = 3;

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

/**
 * @param {PageData} data
 * @param {(finding: Finding, button: HTMLElement) => void} choose
 */
export function showFindings({ headlines, findings }, choose) {
    byId('headlines').append(...headlines.map(headline => make('p', '', headline)));
    const items = findings.map((finding, place) => {
        const button = makeButton(
            '',
            () => choose(finding, button),
            make('strong', '', finding.size),
            make('span', '', finding.text),
            make('span', 'evidence', finding.evidence)
        );
        return Object.assign(make('li', '', button, make('code', '', finding.command)), {
            hidden: place >= FINDINGS_AT_FIRST,
        });
    });
    byId('findings').append(...items);
    const more = byId('more-findings');
    more.hidden = items.length <= FINDINGS_AT_FIRST;
    more.textContent = `Show ${formatPlural(items.length - FINDINGS_AT_FIRST, 'more finding')}`;
    more.addEventListener('click', () => {
        items.forEach(item => (item.hidden = false));
        items[FINDINGS_AT_FIRST].getElementsByTagName('button')[0].focus();
        more.hidden = true;
    });
}

/**
 * The time in each state, and last the time that is unknown. Empty if all of it is.
 * @param {import('./recording.js').Recording} recording
 * @param {Part} part
 */
function splitByState({ threads, tables: { states } }, part) {
    const times = STATE_NAMES.map(() => 0);
    for (const row of part.thread < 0 ? [] : threads[part.thread].states)
        times[states.state[row]] += overlap(part, states.start[row], states.end[row]);
    const known = times.reduce((sum, time) => sum + time);
    return known ? [...times, part.end - part.start - known] : [];
}

/**
 * @param {import('./recording.js').Recording} recording
 * @param {Choice} choice
 */
export function showChoice(recording, choice) {
    const details = choice.details.join(' · ');
    byId('choice-text').replaceChildren(make('strong', 'clip', choice.title), make('span', 'quiet clip', details));
    byId('choice-text').title = `${choice.title}\n${details}`;
    inputById('clear-choice').disabled = inputById('zoom-choice').disabled = choice.kind === 'all';

    // Of the first thread alone: a server's time is inside its caller's.
    const { thread } = choice.parts[0];
    const splits = choice.parts.filter(part => part.thread === thread).map(part => splitByState(recording, part));
    const shares = [...STATE_NAMES, 'unknown']
        .map((name, state) => ({ name, time: splits.reduce((sum, split) => sum + (split[state] || 0), 0) }))
        .filter(({ time }) => time);
    const bars = shares.map(({ name, time }) => {
        const bar = make('span', '');
        Object.assign(bar.style, { flex: `${time}`, background: `var(--${name})` });
        return bar;
    });
    const legend = makeLegend(shares.map(({ name, time }) => [`var(--${name})`, `${name} ${formatDuration(time)}`]));
    if (choice.parts.some(part => part.thread !== thread))
        legend.unshift(make('span', '', `${recording.threads[thread].name}:`));
    byId('choice-states').replaceChildren(
        ...(bars.length ? [make('div', 'split', ...bars), make('div', 'legend', ...legend)] : [])
    );
}
