function judgment(label, level) {
  if (label === undefined) return element("span", { class: "badge" }, "unjudged");
  const relevant = label >= level;
  return element("span", { class: `badge ${relevant ? "yes" : "no"}` }, `${relevant ? "" : "not "}relevant (${label})`);
}

function contributions([, score, base, others, ...listed], terms, units, lenders) {
  if (base === undefined) return element("p", { class: "note" }, "No term contributions are known for this run.");
  const lent = (from) => from && element("div", { class: "note" }, `borrows from ${from}`);
  const row = (name, tf, gain, drawn, from) =>
    element("tr", {}, element("td", {}, name, lent(from)), cell(tf), cell(drawn, fixed(gain / units, 3)));
  const rows = [];
  for (let at = 0; at < listed.length; at += 3) {
    const [term, tf, gain] = listed.slice(at, at + 3);
    rows.push(row(terms[term], tf, gain, listed[2] > 0 && bar(Math.max(gain, 0) / listed[2]), lenders?.[at / 3]));
  }
  const rest = [others && row("other terms", "", others), base && row("no match", "", base)];
  const total = element("tr", {}, element("td", { colspan: 2 }, "score"), cell(fixed(score, 3) || "−∞"));
  return table(["term", "tf", "adds"], [...rows, ...rest.filter(Boolean), total]);
}

const MOST_OPTIONS = 5000; // a longer menu is slow to draw
const isolated = (text) => `\u2068${text}\u2069`; // right-to-left text then keeps to itself in a line
const joined = (items) => new Intl.ListFormat("en").format(items);
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const signed = (change) => `${change < 0 ? "" : "+"}${fixed(change, 4)}`;

// Why a relevant document is not among the top hits, told against the last of them.
function reason({ hit, rank, gap, short, earlier }, { hits }, terms, documents) {
  const [number, score, base, , matched] = hit;
  const length = documents[number][1];
  if (base === undefined) return length !== null && hits.length > 0 && "Its score has no term contributions to tell why.";
  if (matched === undefined) return "It holds no query term.";
  if (earlier) return `An earlier stage ${rank ? "placed it" : "left it out"}, whatever its score here.`;
  const last = documents[hits.at(-1)[0]][1];
  const lacking = short.filter(([, tf]) => !tf).map(([term]) => `“${isolated(terms[term])}”`);
  const causes = [
    lacking.length && `lacks ${lacking.join(", ")}`,
    ...short.filter(([, tf]) => tf).map(([term, tf, other]) => `has fewer of “${isolated(terms[term])}” (${tf} to ${other})`),
    length > last && `is longer (${length} terms to ${last})`,
  ].filter(Boolean);
  if (gap === 0) return `It ties with rank ${hits.length}.`;
  if (score === null) return `Its likelihood is zero${lacking.length ? `: it ${causes[0]}` : ""}.`;
  return `${fixed(gap, 3)} behind rank ${hits.length}${causes.length ? `: it ${joined(causes)}` : ""}.`;
}

function whereabouts({ ranks, ranked, unretrieved }) {
  const more = ranked > ranks.length ? ` and ${ranked - ranks.length} more` : "";
  const sentences = [ranked && `At rank${ranked > 1 ? "s" : ""} ${ranks.join(", ")}${more}.`, unretrieved && `${unretrieved} not retrieved.`];
  return sentences.filter(Boolean).join(" ") || "None.";
}

