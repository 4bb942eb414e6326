// Reads the tables that client/report/page/bundle.c packed.

/** @param {string} base64 */
async function inflate(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'));
    return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Each value is its distance from the one before, with the sign in the lowest bit, seven bits to a byte.
 * @param {Uint8Array} bytes
 * @param {number} offset
 * @param {Float64Array} column to fill
 * @returns {number} the offset after it
 */
function readColumn(bytes, offset, column) {
    for (let row = 0, value = 0; row < column.length; row++) {
        let byte = bytes[offset++];
        const negative = byte & 1;
        // By multiplying, since shifts stop at 32 bits.
        let size = (byte & 127) >> 1;
        for (let scale = 64; byte & 128; scale *= 128) {
            byte = bytes[offset++];
            size += (byte & 127) * scale;
        }
        column[row] = value += negative ? -size : size;
    }
    return offset;
}

/** @param {PageData} data */
export async function unpackTables(data) {
    const bytes = await inflate(data.packed);
    /** @type {Record<string, Record<string, number | Float64Array>>} */
    const tables = {};
    for (const [name, { count, offset, columns }] of Object.entries(data.tables)) {
        tables[name] = { count };
        let next = offset;
        for (const column of columns) next = readColumn(bytes, next, (tables[name][column] = new Float64Array(count)));
    }
    return /** @type {Tables} */ (/** @type {unknown} */ (tables));
}
