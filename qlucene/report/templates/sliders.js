// Every score and probability was computed in Python. This only draws them.
const data = await unpacked(document);
const forms = new Map(data.forms);
const documents = new Map(data.documents.map(([id, length, text]) => [id, { length, text }]));
const [chooser, slider, value, hits, paths, ranking, panels] = ["model", "slider", "value", "hits", "paths", "ranking", "documents"].map(
  (id) => document.getElementById(id),
);
const SYMBOLS = { mu: "μ", lambda: "λ", delta: "δ" };
const drawn = (tag, attributes, ...children) => filled(document.createElementNS(paths.namespaceURI, tag), attributes, children);
const short = (number) => Number(number.toPrecision(4)).toLocaleString("en", { maximumSignificantDigits: 4 });
const find = (stop, id) => stop.documents.find((each) => each.id === id);
const starred = (id) => (data.asked.includes(id) ? `${id} ★` : id);
const termsOf = ({ rows }) => rows.map(([term]) => term);
const role = (id) => (id === chosen ? "chosen" : data.asked.includes(id) ? "asked" : "");
const among = (count) => `the ${count < data.deepest ? "" : "first "}${counted(count, "hit")}`;
let chosen;

function choose(id) {
  chosen = id === chosen ? undefined : id;
  show();
}

function drawPaths({ stops, values }, at) {
  const x = (stop) => 52 + (394 * stop) / (stops.length - 1);
  const y = (rank) => 17 * Math.min(rank ?? Infinity, data.top + 1) + 4;
  const ids = new Set(stops.flatMap((stop) => stop.documents.map(({ id }) => id)));
  const lines = [...ids].sort((a, b) => role(a).length - role(b).length).map((id) => {
    const points = stops.map((stop, n) => `${x(n)},${y(find(stop, id)?.rank)}`).join(" ");
    return drawn("polyline", { points, class: role(id), click: () => choose(id) }, drawn("title", {}, id));
  });
  const ranks = Array.from({ length: data.top + 1 }, (_, n) =>
    drawn("text", { x: 44, y: y(n + 1) + 4, "text-anchor": "end" }, n < data.top ? n + 1 : "lower"));
  const ticks = values.map((number, n) => n % 5 === 0 && drawn("text", { x: x(n), y: 216, "text-anchor": "middle" }, short(number)));
  const dots = stops[at].documents.map(({ id, rank }) => drawn("circle", { cx: x(at), cy: y(rank), r: 3.5, class: role(id) }));
  const cursor = drawn("line", { x1: x(at), x2: x(at), y1: 8, y2: 202 });
  paths.replaceChildren(cursor, ...ranks, ...ticks.filter(Boolean), ...lines, ...dots);
}

function item(shown, before) {
  const { id, rank, score } = shown;
  const { length, text } = documents.get(id);
  const rise = rank && before?.rank ? before.rank - rank : 0;
  const moved = before ? rise && `${rise > 0 ? "▲" : "▼"} ${Math.abs(rise)}` : "new";
  const button = element(
    "button",
    { click: () => choose(id), "data-id": id, "aria-pressed": id === chosen },
    element("span", { class: "line" }, element("b", {}, rank ?? "–"), element("span", { class: "id" }, starred(id)),
      element("span", { class: "note" }, `length ${length}`),
      element("span", { class: rise < 0 ? "down" : "up", title: "since the slider's first position" }, moved || ""),
      element("span", { class: "score" }, fixed(score, 4) || "−∞")),
    snippet(text, matches(text, termsOf(shown), forms)),
  );
  return element("li", { class: role(id) }, button);
}

function panel(shown, { model, more, hits }, smallest) {
  const place = (kind, p) => p > 0 && element("span", { class: kind, style: `left:${100 - (100 * Math.log(p)) / Math.log(smallest)}%` });
  const rows = shown.rows.map(([term, tf, observed, p, probability, own, contribution, note]) =>
    element("tr", {}, element("td", {}, term, note && element("span", { class: "note" }, ` ${note}`)), cell(tf && +tf.toPrecision(tf % 1 ? 3 : 15)),
      element("td", {}, element("span", { class: "scale" }, place("tick", p), place("tick own", observed), place("dot", probability))),
      cell(probability?.toExponential(2)), cell(own !== null && `${Math.round(100 * own)}%`), cell(fixed(contribution, 4) || "−∞")));
  const total = element("tr", {}, element("td", { colspan: 5 }, more ? `score, with ${more} more terms` : "score"), cell(fixed(shown.score, 4) || "−∞"));
  return element(
    "div",
    { class: `table panel ${role(shown.id)}` },
    element("h3", {}, starred(shown.id)),
    element("p", { class: "note" }, `${shown.rank ? `Rank ${shown.rank}` : `Not among ${among(hits)}`} · scored by ${model}`),
    element("div", { class: "scroll" }, table(["term", "tf", "", "P(w|d)", "own", "adds"], [...rows, total])),
  );
}

function show() {
  const current = data.sliders[chooser.value];
  const stop = current.stops[slider.value];
  const probabilities = current.stops.flatMap((each) => each.documents.flatMap(({ rows }) => rows.map((row) => row[4] || 1)));
  const smallest = probabilities.reduce((a, b) => Math.min(a, b), 0.1);
  value.textContent = `${SYMBOLS[current.key]} = ${short(current.values[slider.value])}`;
  slider.setAttribute("aria-valuetext", value.textContent);
  drawPaths(current, Number(slider.value));
  hits.textContent = among(stop.hits);
  const focused = document.activeElement.dataset.id;
  ranking.replaceChildren(...stop.documents.map((each) => item(each, find(current.stops[current.start], each.id))));
  [...ranking.querySelectorAll("button")].find((button) => button.dataset.id === focused)?.focus({ preventScroll: true });
  const detailed = [...new Set([chosen, ...data.asked])].map((id) => find(stop, id)).filter(Boolean);
  panels.replaceChildren(...detailed.map((each) => panel(each, stop, smallest)));
}

function reset() {
  const { values, start } = data.sliders[chooser.value];
  slider.max = values.length - 1;
  slider.value = start;
  show();
}

chooser.append(...data.sliders.map(({ model, key }, value) => element("option", { value }, `${model}, by ${key}`)));
chooser.addEventListener("change", reset);
slider.addEventListener("input", show);
reset();
