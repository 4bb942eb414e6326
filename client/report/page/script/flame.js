// The flame graph, with its search and inversion. Callers are at the top, and the heaviest box is at the left.
import { bindKeys, byId, hideTip, inputById, make, showTip } from './dom.js';
import { formatShare, shortenName } from './format.js';
import { callerTree, invertedTree } from './stacks.js';

const BOX_HEIGHT = 18;
const NARROWEST_BOX = 2;
const NARROWEST_LABEL = 24;
const LETTER_WIDTH = 7;
const TRUNK_SHARE = 0.9;
const MOST_BOXES = 6000;

/** @typedef {import('./stacks.js').Func} Func */

/**
 * @typedef {object} FlameSubject
 * @property {import('./stacks.js').Stacks} stacks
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

/** @type {(box: HTMLElement, depth: number, left: number, width: number) => HTMLElement} */
function placeBox(box, depth, left, width) {
    Object.assign(box.style, { top: `${depth * BOX_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * width}%` });
    return box;
}

export class Flame {
    /** @param {FlameSubject} subject */
    constructor(subject) {
        this.element = byId('flame');
        this.search = inputById('search');
        this.subject = subject;
        /** @type {Map<FlameNode, HTMLElement>} in order of depth, and then from the left */
        this.drawn = new Map();
        /** @type {FlameNode} */
        this.root = this.zoomed = this.cursor = this.makeRoot();
        this.listen();
        new ResizeObserver(() => this.draw()).observe(this.element);
    }

    /** @returns {FlameNode} */
    makeRoot() {
        const makeTree = inputById('invert').checked ? invertedTree : callerTree;
        return { box: makeTree(this.subject.stacks, this.subject.weights), parent: null, depth: 0 };
    }

    /** @param {FlameSubject} subject */
    show(subject) {
        this.subject = subject;
        this.root = this.makeRoot();
        this.zoom(this.root);
        this.scrollToBranches();
    }

    /** The outer frames that nearly all stacks share say little, and can fill the view. */
    scrollToBranches() {
        const trunk = [...this.drawn.keys()].filter(node => node.box.sums[0] > TRUNK_SHARE * this.root.box.sums[0]);
        this.element.scrollTop = trunk.length * BOX_HEIGHT - this.element.clientHeight / 2;
    }

    /** @param {FlameNode} node */
    zoom(node) {
        this.zoomed = this.cursor = node;
        this.draw();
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
        this.search.addEventListener('input', () => this.draw());
        byId('invert').addEventListener('change', () => this.show(this.subject));

        /** @param {number} step */
        const beside = step => {
            const row = [...this.drawn.keys()].filter(node => node.depth === this.cursor.depth);
            return row[row.indexOf(this.cursor) + step];
        };
        bindKeys(this.element, {
            arrowup: () => this.moveTo(this.cursor.parent),
            arrowdown: () => this.moveTo(childrenOf(this.cursor).find(child => this.drawn.has(child))),
            arrowleft: () => this.moveTo(beside(-1)),
            arrowright: () => this.moveTo(beside(1)),
            enter: () => this.zoom(this.cursor),
            escape: () => this.zoom(this.root),
        });
    }

    /** @param {FlameNode | null | undefined} node */
    moveTo(node) {
        const box = node && this.drawn.get(node);
        if (node && box) {
            this.cursor = node;
            this.markCursor();
            box.scrollIntoView({ block: 'nearest' });
        }
    }

    markCursor() {
        this.drawn.forEach((box, node) => {
            if (node === this.cursor || box.id) {
                box.id = node === this.cursor ? 'flame-cursor' : '';
                box.setAttribute('aria-selected', `${node === this.cursor}`);
            }
        });
        this.element.setAttribute('aria-activedescendant', 'flame-cursor');
        byId('flame-status').textContent = this.drawn.size
            ? `${this.functionOf(this.cursor).name}: ${this.describe(this.cursor)}`
            : '';
    }

    /** @param {FlameNode} node */
    functionOf(node) {
        return this.subject.stacks.functions[node.box.leaf] || { name: this.subject.rootName, library: '', kind: -1 };
    }

    /** @param {FlameNode} node */
    describe(node) {
        return this.subject.describe(node.box.sums, this.root.box.sums);
    }

    /** Says how much the search matches, and returns whether each function does. */
    match() {
        const { stacks, weights } = this.subject;
        const text = this.search.value.trim().toLowerCase();
        const matches = text ? stacks.functions.map(func => func.name.toLowerCase().includes(text)) : [];
        const weight = text ? stacks.weightUnder(weights[0], matches) : 0;
        byId('matched').textContent = weight
            ? `${formatShare(weight, this.root.box.sums[0])} matches`
            : text && 'no match';
        this.element.classList.toggle('searching', weight > 0);
        return matches;
    }

    /**
     * Each box that is wide enough to see, with its place as parts of the whole width. Those that are not make a
     * crowd together, since a gap would look like their caller's own time.
     */
    layOut() {
        /** @type {{node: FlameNode, left: number, width: number}[]} */
        const placed = [];
        for (let node = /** @type {FlameNode | null} */ (this.zoomed); node; node = node.parent)
            placed.unshift({ node, left: 0, width: 1 });
        const crowds = [];
        const narrowest = NARROWEST_BOX / Math.max(1, this.element.clientWidth);
        for (let next = placed.length - 1; next < placed.length && placed.length < MOST_BOXES; next++) {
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
            if (crowd.width >= narrowest) crowds.push({ ...crowd, left });
        }
        return { placed, crowds };
    }

    draw() {
        const matches = this.match();
        const pixels = this.element.clientWidth;
        this.drawn.clear();
        const { placed, crowds } = this.root.box.sums[0] > 0 ? this.layOut() : { placed: [], crowds: [] };
        for (const { node, left, width } of placed) {
            const func = this.functionOf(node);
            const room = width * pixels;
            const box = make('div', 'box', room >= NARROWEST_LABEL ? shortenName(func.name, room / LETTER_WIDTH) : '');
            box.classList.toggle('above', node.depth < this.zoomed.depth);
            box.classList.toggle('match', Boolean(matches[node.box.leaf]));
            box.setAttribute('role', 'treeitem');
            box.setAttribute('aria-level', `${node.depth + 1}`);
            box.setAttribute('aria-label', func.name);
            box.style.background = this.subject.colour(node.box.sums, func);
            this.drawn.set(node, placeBox(box, node.depth, left, width));
        }
        const crowdBoxes = crowds.map(({ count, depth, left, width }) => {
            const label = width * pixels >= 3 * NARROWEST_LABEL ? `${count} smaller` : '';
            return placeBox(make('div', 'crowd', label), depth, left, width);
        });
        this.element.replaceChildren(
            ...crowdBoxes,
            ...(this.drawn.size ? this.drawn.values() : [make('p', '', this.subject.whenEmpty)])
        );
        this.markCursor();
    }
}

/**
 * A function's name, which searches the flame graph for it.
 * @param {string} name
 */
export function makeSearchLink(name) {
    const link = make('button', 'link clip', name);
    link.title = name;
    link.addEventListener('click', () => {
        inputById('search').value = name;
        byId('search').dispatchEvent(new Event('input'));
        byId('flame-card').scrollIntoView({ block: 'center' });
    });
    return link;
}
