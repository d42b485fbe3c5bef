// Where the user is, which lives in the address so that it can be bookmarked; and how the server is asked.

export function here() {
  const [, view, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view ?? "memories" };
}

const encoded = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export function address({ view, ...rest }) {
  return `#/${view}?${encoded(rest)}`.replace(/\?$/, "");
}

export const link = (changes) => address({ ...here(), ...changes });
export const fresh = (view, values) => address({ view, ns: here().ns, ...values });
export const go = (changes) => location.assign(link(changes));
export const announceChange = () => dispatchEvent(new Event("changed"));

async function answered(request) {
  const response = await request.catch(() => {
    throw new Error("The viewer is not running. Start it again with: trinitas viewer");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const ask = (name, values) => answered(fetch(`/api/${name}?${encoded(values)}`));

export function tell(name, values) {
  const headers = { "content-type": "application/json" };
  return answered(fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(values) }));
}
