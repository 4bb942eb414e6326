// The page of one recording. Whatever is chosen in one part, the others show.
import { address } from './address.js';
import { setUpChoiceBar } from './choicebar.js';
import { Choices } from './choices.js';
import { Costs } from './costs.js';
import { showLists } from './lists.js';
import { Recording } from './recording.js';
import { showFindings, showVerdict } from './summary.js';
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
    setUpChoiceBar(recording, choices);
    new Costs(recording, choices);
    const timeline = new Timeline(recording, choices);

    /**
     * Chooses something from outside the timeline, and brings it into view there.
     * @param {Choice} choice
     * @param {import('./address.js').StateChanges} more
     */
    const goTo = (choice, more) => address.go({ choice: choice.key, view: timeline.viewAround(choice), ...more });
    showFindings(data, place => {
        const choice = choices.finding(place);
        const thread = recording.threads[choice.parts[0].thread];
        const moves = thread && choices.pid && thread.pid !== choices.pid;
        // An earlier process, measure or search could hide what the finding is about.
        goTo(choice, { process: moves ? `${thread.pid}` : address.get('process'), measure: '', search: '', zoom: '' });
    });
    showLists(recording, choices, goTo);
}
