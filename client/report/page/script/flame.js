// The flame graph, with its search and inversion. Callers are at the top, and the heaviest box is at the left.
import { address, searchText } from './address.js';
import { bindKeys, byId, hideTip, inputById, make, showTip } from './dom.js';
import { formatShare, shortenName } from './format.js';
import { callerTree, invertedTree, matchesSearch, Stacks, THREAD_KIND } from './stacks.js';

const BOX_HEIGHT = 18;
const NARROWEST_BOX = 2;
const NARROWEST_LABEL = 24;
const LETTER_WIDTH = 7;
const TRUNK_SHARE = 0.9;
// Only rows this near the view are elements, so that a graph of any size is whole.
const SPARE_ROWS = 16;
// The search zooms until a match has this much of the width.
const MATCH_SHARE = 0.15;

/** @typedef {import('./stacks.js').Func} Func */

/**
 * @typedef {object} FlameSubject
 * @property {Stacks} stacks
 * @property {Float64Array[]} weights by path; the first set gives the widths
 * @property {string} rootName
 * @property {string} whenEmpty
 * @property {(sums: number[], func: Func) => string} colour
 * @property {(sums: number[], whole: number[]) => string} describe
 */

/**
 * @typedef {object} FlameNode
 * @property {import('./stacks.js').Box} box
 * @property {FlameNode | null} parent
 * @property {number} depth
 * @property {FlameNode[]} [children]
 */

/** @param {FlameNode} node */
function childrenOf(node) {
    node.children =
        node.children ||
        node.box
            .findChildren()
            .sort((a, b) => b.sums[0] - a.sums[0])
            .map(box => ({ box, parent: node, depth: node.depth + 1 }));
    return node.children;
}

/** @typedef {{left: number, width: number}} BoxPlace as parts of the whole width */

/** @type {(box: HTMLElement, depth: number, place: BoxPlace) => HTMLElement} */
function placeBox(box, depth, { left, width }) {
    Object.assign(box.style, { top: `${depth * BOX_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * width}%` });
    return box;
}

/**
 * Names a node in the address: its place among its siblings, after those of its callers.
 * @param {FlameNode} node
 */
function routeTo(node) {
    const places = [];
    for (; node.parent; node = node.parent) places.unshift(childrenOf(node.parent).indexOf(node));
    return places.join('.');
}

/**
 * Whether a node has any stack that matches the search. Their weights are the last set.
 * @param {FlameNode} node
 */
const leadsToMatch = ({ box: { sums } }) => sums[sums.length - 1] > 0;

export class Flame {
    constructor() {
        this.element = byId('flame');
        /** @type {FlameSubject} */
        this.subject = {
            stacks: new Stacks([], [0], [0]),
            weights: [new Float64Array(1)],
            rootName: '',
            whenEmpty: '',
            colour: () => '',
            describe: () => '',
        };
        /** @type {boolean[]} by function */
        this.matches = [];
        /** @type {Map<FlameNode, BoxPlace>} in order of depth, and then from the left */
        this.placed = new Map();
        /** @type {(BoxPlace & {count: number, depth: number})[]} */
        this.crowds = [];
        /** @type {Map<FlameNode, HTMLElement>} */
        this.drawn = new Map();
        this.drawnAt = this.height = 0;
        /** @type {FlameNode} */
        this.root = this.zoomed = this.cursor = this.makeRoot();
        this.listen();
        address.watch(['invert', 'search'], () => this.show(this.subject));
        address.watch(['zoom'], () => this.zoomAsAddressed());
        new ResizeObserver(() => this.layOut()).observe(this.element);
    }

    /** @returns {FlameNode} */
    makeRoot() {
        const { stacks, weights } = this.subject;
        const text = searchText();
        this.matches = stacks.functions.map(func => text !== '' && matchesSearch(func, text));
        const under = stacks.pathsUnder(this.matches);
        const matched = weights[0].map((weight, path) => weight * under[path]);
        const makeTree = address.get('invert') ? invertedTree : callerTree;
        return { box: makeTree(stacks, [...weights, matched]), parent: null, depth: 0 };
    }

    /** @param {FlameSubject} subject */
    show(subject) {
        this.subject = subject;
        inputById('invert').checked = address.get('invert') !== '';
        if (inputById('search').value !== address.get('search')) inputById('search').value = address.get('search');
        this.root = this.makeRoot();
        this.element.classList.toggle('searching', leadsToMatch(this.root));
        this.describeMatches('');
        this.zoomAsAddressed();
        this.scrollToRow(this.mostTellingRow());
    }

