// Small parts of the page. Text only ever enters as text nodes and attribute values.
const MOST_ROWS = 48; // of one table or stage, until the reader asks for the rest

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function button(text, action, attributes = {}) {
  const node = html("button", { type: "button", ...attributes }, text);
  node.addEventListener("click", action);
  return node;
}

function numberText(value) {
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e4) return String(value);
  return size >= 0.01 && size < 100 ? value.toFixed(size < 10 ? 2 : 1) : value.toExponential(0);
}

// Blue for positive and orange for negative, over whatever ground the page has.
const heat = (value) => `rgb(${value > 0 ? "56 139 253" : "240 120 40"} / ${0.62 * Math.tanh(Math.abs(value))})`;

function heatCell(value, zero = "·") {
  const cell = html("td", { class: value ? "value" : "value zero", title: value }, value ? numberText(value) : zero);
  if (value) cell.style.background = heat(value);
  return cell;
}

const dimensionTitle = (index, label) =>
  html("th", { scope: "row" }, html("span", { class: "index" }, label ? index : `dim ${index}`), label);

// The rows for the first few items, and one with a button that adds the rest.
function someRows(items, makeRow) {
  const rows = items.slice(0, MOST_ROWS).map(makeRow);
  if (items.length > MOST_ROWS) {
    const showRest = () => more.replaceWith(filled(new DocumentFragment(), {}, items.slice(MOST_ROWS).map(makeRow)));
    const more = html("tr", {}, html("th", {}, button(`Show ${items.length - MOST_ROWS} more`, showRest)));
    rows.push(more);
  }
  return rows;
}