// Sets up one collection's topic view, and returns a function that opens a topic by its id.
async function browse(article) {
  const section = article.querySelector(".topics");
  const data = await unpacked(section);
  const forms = new Map(data.forms);
  const topics = [...data.topics, ...data.left_out];
  const searched = topics.map(({ id, text }) => folded(`${id} ${text}`));
  const [search, order, chooser, query, columns] = ["input", ".order", ".topic", ".query", ".rankings"].map((each) =>
    section.querySelector(each),
  );
  const change = ({ values }, system) => values[system] - values[data.baseline];
  const address = ({ id }) => `#${new URLSearchParams({ collection: article.dataset.name, topic: id })}`;

  function point(number) {
    for (const item of columns.querySelectorAll("li")) item.classList.toggle("same", item.dataset.document === `${number}`);
  }

  function item(hit, rank, terms, labels, { why, lenders }) {
    const [id, length, text] = data.documents[hit[0]];
    const found = matches(text, terms, forms);
    const label = labels.get(hit[0]);
    const missing = length === null ? "Not in the index." : "The index stores no text for it.";
    const beyond = hit[4] !== undefined && !found.length && text.endsWith("…");
    const summary = element(
      "summary",
      {},
      element("span", { class: "line" }, element("b", {}, rank ?? "–"), element("span", { class: "id", title: id }, id)),
      element("span", { class: "line note" }, judgment(label, data.level), element("span", { class: "score" }, fixed(hit[1], 3))),
      why && element("span", { class: "why" }, why),
      text ? snippet(text, found) : element("span", { class: "snippet" }, missing),
      beyond && element("span", { class: "note" }, "No term is marked in the part that the page holds."),
    );
    const whole = [length !== null && element("b", {}, `Length ${length}`), element("p", { class: "text", dir: "auto" }, marked(text, found))];
    const attributes = { class: label >= data.level ? "relevant" : "", "data-document": hit[0], mouseenter: () => point(hit[0]) };
    return element("li", attributes, element("details", {}, summary, contributions(hit, terms, data.units, lenders), whole));
  }

  function lists(topic, ranking) {
    const labels = new Map(topic.judged);
    const terms = ranking.terms ?? topic.terms;
    const hits = ranking.hits.map((hit, at) => item(hit, at + 1, terms, labels, { lenders: ranking.lenders?.[at] }));
    const lower = ranking.lower.map((miss) => {
      const own = data.documents[miss.hit[0]][0] === topic.id && data.without_own.includes(topic.id);
      const why = own ? "It is the topic itself, which is removed." : reason(miss, ranking, terms, data.documents);
      return item(miss.hit, miss.rank, terms, labels, { why });
    });
    const heading = element("h4", {}, `Relevant, outside the top ${data.limits.depth}`);
    return [
      hits.length ? element("ol", {}, hits) : element("p", { class: "empty" }, "No hits."),
      element("div", { class: "missed" }, heading, element("p", { class: "note" }, whereabouts(ranking)), element("ol", {}, lower)),
    ];
  }

  function column(topic, system) {
    const ranking = topic.rankings?.[system];
    const against = system === data.baseline ? "baseline" : signed(change(topic, system));
    return element(
      "div",
      { class: "ranking" },
      element("h3", {}, data.systems[system]),
      element("p", { class: "note" }, `${data.measure} ${fixed(topic.values[system], 4)} (${against})`,
        ranking?.model && ` · by ${ranking.model}`),
      ranking && lists(topic, ranking),
    );
  }

  function show() {
    const topic = topics[chooser.value];
    if (!topic) {
      query.replaceChildren("No topic matches.");
      return columns.replaceChildren();
    }
    const more = topic.rankings ? `${topic.relevant} judged relevant` : "whose rankings were left out to keep the page small";
    const about = element("span", { class: "note" }, element("a", { href: address(topic) }, "Topic ", element("bdi", {}, topic.id)), `, ${more}`);
    query.replaceChildren(about, element("span", { dir: "auto" }, topic.text || "It has judgments but no query."));
    columns.replaceChildren(...data.systems.map((_, system) => column(topic, system)));
  }

  function list(chosen) {
    const { system } = order.selectedOptions[0].dataset;
    const key = {
      listed: () => 0,
      spread: ({ values }) => Math.min(...values) - Math.max(...values),
      hardest: ({ values }) => Math.max(...values),
      gains: (topic) => -change(topic, system),
      losses: (topic) => change(topic, system),
    }[order.value];
    const wanted = folded(search.value).trim();
    const words = wanted.split(/\s+/);
    const named = (at) => Boolean(wanted) && folded(topics[at].id) === wanted;
    const matching = [...topics.keys()]
      .filter((at) => words.every((word) => searched[at].includes(word)))
      .sort((a, b) => named(b) - named(a) || key(topics[a]) - key(topics[b]));
    const options = matching.filter((at, place) => place < MOST_OPTIONS || at === chosen).map((value) => {
      const topic = topics[value];
      const lead = system === undefined ? "" : `${signed(change(topic, system))} · `;
      return element("option", { value }, `${lead}${isolated(topic.id)}: ${isolated(topic.text.slice(0, 90))}`);
    });
    const rest = matching.length - options.length;
    chooser.replaceChildren(...options, ...(rest ? [element("option", { disabled: "" }, `and ${rest} more: use Find`)] : []));
    chooser.value = chosen ?? matching[0];
    show();
  }

  // The address follows the topic on show, so that a reload or a copy of it comes back there.
  const remembered = (step) => () => {
    step();
    if (topics[chooser.value]) history.replaceState(null, "", address(topics[chooser.value]));
  };
  search.addEventListener("input", remembered(list));
  order.addEventListener("change", remembered(list));
  chooser.addEventListener("change", remembered(show));
  columns.addEventListener("mouseleave", point);

  for (const figure of article.querySelectorAll("figure[data-system]")) {
    const { system, left, right } = figure.dataset;
    const drawing = figure.querySelector("svg");
    let ordered;
    const pointed = ({ clientX }) => {
      ordered ??= [...topics].sort((a, b) => change(b, system) - change(a, system));
      const { x, width } = drawing.getBoundingClientRect();
      const place = Math.floor((ordered.length * ((clientX - x) / width - left)) / (right - left));
      return ordered[Math.min(Math.max(place, 0), ordered.length - 1)];
    };
    drawing.addEventListener("mousemove", (event) => {
      const topic = pointed(event);
      figure.title = `Topic ${isolated(topic.id)}: ${signed(change(topic, system))}`;
    });
    drawing.addEventListener("click", (event) => go(address(pointed(event))));
  }

  list();
  return (id) => {
    const at = topics.findIndex((topic) => topic.id === id);
    search.value = at < 0 ? id : "";
    list(at < 0 ? undefined : at);
    section.querySelector(".controls").scrollIntoView();
    chooser.focus({ preventScroll: true });
  };
}

