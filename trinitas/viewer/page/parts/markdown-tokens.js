// Splits Markdown into tokens. Beyond CommonMark it knows [[wikilinks]], and the parts of decisions and reviews.

import { MarkdownIt } from "../vendor/markdown-it.js";

const WEB_ADDRESS = /^(https?:\/\/|mailto:)/i;
const ANY_ADDRESS = /^([a-z][\w+.-]*:|\/\/)/i;
const WIKILINK = /(!?)\[\[(?=[^\]])([^[\]|#\n]{0,200})(#[^[\]|\n]{0,200})?(?:\|([^[\]\n]{0,200}))?\]\](?!\()/y;
const PICTURE = /\.(png|jpe?g|gif|webp|avif|bmp|svg)$/i;
const FIELD = /^(Context|Alternatives|Consequences|Decisions|Files|Next steps):/;
const FINDING = /^(?=- \[(?:critical|high|medium|low|info)\]\s)/m;

const parser = new MarkdownIt({ html: false, breaks: true });
parser.validateLink = (url) => WEB_ADDRESS.test(url) || !ANY_ADDRESS.test(url) || /^data:image\//.test(url);
parser.inline.ruler.before("link", "wikilink", wikilink);
parser.block.ruler.before("paragraph", "field", endsAtField, { alt: ["paragraph"] });

// `type` is that of the text's memory. Only in a note are double brackets a link: elsewhere they are mostly code.
export function tokensOf(text, type, isNote) {
  const source = type === "review" ? text.split(FINDING).map(withLinesInside).join("") : text;
  return parser.parse(source, { isNote, hasFields: type === "decision" || type === "handoff" });
}

// The name that the server knows a link or a picture by, as `files/note_links.py` makes it. Null for the web.
export function nameIn(token) {
  const address = token.attrGet("href") ?? token.attrGet("src");
  if (address === null) return token.meta.name;
  if (WEB_ADDRESS.test(address)) return null;
  if (ANY_ADDRESS.test(address)) return "";
  const path = parser.utils.lib.mdurl.decode(address.split(/[#?]/)[0], "");
  return path.startsWith("/") ? path : `./${path}`;
}

function wikilink(state, isOnlyChecking) {
  WIKILINK.lastIndex = state.pos;
  const [whole, embeds, target, section = "", label] = WIKILINK.exec(state.src) ?? [];
  if (!whole || WIKILINK.lastIndex > state.posMax || !state.env.isNote) return false;
  state.pos += whole.length;
  if (isOnlyChecking) return true;
  const meta = { name: target.replace(/^[ \\]+|[ \\]+$/g, "") };
  if (embeds && PICTURE.test(meta.name)) {
    Object.assign(state.push("image", "img", 0), { meta, content: meta.name });
  } else {
    state.push("link_open", "a", 1).meta = meta;
    state.push("text", "", 0).content = label || meta.name + section;
    state.push("link_close", "a", -1);
  }
  return true;
}

// A field of a decision or a handoff starts a paragraph, even with no empty line after the list before it.
function endsAtField(state, line, _end, isOnlyChecking) {
  return isOnlyChecking && state.env.hasFields && FIELD.test(state.src.slice(state.bMarks[line], state.eMarks[line]));
}

// Reviews that earlier releases stored have a finding's further lines outside its bullet, and words beside its fences.
function withLinesInside(finding) {
  if (!FINDING.test(finding) || !/\n[^ \n]/.test(finding)) return finding;
  return finding
    .replace(/(\]|Fix:|Also:) (```\w*)$/gm, "$1\n$2")
    .replace(/^( *```+) (?=[([]|Fix: |Also: )/gm, "$1\n")
    .replace(/\n(?=.)/g, "\n  ");
}
