// Builds the page's elements. Names from a recording only ever become text nodes; nothing is parsed as HTML.

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = id => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    element.append(...children);
    return element;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {...(Node | string)} children
 */
export function makeButton(className, action, ...children) {
    const button = make('button', className, ...children);
    button.type = 'button';
    button.addEventListener('click', action);
    return button;
}

/**
 * Marks one of the buttons inside an element as pressed, or with null none.
 * @param {HTMLElement} group
 * @param {Element | null} pressed
 */
export function press(group, pressed) {
    group.querySelectorAll('button').forEach(button => button.setAttribute('aria-pressed', `${button === pressed}`));
}

/** @param {[string, string][]} entries each a colour, and what it means */
export function makeLegend(entries) {
    return entries.map(([colour, meaning]) => {
        const swatch = make('i', '');
        swatch.style.background = colour;
        return make('span', '', swatch, meaning);
    });
}

/**
 * @param {MouseEvent} event
 * @param {string} title
 * @param {string[]} details
 */
export function showTip(event, title, details) {
    const tip = byId('tip');
    const margin = 14;
    tip.replaceChildren(make('strong', '', title), ...details.map(line => make('p', 'quiet', line)));
    tip.hidden = false;
    tip.style.left = '0';
    const below = event.clientY + margin + tip.offsetHeight < innerHeight;
    tip.style.top = `${below ? event.clientY + margin : event.clientY - margin - tip.offsetHeight}px`;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + margin, innerWidth - tip.offsetWidth - 2 * margin))}px`;
}

export function hideTip() {
    byId('tip').hidden = true;
}

/**
 * Runs what a key stands for, and leaves the browser's own shortcuts alone.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions by the key's name in lower case
 */
export function bindKeys(element, actions) {
    element.addEventListener('keydown', event => {
        const action = actions[event.key.toLowerCase()];
        const typing = event.target instanceof HTMLInputElement && event.target.type === 'search';
        if (!action || typing || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        action();
    });
}

/**
 * The same number for the same text, so that a name keeps its colour.
 * @param {string} text
 */
export function hashText(text) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return hash >>> 8;
}
