// Render a response in the popup. Every value is inserted as text, never as HTML.

const PHRASES = {
  fake: "Reads like fake news",
  real: "No warning signs in the writing",
  too_little_text: "Too little text to judge",
  not_news: "This does not read like a news article",
  mixed_signs: "Mixed signs in the writing",
  partly_read: "Only part of the text was read",
};
const NO_INDEX_HINT = "Fact-checks were not searched. To get an index, run: fakenews factchecks add datacommons";
const MAX_ARTICLE_CHARACTERS = 8000;
const MAX_FIELD_CHARACTERS = 400;

export const getElement = (id) => document.getElementById(id);

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Join `characters`, an array of code points, with an ellipsis in place of those after `maxLength`. */
const truncateText = (characters, maxLength = MAX_FIELD_CHARACTERS) =>
  characters.slice(0, maxLength).join("") + (characters.length > maxLength ? " …" : "");

function highlightEvidence(characters, evidence) {
  const nodes = [];
  let offset = 0;
  for (const { start, end, text, weight } of evidence.toSorted((a, b) => a.start - b.start)) {
    const className = weight > 0 ? "fake" : "real";
    const mark = createElement("mark", { className, title: `Toward ${className}` }, text);
    nodes.push(characters.slice(offset, start).join(""), mark);
    offset = end;
  }
  return [...nodes, truncateText(characters.slice(offset), Math.max(MAX_ARTICLE_CHARACTERS - offset, 0))];
}

function formatAttribution({ rating, publisher, date }) {
  const action = rating ? `Rated "${truncateText([...rating])}"` : "Checked";
  return [publisher ? `${action} by ${truncateText([...publisher])}` : action, date].filter(Boolean).join(", ");
}

function createMatch(match, characters) {
  const createField = (label, className, text) =>
    createElement("p", { className }, createElement("span", { className: "label" }, `${label}: `), truncateText(text));
  const item = createElement(
    "li",
    {},
    createField(match.claim ? "Claim" : "Title", "claim", [...(match.claim ?? match.title)]),
    createElement("p", { className: "attribution" }, formatAttribution(match)),
    createField("Matched passage", "passage", characters.slice(match.start, match.end)),
  );
  const url = /^https?:\/\//i.test(match.url) ? URL.parse(match.url) : null;
  if (url) {
    const properties = { href: url.href, target: "_blank", rel: "noopener noreferrer" };
    item.append(createElement("a", properties, `Read the fact-check at ${url.hostname}`));
  }
  return item;
}

function formatSearchNote({ fact_checks: matches, fact_check_index: index, error, code, article }, isPage) {
  if (matches?.length) return "";
  if (index) {
    const updated = index.updated_at ? `, last updated ${index.updated_at}` : "";
    return `No fact-check found among ${index.count.toLocaleString("en")}${updated}. That does not make the text true.`;
  }
  // Other errors mean that there was no text to search, whether or not the server has an index.
  const hasText = !error || (["too_short", "unsupported_language"].includes(code) && (!isPage || article));
  return hasText ? NO_INDEX_HINT : "";
}

function renderVerdict(response, characters) {
  getElement("verdict").className = response.verdict;
  getElement("phrase").textContent = PHRASES[response.reason ?? response.verdict];
  const isWritingJudged = !response.reason || response.reason === "mixed_signs";
  getElement("scope").textContent = isWritingJudged
    ? "(only the writing was judged, not the facts)"
    : "(the facts were not judged)";
  getElement("score").textContent = response.fake.toFixed(2);
  getElement("truncated").hidden = !response.truncated;
  getElement("legend").hidden = !response.evidence.length;
  getElement("article").replaceChildren(...highlightEvidence(characters, response.evidence));
  getElement("result").hidden = false;
}

/** Hide the previous response, and show `message`. */
export function clearResponse(message) {
  getElement("fact-checks").hidden = getElement("result").hidden = true;
  getElement("search-note").textContent = "";
  getElement("message").textContent = message;
}

/** Show the fact-checks in `response`, and then its verdict or error. `inputs` is what was sent. */
export function renderResponse(response, inputs) {
  const isPage = typeof inputs !== "string";
  const characters = [...(response.article ?? (isPage ? "" : inputs))]; // offsets count code points, not UTF-16 units
  const matches = response.fact_checks ?? [];
  clearResponse(response.error ?? "");
  getElement("matches").replaceChildren(...matches.map((match) => createMatch(match, characters)));
  getElement("fact-checks").hidden = !matches.length;
  getElement("search-note").textContent = formatSearchNote(response, isPage);
  if (!response.error) renderVerdict(response, characters);
}
