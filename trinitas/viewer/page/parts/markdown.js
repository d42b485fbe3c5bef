// Stored text, rendered. markdown-it only splits it into tokens, from which the elements are built here. So HTML
// in a text stays text, a link can only go to the web or to mail, and an image is never fetched.

import { MarkdownIt } from "../vendor/markdown-it.js";
import { h, html, useMemo } from "../vendor/preact.js";

const LONGEST_RENDERED = 200_000;
const NO_WORDS = new Set();
const INLINE_TAGS = new Set(["strong", "em", "s"]);
const PLAIN_TYPES = new Set(["command", "read", "edit", "commit"]);
const HEADINGS = { h1: "h3", h2: "h3", h3: "h4", h4: "h4", h5: "h4", h6: "h4" }; // below the page's own

const parser = new MarkdownIt({ html: false, breaks: true });
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

// Whether a memory is likely to be Markdown. What a user types is mostly not, and pasted logs would be mangled.
export function isProse(item, text = item.content) {
  return item.role === "user" ? /^(#{1,6} |```)/m.test(text) : !PLAIN_TYPES.has(item.type);
}

// The server sends a text as pairs of a piece and whether it matched the search.
export const wholeText = (parts) => parts.map(([text]) => text).join("");
export const matchedWords = (parts) => new Set(parts.filter(([, isMatch]) => isMatch).map(([text]) => text));

// `words` are highlighted. `flat` gives one run of text with no links, for an excerpt.
export function Markdown({ text, words = NO_WORDS, flat = false }) {
  const children = useMemo(
    () => (text.length > LONGEST_RENDERED ? null : build(parser.parse(text, {}), words, flat)),
    [text, [...words].join(" "), flat],
  );
  if (!children?.length) return html`<${PlainText} text=${text} words=${words} flat=${flat} />`;
  return flat ? html`<span class="prose">${children}</span>` : html`<div class="prose">${children}</div>`;
}

export function PlainText({ text, words = NO_WORDS, flat = false }) {
  return flat ? highlighted(text, words) : html`<div class="plain">${highlighted(text, words)}</div>`;
}

// A memory's text, in whichever of the two ways suits it.
export function Content({ item, text = item.content, ...rest }) {
  return html`<${isProse(item, text) ? Markdown : PlainText} text=${text} ...${rest} />`;
}

function highlighted(text, words) {
  if (!words.size) return text;
  return text.split(/([\p{L}\p{N}_]+)/u).map((piece) => (words.has(piece) ? h("mark", null, piece) : piece));
}

// The tokens come as a flat list, in which some open an element and some close it.
function build(tokens, words, flat) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting > 0) {
      open.push({ token, children: [] });
    } else {
      const node = token.nesting < 0 ? container(open.pop(), flat) : leaf(token, words, flat);
      open.at(-1).children.push(node);
    }
  }
  return open[0].children;
}

function container({ token, children }, flat) {
  if (token.markup === "__") return ["__", children, "__"]; // far more often a name such as __init__.py than bold
  if (INLINE_TAGS.has(token.tag)) return h(token.tag, null, children);
  if (token.tag === "a") return flat ? children : outsideLink(token.attrGet("href"), children);
  if (flat) return [token.tag === "li" && "• ", children, token.tag === "tr" ? "· " : " "];
  if (token.hidden) return children; // a paragraph in a tight list
  if (token.tag === "table") return html`<div class="table" tabindex="0"><table>${children}</table></div>`;
  if (token.tag === "ol") return h("ol", { start: token.attrGet("start") ?? 1 }, children);
  return h(HEADINGS[token.tag] ?? token.tag, null, children);
}

function leaf(token, words, flat) {
  switch (token.type) {
    case "inline":
      return build(token.children, words, flat);
    case "code_inline":
      return h("code", null, highlighted(token.content, words));
    case "code_block":
    case "fence":
      return h(flat ? "code" : "pre", null, highlighted(token.content.trimEnd(), words));
    case "image":
      return flat
        ? token.content
        : outsideLink(token.attrGet("src"), `Image: ${token.content || token.attrGet("src")}`);
    case "softbreak":
    case "hardbreak":
      return flat ? " " : h("br");
    case "hr":
      return flat ? " " : h("hr");
    default:
      return highlighted(token.content, words);
  }
}

function outsideLink(href, children) {
  if (!href) return children;
  return html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${children}</a>`;
}
