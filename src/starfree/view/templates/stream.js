// The residual stream as one table: a column for each position, and a block of rows for each stage.
const streamTable = (() => {
  const TALLEST_ARC = 46;

  const MEANING = {
    embedding: "Each position starts from its symbol's vector, plus its rows of any position tables.",
    attention: "Each head picks one position, and adds that position's value to the stream.",
    MLP: "A ReLU network reads each position by itself, and adds its result.",
    output: "The string is accepted if the first logit at the last position is at least 0.",
  };

  const wideRow = (kind, { string }, ...content) =>
    html("tr", { class: kind }, html("td", { colspan: string.length + 2 }, html("div", {}, content)));

  const heading = (title, part, view) => wideRow("stage", view, html("h3", {}, title), MEANING[part]);

  function row(title, cells, view, kind = "") {
    cells.forEach((cell, i) => (cell.dataset.position = i));
    cells[view.focus].classList.add("focus");
    return html("tr", { class: kind }, title, cells);
  }

  function arrows(choices, { focus, cellWidth }) {
    const rise = (i, j) => Math.min(TALLEST_ARC, 10 + 1.5 * Math.sqrt(Math.abs(i - j) * cellWidth));
    const height = 6 + Math.max(0, ...choices.map(({ winner }, i) => (winner < 0 ? 0 : rise(i, winner))));
    const drawn = choices.flatMap(({ winner }, i) => {
      if (winner < 0) return [];
      // An arrow leaves to one side of its cell's centre, clear of those that arrive there.
      const [start, end] = [(i + 0.5) * cellWidth + (winner > i ? 8 : -8), (winner + 0.5) * cellWidth];
      const top = height - (rise(i, winner) * 4) / 3;
      const curve = `M${start} ${height}C${start - (winner === i ? 8 : 0)} ${top} ${end} ${top} ${end} ${height - 7}`;
      const attributes = { class: i === focus ? "arrow focus" : "arrow", "data-from": i, "data-to": winner };
      return svg("g", attributes, svg("path", { d: curve }), svg("path", { class: "tip", d: `M${end} ${height}l-4 -8h8z` }));
    });
    const focusLast = drawn.sort((a, b) => a.classList.length - b.classList.length);
    return svg("svg", { width: choices.length * cellWidth, height, "aria-hidden": true }, focusLast);
  }

  function account({ mask, tiebreak }, { best, winner, scores, doubtful }, i) {
    if (winner < 0) return `From position ${i}, the mask ${mask} hides every position, so the head adds nothing.`;
    const score = `From position ${i}, the best score is ${numberText(scores[winner])}`;
    if (best.length === 1) return `${score}, at position ${winner}.`;
    const places = best.length > 8 ? `${best.length} positions` : `positions ${best.join(", ")}`;
    return `${score}, ${doubtful ? "too close to call between" : "at"} ${places}. The ${tiebreak} wins: ${winner}.`;
  }

  function headRows(head, index, label, choices, view) {
    const mine = choices[view.focus];
    const name = html("th", { scope: "row", rowspan: 2 }, html("b", {}, `head ${index}`), ` ${head.mask}, ${head.tiebreak}`);
    if (label) name.append(html("div", { class: "purpose" }, label));
    const scores = mine.scores.map((score, j) => {
      const kind = score === null ? "masked" : j === mine.winner ? "winner" : mine.best.includes(j) ? "tied" : "";
      return html("td", { class: `score ${kind}`, title: score ?? "masked" }, score === null ? "" : numberText(score));
    });
    return [
      html("tr", { class: "head" }, name, html("td", { colspan: choices.length, class: "arrows" }, arrows(choices, view))),
      row([], view.string.map((symbol) => html("td", { class: "symbol" }, symbol)), view, "head"),
      row(html("th", { scope: "row" }, `scores from position ${view.focus}`), scores, view, "head"),
      wideRow("account", view, account(head, mine, view.focus)),
    ];
  }

  function stageRows(stage, { stream, choices }, view) {
    const dimensions = (indexes) =>
      someRows(indexes, (k) => row(dimensionTitle(k, stage.labels[k]), stream.map((x) => heatCell(x[k])), view, "dimension"));
    const heads = choices.map((chosen, h) => [
      headRows(stage.heads[h], h, stage.headLabels[h], chosen, view),
      view.whole ? [] : dimensions(stage.byHead[h]),
    ]);
    const others = dimensions(view.whole ? [...stage.labels.keys()] : stage.byNoHead);
    return html("tbody", {}, heading(stage.title, stage.part, view), heads, others);
  }

  function outputRows(outputs, logits, view) {
    const rows = someRows([...outputs.keys()], (k) => {
      const cells = logits.map((logit) => heatCell(logit[k], "0"));
      if (k === 0) cells.at(-1).classList.add("deciding");
      return row(html("th", { scope: "row" }, `logit: ${outputs[k]}`), cells, view, "logit");
    });
    return html("tbody", {}, heading("output", "output", view), rows);
  }

  // `view` has the string's symbols as text and the `columns` that each takes, the position in `focus`, and whether
  // to show the `whole` stream.
  return (stages, outputs, run, view) => {
    const integral = run.stages.every(({ stream }) => stream.every((x) => x.every(Number.isInteger)));
    const longest = Math.max(...view.columns);
    view = { ...view, cellWidth: Math.max(integral ? 34 : 50, 9 * longest + 10) };
    const headers = view.string.map((symbol, i) =>
      html("th", { scope: "col" }, html("button", { type: "button", "aria-pressed": i === view.focus }, html("small", {}, i), symbol)),
    );
    const cells = html("col", { class: "cells", span: view.string.length });
    const table = html(
      "table",
      { class: "stream" },
      html("colgroup", {}, html("col", { class: "titles" }), cells, html("col")),
      html("thead", {}, row(html("th", {}, html("small", {}, "position"), "symbol"), headers, view)),
      stages.map((stage, at) => stageRows(stage, run.stages[at], view)),
      outputRows(outputs, run.logits, view),
    );
    table.style.setProperty("--cell", `${view.cellWidth}px`);
    table.style.setProperty("--length", view.string.length);
    return table;
  };
})();
