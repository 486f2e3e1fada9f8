function judgment(label, level) {
  if (label === undefined) return element("span", { class: "badge" }, "unjudged");
  const relevant = label >= level;
  return element("span", { class: `badge ${relevant ? "yes" : "no"}` }, `${relevant ? "" : "not "}relevant (${label})`);
}

function contributions([, score, base, others, ...listed], terms, units, lenders) {
  if (base === undefined) return element("p", { class: "note" }, "Another tool's run has no term contributions.");
  const lent = (from) => from && element("div", { class: "note" }, `borrows from ${from}`);
  const row = (name, tf, gain, drawn, from) =>
    element("tr", {}, element("td", {}, name, lent(from)), cell(tf), cell(drawn, fixed(gain / units, 3)));
  const rows = [];
  for (let at = 0; at < listed.length; at += 3) {
    const [term, tf, gain] = listed.slice(at, at + 3);
    rows.push(row(terms[term], tf, gain, listed[2] > 0 && bar(Math.max(gain, 0) / listed[2]), lenders?.[at / 3]));
  }
  const rest = [others && row("other terms", "", others), base && row("no match", "", base)];
  return table(["term", "tf", "adds"], [...rows, ...rest.filter(Boolean), row("score", "", score * units)]);
}

async function browse(section) {
  const data = await unpacked(section);
  const forms = new Map(data.forms);
  const [search, order, chooser, query, columns] = ["input", ".order", ".topic", ".query", ".rankings"].map((each) =>
    section.querySelector(each),
  );

  function point(number) {
    for (const item of columns.querySelectorAll("li")) item.classList.toggle("same", item.dataset.document === `${number}`);
  }

  function item(hit, rank, terms, labels, lenders) {
    const [id, length, text] = data.documents[hit[0]];
    const found = matches(text, terms, forms);
    const label = labels.get(hit[0]);
    const missing = length === null ? "Not in the index." : "The index stores no text for it.";
    const summary = element(
      "summary",
      {},
      element("span", { class: "line" }, element("b", {}, rank + 1), element("span", { class: "id", title: id }, id)),
      element("span", { class: "line note" }, judgment(label, data.level), element("span", { class: "score" }, fixed(hit[1], 3))),
      element("span", { class: "snippet" }, text ? snippet(text, found) : missing),
    );
    const whole = element("p", { class: "text" }, length !== null && element("b", {}, `Length ${length}. `), marked(text, found));
    const attributes = { class: label >= data.level ? "relevant" : "", "data-document": hit[0], mouseenter: () => point(hit[0]) };
    return element("li", attributes, element("details", {}, summary, contributions(hit, terms, data.units, lenders), whole));
  }

  function column(topic, ranking, system) {
    const labels = new Map(topic.judged);
    const change = topic.values[system] - topic.values[data.baseline];
    const against = system === data.baseline ? "baseline" : `${change < 0 ? "" : "+"}${fixed(change, 4)}`;
    const hits = ranking.hits.map((hit, rank) => item(hit, rank, ranking.terms ?? topic.terms, labels, ranking.lenders?.[rank]));
    return element(
      "div",
      { class: "ranking" },
      element("h3", {}, data.systems[system]),
      element("p", { class: "note" }, `${data.measure} ${fixed(topic.values[system], 4)} (${against})`,
        ranking.model && ` · by ${ranking.model}`),
      hits.length ? element("ol", {}, hits) : element("p", {}, "No hits."),
    );
  }

  function show() {
    const topic = data.topics[chooser.value];
    if (!topic) {
      query.replaceChildren("No topic matches.");
      return columns.replaceChildren();
    }
    const about = element("span", { class: "note" }, `Topic ${topic.id}, ${topic.relevant} judged relevant`);
    query.replaceChildren(about, topic.text || "It has judgments but no query.");
    columns.replaceChildren(...topic.rankings.map((ranking, system) => column(topic, ranking, system)));
  }

  function list() {
    const key = {
      listed: () => 0,
      spread: ({ values }) => Math.min(...values) - Math.max(...values),
      hardest: ({ values }) => Math.max(...values),
    }[order.value];
    const wanted = search.value.trim().toLowerCase();
    const named = ({ id }) => id.toLowerCase() === wanted;
    const options = [...data.topics.entries()]
      .filter(([, { id, text }]) => `${id} ${text}`.toLowerCase().includes(wanted))
      .sort(([, a], [, b]) => named(b) - named(a) || key(a) - key(b))
      .map(([value, { id, text }]) => element("option", { value }, `${id}: ${text.slice(0, 90)}`));
    chooser.replaceChildren(...options);
    chooser.selectedIndex = 0;
    show();
  }

  search.addEventListener("input", list);
  order.addEventListener("change", list);
  chooser.addEventListener("change", show);
  columns.addEventListener("mouseleave", point);
  list();
}

await Promise.all([...document.querySelectorAll(".topics")].map(browse));