    /** That of a match, or of the leaves, or else where stacks part: the frames that nearly all share say little. */
    mostTellingRow() {
        const nodes = [...this.placed.keys()];
        const match = nodes.find(node => this.matches[node.box.leaf]);
        if (match) return match.depth;
        if (address.get('invert')) return this.zoomed.depth;
        return nodes.filter(node => node.box.sums[0] > TRUNK_SHARE * this.zoomed.box.sums[0]).length;
    }

    /** @param {number} depth */
    scrollToRow(depth) {
        this.element.scrollTop = BOX_HEIGHT * Math.round(depth - this.element.clientHeight / BOX_HEIGHT / 2);
        this.draw();
    }

    zoomAsAddressed() {
        const places = address.get('zoom').split('.').filter(Boolean).map(Number);
        this.zoomed = this.cursor = places.reduce((node, place) => childrenOf(node)[place] || node, this.root);
        this.layOut();
    }

    /** @param {FlameNode} node */
    zoom(node) {
        address.go({ zoom: routeTo(node) });
    }

    listen() {
        /** @param {Event} event */
        const nodeAt = event => [...this.drawn].filter(([, box]) => box === event.target).map(([node]) => node)[0];
        this.element.addEventListener('click', event => this.zoom(nodeAt(event) || this.zoomed));
        this.element.addEventListener('mouseleave', hideTip);
        this.element.addEventListener('mousemove', event => {
            const node = nodeAt(event);
            if (node) showTip(event, this.functionOf(node).name, [this.describe(node), this.functionOf(node).library]);
            else hideTip();
        });
        this.element.addEventListener('scroll', () => {
            if (Math.abs(this.element.scrollTop - this.drawnAt) > (SPARE_ROWS * BOX_HEIGHT) / 2) this.draw();
        });
        const search = inputById('search');
        search.addEventListener('input', () => address.adjust({ search: search.value }));
        search.addEventListener('keydown', event => event.key === 'Enter' && this.goToMatch(event.shiftKey ? -1 : 1));
        byId('invert').addEventListener('change', () => address.go({ invert: inputById('invert').checked ? '1' : '' }));

        /** @param {number} step */
        const beside = step => {
            const row = [...this.placed.keys()].filter(node => node.depth === this.cursor.depth);
            return row[row.indexOf(this.cursor) + step];
        };
        bindKeys(this.element, {
            arrowup: () => this.moveTo(this.cursor.parent),
            arrowdown: () => this.moveTo(childrenOf(this.cursor).find(child => this.placed.has(child))),
            arrowleft: () => this.moveTo(beside(-1)),
            arrowright: () => this.moveTo(beside(1)),
            enter: () => this.zoom(this.cursor),
            escape: () => this.zoom(this.root),
        });
    }

