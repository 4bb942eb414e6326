// Finding rows of a table.

/**
 * The first place from `low` up to `high` that passes a test, which all later ones must pass too; else `high`.
 * @param {number} low
 * @param {number} high
 * @param {(place: number) => boolean} passes
 */
export function firstThat(low, high, passes) {
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (passes(middle)) high = middle;
        else low = middle + 1;
    }
    return low;
}

/** @param {{count: number}} table */
export const allRows = table => Array.from({ length: table.count }, (_, row) => row);

/**
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf
 * @returns {Map<Key, Item[]>} each group in the items' order
 */
export function groupBy(items, keyOf) {
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        const group = groups.get(key);
        if (group) group.push(item);
        else groups.set(key, [item]);
    }
    return groups;
}

/**
 * @param {{start: number, end: number}} range
 * @param {number} start
 * @param {number} end
 */
export const overlap = (range, start, end) => Math.max(0, Math.min(end, range.end) - Math.max(start, range.start));
