// The page's state, kept after the # of its address so that it lasts through a reload, Back and a copied link.
// Whatever the user does changes the address, and each part of the page draws what the address says.

/**
 * @typedef {'process' | 'choice' | 'view' | 'list' | 'within' | 'measure' | 'invert' | 'perFrame' | 'search' | 'zoom'
 *     | 'theme'} StateKey
 */
/** @typedef {Partial<Record<StateKey, string>>} StateChanges an empty value is the default */

// Browsers limit how often a page may change its address.
const SAVE_DELAY_MS = 200;

/** @type {[StateKey, StateKey[]][]} what loses its meaning when any of the others changes */
const DEPENDENT_STATE = [
    ['zoom', ['process', 'choice', 'measure', 'invert']],
    ['within', ['process', 'choice', 'list']],
];

class Address {
    constructor() {
        this.state = new URLSearchParams(location.hash.slice(1));
        /** @type {{keys: StateKey[], seen: string, draw: () => void}[]} */
        this.watchers = [];
        this.saveTimer = 0;
        addEventListener('hashchange', () => {
            clearTimeout(this.saveTimer);
            this.saveTimer = 0;
            this.state = new URLSearchParams(location.hash.slice(1));
            this.notify();
        });
    }

    /** @param {StateKey} key */
    get(key) {
        return this.state.get(key) || '';
    }

    /**
     * Calls `draw` now, and whenever one of the keys has changed.
     * @param {StateKey[]} keys
     * @param {() => void} draw
     */
    watch(keys, draw) {
        this.watchers.push({ keys, seen: '', draw });
        this.notify();
    }

    notify() {
        for (const watcher of this.watchers) {
            const values = JSON.stringify(watcher.keys.map(key => this.get(key)));
            if (values === watcher.seen) continue;
            watcher.seen = values;
            watcher.draw();
        }
    }

    /**
     * @param {StateChanges} changes
     * @returns {boolean} whether anything is different
     */
    change(changes) {
        const before = `${this.state}`;
        for (const [key, others] of DEPENDENT_STATE)
            if (others.some(other => other in changes && changes[other] !== this.get(other))) this.state.delete(key);
        for (const [key, value] of Object.entries(changes)) {
            if (value) this.state.set(key, value);
            else this.state.delete(key);
        }
        return `${this.state}` !== before;
    }

    /** @param {'pushState' | 'replaceState'} method */
    save(method) {
        clearTimeout(this.saveTimer);
        this.saveTimer = 0;
        try {
            history[method](null, '', `#${this.state}`);
        } catch (error) {
            // A sandboxed frame, as in some CI servers, has no address to change. The page works without.
        }
    }

    /**
     * A step that Back undoes.
     * @param {StateChanges} changes
     */
    go(changes) {
        if (this.saveTimer) this.save('replaceState');
        if (this.change(changes)) this.save('pushState');
        this.notify();
    }

    /**
     * One of many small changes, such as those of panning or typing, which belong to the last step.
     * @param {StateChanges} changes
     */
    adjust(changes) {
        if (!this.change(changes)) return;
        this.saveTimer = this.saveTimer || setTimeout(() => this.save('replaceState'), SAVE_DELAY_MS);
        this.notify();
    }
}

export const address = new Address();

/** What is searched for, as it is matched. */
export const searchText = () => address.get('search').trim().toLowerCase();