    /** @param {FlameNode | null | undefined} node */
    moveTo(node) {
        if (!node) return;
        const { scrollTop, clientHeight } = this.element;
        const top = node.depth * BOX_HEIGHT;
        this.cursor = node;
        this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + BOX_HEIGHT - clientHeight));
        this.draw();
    }

    /**
     * Goes through the outermost matches, from the heaviest, however narrow they are.
     * @param {number} step
     */
    goToMatch(step) {
        const found = [];
        for (const pending = [this.root]; pending.length;) {
            const node = /** @type {FlameNode} */ (pending.pop());
            if (this.matches[node.box.leaf]) found.push(node);
            else for (const child of childrenOf(node)) if (leadsToMatch(child)) pending.push(child);
        }
        if (!found.length) return;
        found.sort((a, b) => b.box.sums[0] - a.box.sums[0]);
        const last = found.indexOf(this.cursor);
        const place = ((last < 0 && step < 0 ? 0 : last) + step + found.length) % found.length;
        let around = found[place];
        while (around.parent && found[place].box.sums[0] >= MATCH_SHARE * around.parent.box.sums[0])
            around = around.parent;
        address.adjust({ zoom: routeTo(around) });
        this.cursor = found[place];
        this.scrollToRow(this.cursor.depth);
        this.describeMatches(`, ${place + 1} of ${found.length}`);
    }

    /** @param {string} more */
    describeMatches(more) {
        const { sums } = this.root.box;
        byId('matched').textContent = leadsToMatch(this.root)
            ? `${formatShare(sums[sums.length - 1], sums[0])} matches${more}`
            : searchText() && 'no match';
    }

    /** @param {FlameNode} node */
    functionOf(node) {
        return this.subject.stacks.functions[node.box.leaf] || { name: this.subject.rootName, library: '', kind: -1 };
    }

    /** @param {FlameNode} node */
    describe(node) {
        return this.subject.describe(node.box.sums, this.root.box.sums);
    }

    /**
     * Places each box that is wide enough to see. Those that are not make a crowd together, since a gap would look
     * like their caller's own time.
     */
    layOut() {
        /** @type {(BoxPlace & {node: FlameNode})[]} */
        const placed = [];
        for (let node = /** @type {FlameNode | null} */ (this.zoomed); node; node = node.parent)
            placed.unshift({ node, left: 0, width: 1 });
        this.crowds = [];
        const narrowest = NARROWEST_BOX / Math.max(1, this.element.clientWidth);
        for (let next = placed.length - 1; next < placed.length; next++) {
            let left = placed[next].left;
            const crowd = { count: 0, left, width: 0, depth: placed[next].node.depth + 1 };
            for (const node of childrenOf(placed[next].node)) {
                const width = node.box.sums[0] / this.zoomed.box.sums[0];
                if (width >= narrowest) {
                    placed.push({ node, left, width });
                    left += width;
                } else {
                    crowd.count++;
                    crowd.width += width;
                }
            }
            if (crowd.width >= narrowest) this.crowds.push({ ...crowd, left });
        }
        this.placed = new Map(this.root.box.sums[0] > 0 ? placed.map(place => [place.node, place]) : []);
        this.height = (placed[placed.length - 1].node.depth + 2) * BOX_HEIGHT;
        this.draw();
    }

    /**
     * @param {FlameNode} node
     * @param {number} room in pixels
     */
    makeBox(node, room) {
        const func = this.functionOf(node);
        const box = make('div', 'box', room >= NARROWEST_LABEL ? shortenName(func.name, room / LETTER_WIDTH) : '');
        box.classList.toggle('above', node.depth < this.zoomed.depth);
        box.classList.toggle('match', Boolean(this.matches[node.box.leaf]));
        box.classList.toggle('related', leadsToMatch(node));
        box.classList.toggle('thread', func.kind === THREAD_KIND);
        box.setAttribute('role', 'treeitem');
        box.setAttribute('aria-level', `${node.depth + 1}`);
        box.setAttribute('aria-label', func.name);
        box.setAttribute('aria-selected', `${node === this.cursor}`);
        if (node === this.cursor) box.id = 'flame-cursor';
        box.style.background = this.subject.colour(node.box.sums, func);
        return box;
    }

    draw() {
        const { clientWidth: pixels, clientHeight, scrollTop } = this.element;
        this.drawnAt = Math.max(0, Math.min(scrollTop, this.height - clientHeight));
        /** @param {number} depth */
        const isNear = depth =>
            Math.abs(depth * BOX_HEIGHT - this.drawnAt - clientHeight / 2) < clientHeight / 2 + SPARE_ROWS * BOX_HEIGHT;
        this.drawn.clear();
        for (const [node, place] of this.placed)
            if (isNear(node.depth))
                this.drawn.set(node, placeBox(this.makeBox(node, place.width * pixels), node.depth, place));
        const crowds = this.crowds
            .filter(crowd => this.placed.size && isNear(crowd.depth))
            .map(crowd => {
                const label = crowd.width * pixels >= 3 * NARROWEST_LABEL ? `${crowd.count} smaller` : '';
                return placeBox(make('div', 'crowd', label), crowd.depth, crowd);
            });
        this.element.style.setProperty('--graph-height', `${this.height}px`);
        this.element.replaceChildren(
            ...crowds,
            ...(this.placed.size ? this.drawn.values() : [make('p', '', this.subject.whenEmpty)])
        );
        this.element.setAttribute('aria-activedescendant', 'flame-cursor');
        byId('flame-status').textContent = this.placed.size
            ? `${this.functionOf(this.cursor).name}: ${this.describe(this.cursor)}`
            : '';
    }
}

/**
 * A function's name, which searches the flame graph for it.
 * @param {string} name
 */
export function makeSearchLink(name) {
    const link = make('button', 'link clip', name);
    link.title = name;
    link.addEventListener('click', event => {
        address.go({ search: name, zoom: '' });
        // From the keyboard, what has the focus stays in view.
        if (event.detail) byId('flame-card').scrollIntoView({ block: 'center' });
    });
    return link;
}
