// The page of one recording. Whatever is chosen in one part, the others show.
import { Choices } from './choices.js';
import { Costs } from './costs.js';
import { byId, press } from './dom.js';
import { showLists } from './lists.js';
import { Recording } from './recording.js';
import { showChoice, showFindings, showVerdict } from './summary.js';
import { Timeline } from './timeline.js';

/**
 * @param {PageData} data
 * @param {Tables} tables
 */
export function showReport(data, tables) {
    const { trusted, problems, notes } = data.quality;
    showVerdict(
        trusted
            ? { word: 'Trusted', tone: 'good', gist: 'Nothing is missing that would mislead.', problems, notes }
            : { word: 'Not trusted', tone: 'bad', gist: 'These figures may mislead.', problems, notes }
    );

    const recording = new Recording(data, tables);
    const choices = new Choices(recording);
    const everything = choices.thread(-1);
    const costs = new Costs(recording, everything);
    const timeline = new Timeline(recording, choices, choose);

    /**
     * @param {Choice} choice
     * @param {HTMLElement | null} button that chose it, if the timeline did not
     */
    function choose(choice, button = null) {
        press(byId('list'), button);
        press(byId('findings'), button);
        showChoice(recording, choice);
        timeline.show(choice, button !== null);
        costs.show(choice);
    }

    showFindings(data, (finding, button) => choose(choices.finding(finding), button));
    showLists(recording, choices, choose);
    showChoice(recording, everything);
    byId('clear-choice').addEventListener('click', () => choose(everything, byId('clear-choice')));
}
