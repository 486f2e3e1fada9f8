// Data reaches the page only through `element`, as text nodes and attribute values: never as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const fixed = (number, digits) => (number === null ? "" : number.toFixed(digits).replace("-", "−"));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const cell = (...children) => element("td", { class: "number" }, ...children);
const bar = (share) => element("span", { class: "bar" }, element("i", { style: `width:${100 * share}%` }));

function table(heads, rows) {
  const head = heads.map((text, column) => element("th", { class: column ? "number" : "" }, text));
  return element("table", {}, element("thead", {}, element("tr", {}, head)), element("tbody", {}, rows));
}

async function unpacked(parent) {
  const packed = atob(parent.querySelector("script[type='application/gzip']").textContent);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Where a text holds the terms: words by the analyzer's `forms`, and in scripts without spaces, substrings.
function matches(text, terms, forms) {
  const found = [];
  for (const word of text.matchAll(/(?:(?![\u2e80-\u9fff])[\p{L}\p{N}])+/gu)) {
    const term = forms.get(word[0].toLowerCase());
    if (terms.includes(term)) found.push({ start: word.index, stop: word.index + word[0].length, term });
  }
  for (const term of terms.filter((each) => /[\u2e80-\u9fff]/.test(each))) {
    for (let start = text.indexOf(term); start >= 0; start = text.indexOf(term, start + 1)) {
      found.push({ start, stop: start + term.length, term });
    }
  }
  return found.sort((a, b) => a.start - b.start);
}

function marked(text, found, from = 0, to = text.length) {
  const parts = [from ? "…" : ""];
  for (const { start, stop } of found) {
    if (stop <= from || stop > to) continue;
    parts.push(text.slice(from, Math.max(from, start)), element("mark", {}, text.slice(Math.max(from, start), stop)));
    from = stop;
  }
  return [...parts, text.slice(from, to), to < text.length ? "…" : ""];
}

// The stretch of a text that holds the most distinct terms, in whole words unless they are very long.
function snippet(text, found) {
  const width = /[\u2e80-\u9fff]/.test(text) ? 55 : 110;
  const held = (from) => new Set(found.filter((m) => m.start >= from && m.stop <= from + width).map((m) => m.term)).size;
  const best = found.reduce((best, { start }) => (held(start) > held(best) ? start : best), 0);
  const earliest = Math.min(best, Math.max(0, text.length - width)); // near the end, there is room for what leads up
  const from = earliest === best ? best : Math.min(best, text.indexOf(" ", earliest) + 1 || best);
  const rest = text.slice(from + width).match(/^\S{0,15}/u)[0];
  return element("span", { class: "snippet", dir: "auto" }, marked(text, found, from, from + width + rest.length));
}