function follow() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const at = articles.findIndex((article) => article.dataset.name === asked.get("collection"));
  if (asked.has("topic")) openers[at]?.(asked.get("topic"));
}

function go(hash) {
  if (location.hash === hash) follow();
  else location.hash = hash;
}

// Goes to the section of another collection that matches the one on screen.
function switchCollection({ target: menu }) {
  const from = menu.closest("article");
  const to = articles[menu.selectedIndex];
  const kind = (section) => section.id.split("-")[0];
  const here = [...from.querySelectorAll("section")].find((each) => each.getBoundingClientRect().bottom > innerHeight / 4);
  menu.selectedIndex = articles.indexOf(from);
  const there = [...to.querySelectorAll("section")].find((each) => here && kind(each) === kind(here)) ?? to;
  location.hash = there.id;
  there.scrollIntoView();
  to.querySelector(".current").focus({ preventScroll: true });
}

function save(figure) {
  const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  element("a", { href: `data:image/svg+xml,${encodeURIComponent(svg)}`, download: `${figure.dataset.name}.svg` }).click();
}

const articles = [...document.querySelectorAll("article")];
const openers = await Promise.all(articles.map(browse));
for (const menu of document.querySelectorAll("select.current")) menu.addEventListener("change", switchCollection);
addEventListener("click", ({ target }) => {
  if (target.matches(".save")) save(target.closest("figure"));
  if (target.closest("a")?.hash === location.hash) follow(); // the address stays, so no hashchange comes
});
addEventListener("hashchange", follow);
if (location.hash.includes("topic=")) history.scrollRestoration = "manual";
follow();
