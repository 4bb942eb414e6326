// Starts the page.
import { address } from './address.js';
import { showComparison } from './comparison.js';
import { bindKeys, byId } from './dom.js';
import { showReport } from './report.js';
import { unpackTables } from './unpack.js';

/** Follows the system's choice, and the button. */
function setUpTheme() {
    const system = matchMedia('(prefers-color-scheme: dark)');
    const isDark = () => (address.get('theme') ? address.get('theme') === 'dark' : system.matches);
    const apply = () => {
        document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
        byId('theme').textContent = isDark() ? 'Light' : 'Dark';
    };
    address.watch(['theme'], apply);
    system.addEventListener('change', apply);
    byId('theme').addEventListener('click', () => address.go({ theme: isDark() ? 'light' : 'dark' }));
}

function setUpKeys() {
    const showKeys = () => /** @type {HTMLDialogElement} */ (byId('keys')).showModal();
    byId('show-keys').addEventListener('click', showKeys);
    bindKeys(document.body, { '?': showKeys, '/': () => byId('search').focus() });
}

async function startPage() {
    setUpTheme();
    setUpKeys();
    /** @type {PageData} */
    const data = JSON.parse(byId('data').textContent || '');
    const tables = await unpackTables(data);
    document.title = `${data.title} – perfd`;
    byId('title').textContent = data.title;
    byId('facts').textContent = data.facts.join(' · ');
    document.getElementsByTagName('main')[0].hidden = false;
    if (data.comparison) {
        document.querySelectorAll('[data-only=report]').forEach(part => part.remove());
        showComparison(data, data.comparison, tables);
    } else {
        showReport(data, tables);
    }
}

startPage()
    .finally(() => document.body.removeAttribute('aria-busy'))
    .catch(error => {
        byId('title').textContent = `This page cannot be shown: ${error}`;
        throw error;
    });
