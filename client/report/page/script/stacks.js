// Call paths as a tree, and what a set of weights on them adds up to.

/** @typedef {{name: string, library: string, kind: number}} Func */

/** As in client/report/page/stacks.c, and then what only the page makes. */
export const CODE_KINDS = ['Own code', 'System library', 'Java framework', 'Kernel', 'Not code', 'Slice', 'Thread'];
export const OWN_KIND = 0;
export const NOT_CODE_KIND = 4;
export const SLICE_KIND = 5;
export const THREAD_KIND = 6;

export class Stacks {
    /**
     * @param {Func[]} functions
     * @param {ArrayLike<number>} callers of each path; each is lower than its own place, but for path 0
     * @param {ArrayLike<number>} leaves each path's innermost function
     */
    constructor(functions, callers, leaves) {
        this.functions = functions;
        this.count = callers.length;
        this.caller = Int32Array.from(callers);
        this.leaf = Int32Array.from(leaves);
        // 0 ends these lists.
        this.firstCallee = new Int32Array(this.count);
        this.sibling = new Int32Array(this.count);
        for (let path = this.count - 1; path > 0; path--) {
            this.sibling[path] = this.firstCallee[this.caller[path]];
            this.firstCallee[this.caller[path]] = path;
        }
    }

    /**
     * @param {PageData} data
     * @param {Tables} tables
     */
    static ofSamples({ texts }, { functions, paths }) {
        return new Stacks(
            Array.from(functions.name, (name, row) => ({
                name: texts[name],
                library: texts[functions.library[row]],
                kind: functions.kind[row],
            })),
            paths.caller,
            paths.function
        );
    }

    /**
     * Each path's weight with all that it calls.
     * @param {Float64Array} own
     */
    totals(own) {
        const totals = own.slice();
        for (let path = this.count - 1; path > 0; path--) totals[this.caller[path]] += totals[path];
        return totals;
    }

    /**
     * Self and total by function. A recursive function counts once in a stack.
     * @param {Float64Array} own
     */
    byFunction(own) {
        const totals = this.totals(own);
        const [self, total, open] = [0, 0, 0].map(() => new Float64Array(this.functions.length));
        // A negative entry is the way back out of a path.
        for (const pending = [0]; pending.length;) {
            const path = Number(pending.pop());
            if (path < 0) {
                open[this.leaf[-path]]--;
                continue;
            }
            if (path > 0) {
                self[this.leaf[path]] += own[path];
                total[this.leaf[path]] += open[this.leaf[path]]++ ? 0 : totals[path];
                pending.push(-path);
            }
            for (let callee = this.firstCallee[path]; callee; callee = this.sibling[callee]) {
                if (totals[callee] > 0) pending.push(callee);
            }
        }
        return { self, total };
    }

    /**
     * Whether each path has any of some functions.
     * @param {boolean[]} wanted by function
     */
    pathsUnder(wanted) {
        const under = new Uint8Array(this.count);
        for (let path = 1; path < this.count; path++)
            under[path] = under[this.caller[path]] | Number(wanted[this.leaf[path]]);
        return under;
    }
}

/** Makes the paths of one choice, and their weights. */
export class StackBuilder {
    constructor() {
        /** @type {Func[]} */
        this.functions = [];
        /** @type {Map<Func | string, number>} */
        this.ids = new Map();
        /** @type {Map<number, number>[]} by path, and then by function */
        this.callees = [];
        this.callers = [0];
        this.leaves = [0];
        this.own = [0];
    }

    /**
     * The path that goes on from another into a function.
     * @param {number} caller
     * @param {Func} func
     * @param {Func | string} identity equal for what is one function
     */
    enter(caller, func, identity = func) {
        if (!this.ids.has(identity)) this.ids.set(identity, this.functions.push(func) - 1);
        const id = Number(this.ids.get(identity));
        const callees = (this.callees[caller] = this.callees[caller] || new Map());
        if (!callees.has(id)) {
            callees.set(id, this.callers.push(caller) - 1);
            this.leaves.push(id);
            this.own.push(0);
        }
        return Number(callees.get(id));
    }

    /**
     * The same, into what is no function: a thread, a slice or a state.
     * @param {number} caller
     * @param {string} name
     */
    enterNamed(caller, name, kind = NOT_CODE_KIND, library = '') {
        return this.enter(caller, { name, library, kind }, `${kind}${name}`);
    }

    /**
     * @param {number} caller
     * @param {import('./recording.js').Thread} thread
     */
    enterThread(caller, thread) {
        return this.enterNamed(caller, thread.label, THREAD_KIND, thread.process);
    }

    finish() {
        return { stacks: new Stacks(this.functions, this.callers, this.leaves), own: Float64Array.from(this.own) };
    }
}

/**
 * Whether a function's name or library has the text.
 * @param {{name: string, library?: string}} func
 * @param {string} text in lower case
 */
export const matchesSearch = ({ name, library = '' }, text) =>
    name.toLowerCase().includes(text) ||
    // An app's folder has its package and random letters, which would match all in it.
    library.replace(/^\/data\/app\/.*?\/(?=base\.|split_|lib\/|oat\/)/, '').toLowerCase().includes(text);

/**
 * A box of a flame graph. Most are too narrow ever to be seen, so its children are found only when asked for.
 * @typedef {object} Box
 * @property {number} leaf its function, or -1 for the root
 * @property {number[]} sums of each set of weights
 * @property {() => Box[]} findChildren
 */

/**
 * From the outermost callers down.
 * @param {Stacks} stacks
 * @param {Float64Array[]} weights
 */
export function callerTree(stacks, weights) {
    const totals = weights.map(own => stacks.totals(own));
    /** @type {(path: number) => Box} */
    const boxOf = path => ({
        leaf: path ? stacks.leaf[path] : -1,
        sums: totals.map(total => total[path]),
        findChildren() {
            const children = [];
            for (let callee = stacks.firstCallee[path]; callee; callee = stacks.sibling[callee]) {
                if (totals[0][callee] > 0) children.push(boxOf(callee));
            }
            return children;
        },
    });
    return boxOf(0);
}

/**
 * From the innermost functions out to their callers.
 * @param {Stacks} stacks
 * @param {Float64Array[]} weights
 */
export function invertedTree(stacks, weights) {
    /**
     * `paths` are those with weight in the box, and `rests` what is left of each beyond it.
     * @type {(leaf: number, paths: number[], rests: number[]) => Box}
     */
    const boxOf = (leaf, paths, rests) => ({
        leaf,
        sums: weights.map(own => paths.reduce((sum, path) => sum + own[path], 0)),
        findChildren() {
            /** @type {Map<number, {paths: number[], rests: number[]}>} */
            const groups = new Map();
            rests.forEach((rest, place) => {
                if (!rest) return;
                const group = groups.get(stacks.leaf[rest]) || { paths: [], rests: [] };
                if (group.paths.push(paths[place]) === 1) groups.set(stacks.leaf[rest], group);
                group.rests.push(stacks.caller[rest]);
            });
            return Array.from(groups, ([next, group]) => boxOf(next, group.paths, group.rests));
        },
    });
    const used = [];
    for (let path = 0; path < stacks.count; path++) {
        if (weights[0][path] > 0) used.push(path);
    }
    return boxOf(-1, used, used);
}
