"""Writes the page of a recording, and reads and works its parts in a browser."""
import json
import re

from support.perfctl import perfctl

# Of the timeline's canvas.
LABEL_WIDTH = 240
DATA = re.compile(r'(?<=<script id="data" type="application/json">).*?(?=</script>)')
UNIT_MS = {"s": 1e3, "ms": 1, "µs": 1e-3, "ns": 1e-6}


def visualize(recording, page, *flags):
    perfctl("visualize", recording, "--no-browser", "-o", page, *flags)
    return page


def page_data(page):
    return json.loads(DATA.search(page.read_text())[0])


def rewrite_data(page, **fields):
    text = json.dumps({**page_data(page), **fields}).replace("<", "\\u003c")
    page.write_text(DATA.sub(lambda _: text, page.read_text()))


def first_duration(text):
    """In ms; 0 if it has none."""
    found = re.search(r"([\d.,]+) ([mµn]?s)\b", text)
    return float(found[1].replace(",", "")) * UNIT_MS[found[2]] if found else 0


def boxes(browser):
    """The flame graph's names, by depth."""
    found = browser.run("[...document.querySelectorAll('.box')].map(box => [box.ariaLevel, box.ariaLabel])")
    return [[name for level, name in found if int(level) == depth]
            for depth in range(2, max(int(level) for level, _ in found) + 1)]


def table(browser, name=4, columns=(0, 2)):
    """The last table's rows by name: for a recording, self and total."""
    rows = browser.run("[...[...document.querySelectorAll('#tables tbody')].pop().rows]"
                       ".map(row => [...row.cells].map(cell => cell.textContent))")
    return {row[name]: tuple(row[column] for column in columns) for row in rows}


def chosen(browser):
    return " | ".join(browser.texts("#choice-text > *"))


def select(browser, menu, label):
    browser.run(f"(menu => (menu.value = [...menu.options].find(o => o.text === {json.dumps(label)}).value,"
                f"menu.dispatchEvent(new Event('change'))))(document.getElementById('{menu}'))")


def canvas_x(browser, share):
    bounds = browser.bounds("canvas")
    return bounds["x"] + LABEL_WIDTH + share * (bounds["width"] - LABEL_WIDTH)


def find_row(browser, x, tip):
    """How far down the timeline the pointer is when its tip first has this text."""
    bounds = browser.bounds("canvas")
    y = browser.run(f"""{list(range(int(bounds["top"]), int(bounds["bottom"]), 8))}.find(clientY => {{
        timeline.firstElementChild.dispatchEvent(new PointerEvent('pointermove', {{clientX: {x}, clientY}}));
        return !tip.hidden && tip.textContent.includes({json.dumps(tip)}); }})""")
    assert y, f"nothing in the timeline is called {tip}"
    return y + 2


def visit(browser, states):
    """What the page shows at each of these addresses. `widths` are those of each row of the flame graph."""
    return browser.run(f"""(() => {{
        const seen = [], text = selector => document.querySelector(selector).textContent;
        for (const state of {json.dumps(states)}) {{
            history.replaceState(null, '', '#' + state);
            dispatchEvent(new HashChangeEvent('hashchange'));
            const widths = [];
            for (const {{style}} of flame.querySelectorAll('.box, .crowd')) {{
                const row = parseInt(style.top) / 18;
                widths[row] = (widths[row] || 0) + parseFloat(style.width);
            }}
            const threads = [...document.querySelectorAll('.thread-line strong')].map(e => e.textContent);
            seen.push({{length: text('#choice-text > span'), total: text('#flame-status'), widths, threads}});
        }}
        return seen;
    }})()""")
