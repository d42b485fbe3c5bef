// Stored text, rendered. markdown-it only splits it into tokens, from which the elements are built here. So HTML
// in a text stays text, a link can only go to the web, to mail or to a note, and nothing is fetched from elsewhere.

import { link } from "../address.js";
import { useData } from "../data.js";
import { h, html, useMemo } from "../vendor/preact.js";
import { nameIn, tokensOf } from "./markdown-tokens.js";

const LONGEST_RENDERED = 200_000;
const NO_WORDS = new Set();
const INLINE_TAGS = new Set(["strong", "em", "s"]);
const PLAIN_TYPES = new Set(["command", "read", "edit", "commit"]);
const HEADINGS = { h1: "h3", h2: "h3", h3: "h4", h4: "h4", h5: "h4", h6: "h4" }; // below the page's own

const isFile = (item) => item.origin === "vault" && item.refs?.length > 0;

// Whether a memory is likely to be Markdown. What a user types is mostly not, and pasted logs would be mangled.
export function isProse(item, text = item.content) {
  if (isFile(item)) return /\.(md|markdown|mdx)$/i.test(item.refs[0]);
  return item.role === "user" ? /^(#{1,6} |```)/m.test(text) : !PLAIN_TYPES.has(item.type);
}

// The server sends a text as pairs of a piece and whether it matched the search.
export const wholeText = (parts) => parts.map(([text]) => text).join("");
export const matchedWords = (parts) => new Set(parts.filter(([, isMatch]) => isMatch).map(([text]) => text));

// `words` are highlighted. `flat` gives one run of text with no links, for an excerpt. `item` is the text's memory.
export function Markdown({ text, item = {}, words = NO_WORDS, flat = false }) {
  const isNote = isFile(item) || Object.keys(item.note?.targets ?? {}).length > 0;
  const source = [text, item.type, isNote];
  const tokens = useMemo(() => (text.length > LONGEST_RENDERED ? [] : tokensOf(...source)), source);
  // A note is built at each drawing, since its links follow the address and its pictures come later.
  const inputs = isNote && !flat ? undefined : [tokens, [...words].join(" "), flat];
  const children = useMemo(() => build(tokens, { item, words, flat }), inputs);
  if (!children.length) return html`<${PlainText} text=${text} words=${words} flat=${flat} />`;
  return flat ? html`<span class="prose">${children}</span>` : html`<div class="prose">${children}</div>`;
}

export function PlainText({ text, words = NO_WORDS, flat = false }) {
  return flat ? highlighted(text, words) : html`<div class="plain">${highlighted(text, words)}</div>`;
}

// A memory's text, in the way that suits it. The server gives a whole note as `item.note`, with its front matter apart.
export function Content({ item, text = item.content, words = NO_WORDS, flat = false }) {
  if (isProse(item, text)) {
    const note = !flat && text === item.content && item.note;
    return html`
      ${note && html`<${FrontMatter} item=${item} words=${words} />`}
      <${Markdown} text=${note ? note.body : text} item=${item} words=${words} flat=${flat} />`;
  }
  if (!(isFile(item) && item.type === "code")) return html`<${PlainText} text=${text} words=${words} flat=${flat} />`;
  const code = h("code", null, highlighted(text, words));
  return flat ? code : html`<pre class="source" tabindex="0">${code}</pre>`;
}

function FrontMatter({ item, words }) {
  const asText = (value) => {
    if (typeof value === "string") return value;
    const isList = Array.isArray(value);
    return Object.entries(value).map(([name, one]) => (isList ? "" : `${name}: `) + asText(one)).join(", ");
  };
  const fields = Object.entries(item.note.fields).filter(([name]) => name !== "title");
  return fields.length > 0 && html`
    <dl class="front-matter">${fields.map(([name, value]) => html`
      <dt>${name}</dt><dd><${Markdown} text=${asText(value)} item=${item} words=${words} /></dd>`)}</dl>`;
}

function highlighted(text, words) {
  if (!words.size) return text;
  return text.split(/([\p{L}\p{N}_]+)/u).map((piece) => (words.has(piece) ? h("mark", null, piece) : piece));
}

// The tokens come as a flat list, in which some open an element and some close it.
function build(tokens, how) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting > 0) {
      open.push({ token, children: [] });
    } else {
      const node = token.nesting < 0 ? container(open.pop(), how) : leaf(token, how);
      open.at(-1).children.push(node);
    }
  }
  return open[0].children;
}

function container({ token, children }, { item, flat }) {
  if (token.markup === "__") return ["__", children, "__"]; // far more often a name such as __init__.py than bold
  if (INLINE_TAGS.has(token.tag)) return h(token.tag, null, children);
  if (token.tag === "a") return flat ? children : linked(token, item, children);
  if (flat) return [token.tag === "li" && "• ", children, token.tag === "tr" ? "· " : " "];
  if (token.hidden) return children; // a paragraph in a tight list
  if (token.tag === "table") return html`<div class="table" tabindex="0"><table>${children}</table></div>`;
  if (token.tag === "ol") return h("ol", { start: token.attrGet("start") ?? 1 }, children);
  return h(HEADINGS[token.tag] ?? token.tag, null, children);
}

function leaf(token, how) {
  const { item, words, flat } = how;
  switch (token.type) {
    case "inline":
      return build(token.children, how);
    case "code_inline":
      return h("code", null, highlighted(token.content, words));
    case "code_block":
    case "fence":
      return h(flat ? "code" : "pre", null, highlighted(token.content.trimEnd(), words));
    case "image":
      return flat ? token.content : html`<${Picture} token=${token} item=${item} />`;
    case "softbreak":
    case "hardbreak":
      return flat ? " " : h("br");
    case "hr":
      return flat ? " " : h("hr");
    default:
      return highlighted(token.content, words);
  }
}

// A link to the web or to another note. One that leads to neither is only its text.
function linked(token, item, children) {
  const [name, href] = [nameIn(token), token.attrGet("href") ?? token.attrGet("src")];
  if (name === null) return html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${children}</a>`;
  const targets = item.note?.targets ?? {};
  if (!Object.hasOwn(targets, name)) return html`<span title=${name}>${children}</span>`;
  return html`<a href=${link({ id: targets[name] })}>${children}</a>`;
}

// A picture in a Mind's folder is shown. Any other is only named.
function Picture({ token, item }) {
  const name = nameIn(token);
  const { data } = useData("picture", name && isFile(item) ? { id: item.id, name } : null, { isLive: false });
  const label = token.content || name || token.attrGet("src");
  return data ? html`<img src=${data.url} alt=${label} />` : linked(token, item, `Image: ${label}`);
}
