// A table that sorts by any column, and shows more rows when asked.
import { byId, make, makeButton } from './dom.js';
import { formatCount } from './format.js';

const ROWS_AT_FIRST = 30;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {'figure' | 'name' | 'aside'} kind figures sort from the largest, and the others from A
 * @property {(row: Row) => number | string} key
 * @property {(row: Row) => Node | string} cell
 */

/** @template Row */
export class SortableTable {
    /**
     * @param {string} title
     * @param {Column<Row>[]} columns
     * @param {number} sortedBy a column, or -1 to keep the rows' own order
     */
    constructor(title, columns, sortedBy) {
        this.columns = columns;
        this.sortedBy = sortedBy;
        this.descending = true;
        this.shown = ROWS_AT_FIRST;
        /** @type {Row[]} */
        this.rows = [];
        this.title = make('h2', '', title);
        this.headings = columns.map((column, place) =>
            make(
                'th',
                column.kind,
                makeButton('link', () => this.sortBy(place), column.heading)
            )
        );
        this.body = make('tbody', '');
        this.more = makeButton('', () => {
            const next = this.shown;
            this.shown *= 4;
            this.draw();
            // The button may be gone now.
            const [link] = [...this.body.rows[next].querySelectorAll('button'), ...table.querySelectorAll('button')];
            link.focus({ preventScroll: true });
        });
        const table = make('table', '', make('thead', '', make('tr', '', ...this.headings)), this.body);
        byId('tables').append(make('section', 'card', make('div', 'bar', this.title), table, this.more));
    }

    /** @param {number} place */
    sortBy(place) {
        this.descending = place === this.sortedBy ? !this.descending : this.columns[place].kind === 'figure';
        this.sortedBy = place;
        this.show(this.rows);
    }

    /** @param {Row[]} rows */
    show(rows) {
        const column = this.columns[this.sortedBy];
        const sign = this.descending ? -1 : 1;
        this.rows = !column
            ? rows
            : rows
                  .map(row => ({ row, key: column.key(row) }))
                  .sort((a, b) => (a.key < b.key ? -sign : a.key > b.key ? sign : 0))
                  .map(({ row }) => row);
        this.draw();
    }

    draw() {
        const order = this.descending ? 'descending' : 'ascending';
        this.headings.forEach((heading, place) =>
            heading.setAttribute('aria-sort', place === this.sortedBy ? order : 'none')
        );
        const [focused] = this.body.querySelectorAll(':focus');
        this.body.replaceChildren();
        for (const row of this.rows.slice(0, this.shown))
            this.body.append(make('tr', '', ...this.columns.map(column => make('td', column.kind, column.cell(row)))));
        const twin = focused && [...this.body.querySelectorAll('button')].find(link => link.isEqualNode(focused));
        if (twin) twin.focus();
        this.more.hidden = this.rows.length <= this.shown;
        this.more.textContent = `Show more of the ${formatCount(this.rows.length)}`;
    }
}

/**
 * @template {{library?: string}} Row
 * @returns {Column<Row>}
 */
export function libraryColumn() {
    /** @param {Row} row */
    const baseName = row => (row.library || '').replace(/.*\//, '');
    return {
        heading: 'Library',
        kind: 'aside',
        key: baseName,
        cell: row => Object.assign(make('span', 'quiet clip', baseName(row)), { title: row.library || '' }),
    };
}
