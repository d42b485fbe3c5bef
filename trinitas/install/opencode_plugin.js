// Trinitas for OpenCode: it passes OpenCode's events to `trinitas hook`, and the answers to the model.
// `trinitas install` writes this file, and `trinitas uninstall` removes it.
import { execFile } from "node:child_process"

const COMMAND = []
const TIMEOUT_MS = 10000
const TOOLS = ["read", "edit", "multiedit", "write", "patch", "apply_patch", "bash"]
const TOOLS_WHOSE_OUTPUT_IS_READ = ["bash", "task"]

// Send one event. Return the text for the model, which is empty if there is none or anything goes wrong.
function runHook(event) {
  return new Promise((resolve) => {
    const child = execFile(COMMAND[0], COMMAND.slice(1), { timeout: TIMEOUT_MS, windowsHide: true }, (_, output) => {
      try {
        resolve(JSON.parse(output).hookSpecificOutput.additionalContext)
      } catch {
        resolve("")
      }
    })
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(event))
  }).catch(() => "")
}

// Return a message without the contents of files and other bulk, which are not stored anyway.
function slimmed({ info, parts }) {
  const kept = parts.filter((part) => part.type === "text" || part.type === "tool")
  return {
    info: { ...info, summary: info.summary === true },
    parts: kept.map((part) => {
      if (part.type === "text") return part
      const { status, input, output, error, metadata } = part.state
      const state = { status, input, error, metadata: { exit: metadata?.exit, answers: metadata?.answers } }
      return { ...part, state: TOOLS_WHOSE_OUTPUT_IS_READ.includes(part.tool) ? { ...state, output } : state }
    }),
  }
}

function isComplete({ info }) {
  return info.role === "user" || info.time.completed
}

// An error in a plugin would end the user's turn.
function harmless(handler) {
  return (...values) => handler(...values).catch(() => {})
}

export const Trinitas = async ({ client, directory }) => {
  const sessions = new Map()
  let storing = Promise.resolve()

  // Return what we know of a session. Its briefing is asked for when it is first seen.
  function sessionOf(id) {
    if (!sessions.has(id)) sessions.set(id, start(id))
    return sessions.get(id)
  }

  async function start(id) {
    const found = await client.session.get({ path: { id } }).catch(() => undefined)
    const parent = found?.data?.parentID
    const session = { id, parent, sent: new Set() }
    session.briefing = send(session, parent ? "SubagentStart" : "SessionStart", { source: "startup" })
    await session.briefing
    return session
  }

  function send(session, name, fields) {
    const ids = session.parent ? { session_id: session.parent, agent_id: session.id } : { session_id: session.id }
    return runHook({ hook_event_name: name, cwd: directory, ...ids, ...fields })
  }

  // Pass on the messages that are complete and new. A subagent's report is among its parent's.
  async function store(id) {
    const session = await sessions.get(id)
    if (!session || session.parent) return
    const { data } = await client.session.messages({ path: { id } })
    const messages = data.filter((message) => !session.sent.has(message.info.id) && isComplete(message))
    if (messages.length === 0) return
    await send(session, "Stop", { messages: messages.map(slimmed) })
    for (const { info } of messages) session.sent.add(info.id)
  }

  // After an undo or a redo, pass on the whole session, with the place from which it is undone.
  async function revise({ id, revert }) {
    const session = revert ? await sessionOf(id) : await sessions.get(id)
    if (!session || session.parent || session.undoneFrom === revert?.messageID) return
    session.undoneFrom = revert?.messageID
    const { data } = await client.session.messages({ path: { id } })
    const info = { revert: { messageID: revert?.messageID } }
    await send(session, "Stop", { messages: [{ info, messages: data.map(slimmed) }] })
    for (const { info } of data.filter(isComplete)) session.sent.add(info.id)
  }

  function storeInTurn(id, work = () => store(id)) {
    storing = storing.then(work).catch(() => {})
    return storing
  }

  return {
    "chat.message": harmless(async ({ sessionID }, { message, parts }) => {
      const session = await sessionOf(sessionID)
      if (session.parent) return
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const text = await send(session, "UserPromptSubmit", { prompt: typed.map((part) => part.text).join("\n\n") })
      // Parts are ordered by their ids, so this one comes last.
      const id = `${parts.at(-1).id}m`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    }),

    // The system prompt is made anew for each request, so the briefing goes there each time.
    "experimental.chat.system.transform": harmless(async ({ sessionID }, { system }) => {
      const briefing = sessionID && (await (await sessionOf(sessionID)).briefing)
      if (briefing) system.push(briefing)
    }),

    "tool.execute.after": harmless(async ({ sessionID, tool, args }, result) => {
      if (!TOOLS.includes(tool)) return
      const response = tool === "bash" ? { output: result.output, exit_code: result.metadata?.exit } : {}
      const fields = { tool_name: tool, tool_input: args, tool_response: response }
      const text = await send(await sessionOf(sessionID), "PostToolUse", fields)
      if (text) result.output += `\n\n${text}`
    }),

    event: harmless(async ({ event }) => {
      const id = event.properties?.sessionID
      if (event.type === "session.idle") await storeInTurn(id)
      if (event.type === "session.updated") await storeInTurn(id, () => revise(event.properties.info))
      if (event.type === "session.compacted") {
        const session = await sessions.get(id)
        if (!session || session.parent) return
        session.briefing = storeInTurn(id).then(() => send(session, "SessionStart", { source: "compact" }))
      }
    }),

    // `opencode run` exits without waiting for `event`, but it does wait for this.
    dispose: harmless(async () => {
      for (const id of sessions.keys()) await storeInTurn(id)
    }),
  }
}
