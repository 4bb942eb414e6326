// Figures as perfctl writes them.

/** @type {Record<string, [number, string][]>} */
const SCALES = {
    ns: [
        [1e9, ' s'],
        [1e6, ' ms'],
        [1e3, ' µs'],
        [1, ' ns'],
    ],
    kHz: [
        [1e6, ' GHz'],
        [1e3, ' MHz'],
        [1, ' kHz'],
    ],
    bytes: [
        [2 ** 30, ' GiB'],
        [2 ** 20, ' MiB'],
        [2 ** 10, ' KiB'],
        [1, ' B'],
    ],
    percent: [[1, '%']],
    millicelsius: [[1e3, ' °C']],
    count: [
        [1e12, ' T'],
        [1e9, ' G'],
        [1e6, ' M'],
        [1, ''],
    ],
};

/**
 * @param {number} value
 * @param {string} unit any that is not in SCALES is a count
 */
export function formatValue(value, unit) {
    if (value === 0) return '0';
    const scales = Object.keys(SCALES).includes(unit) ? SCALES[unit] : SCALES.count;
    const [scale, suffix] = scales.find(([least]) => Math.abs(value) >= least) || scales[scales.length - 1];
    const size = Math.abs(value / scale);
    if (size >= 100 || (scale === 1 && Number.isInteger(value))) return formatCount(value / scale) + suffix;
    return (value / scale).toFixed(size >= 10 ? 1 : 2) + suffix;
}

const WITH_COMMAS = new Intl.NumberFormat('en-US');

/** @param {number} count */
export const formatCount = count => WITH_COMMAS.format(Math.round(count));

/** @param {number} ns */
export const formatDuration = ns => formatValue(ns, 'ns');

/**
 * @param {number} count
 * @param {string} noun
 */
export const formatPlural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

/**
 * A moment, with enough digits to tell it from one `step` away.
 * @param {number} ns
 */
export function formatMoment(ns, step = 1e6) {
    return `${(ns / 1e9).toFixed(Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(step) - 1e-9))))} s`;
}

/**
 * It is 0.0% or 100.0% only if it is exactly that.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;
    if (part > 0 && percent < 0.05) return '<0.1%';
    return percent >= 99.95 && percent < 100 - 1e-9 ? '>99.9%' : `${percent.toFixed(1)}%`;
}

/**
 * @param {number} value
 * @param {string} text of its size
 */
export const withSign = (value, text) => (value > 0 ? '+' : value < 0 ? '−' : '') + text;

/**
 * A slice's name without what differs from frame to frame.
 * @param {string} name
 */
export const withoutNumbers = name => name.replace(/\b\d+(\.\d+)?\b/g, '#');

// Methods that say nothing without their class.
const COMMON_METHODS = /^(run|call|invoke\w*|accept|apply|get|init|execute|handleMessage|operator\(\))$/;

/**
 * A function's or a slice's name in about this many letters. Its parameters go first, and then its outer scopes.
 * @param {string} name
 * @param {number} room
 */
export function shortenName(name, room) {
    if (name.length <= room) return name;
    // Words, as in a slice's name, are not scopes.
    if (/^[^(<]* /.test(name)) return name.replace(/\b([a-z]\w*\.)+(?=[A-Z])/g, '');
    let short = name
        .replace(/^([AH]IDL::.*)::(\w*client|\w*server|passthrough)$/i, '$1')
        .replace('(anonymous namespace)::', '')
        .replace(/(\w|>)\(.*\)( const)?$/, '$1');
    for (let scope; short.length > room && (scope = /^[\w$]+(::|\.)(?!so\b)(?=[A-Za-z_~])/.exec(short));) {
        const rest = short.slice(scope[0].length);
        if (COMMON_METHODS.test(rest)) break;
        short = rest;
    }
    return short;
}
