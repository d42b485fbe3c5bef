// Every screen, by its name in the address. `under` is the menu's entry that stands for one that has none.

import * as icons from "../vendor/lucide.js";
import { File, Files } from "./files.js";
import { Graph } from "./graph.js";
import { Lessons } from "./lessons.js";
import { Archived, Decisions, Memories, Pinned } from "./memories.js";
import { Payoff } from "./payoff.js";
import { Reviews } from "./reviews.js";
import { Session } from "./session.js";
import { Sync } from "./sync.js";
import { Tasks } from "./tasks.js";
import { Tidy } from "./tidy.js";
import { Timeline } from "./timeline.js";
import { Briefing, Told } from "./told.js";

export const MENU = {
  Learning: [
    { view: "lessons", name: "Lessons", icon: icons.GraduationCap, component: Lessons, searches: "lessons" },
    { view: "payoff", name: "Does it pay?", icon: icons.ChartColumn, component: Payoff },
  ],
  Story: [
    { view: "timeline", name: "Timeline", icon: icons.History, component: Timeline },
    { view: "files", name: "Files", icon: icons.FileCode, component: Files },
    { view: "told", name: "Told to agents", icon: icons.Sparkles, component: Told },
    { view: "briefing", name: "Next briefing", icon: icons.Eye, component: Briefing },
  ],
  Knowledge: [
    { view: "memories", name: "Memories", icon: icons.Layers, component: Memories, searches: "memories" },
    { view: "decisions", name: "Decisions", icon: icons.Scale, component: Decisions, searches: "decisions" },
    { view: "pinned", name: "Pinned", icon: icons.Pin, component: Pinned, searches: "pinned memories" },
    { view: "archived", name: "Archived", icon: icons.Archive, component: Archived, searches: "archived memories" },
    { view: "graph", name: "Graph", icon: icons.Waypoints, component: Graph },
  ],
  Work: [
    { view: "tidy", name: "Needs a look", icon: icons.TriangleAlert, component: Tidy },
    { view: "tasks", name: "Tasks", icon: icons.ListChecks, component: Tasks },
    { view: "reviews", name: "Reviews", icon: icons.ClipboardCheck, component: Reviews },
    { view: "sync", name: "Sync", icon: icons.Users, component: Sync },
  ],
};

const SCREENS = [
  ...Object.values(MENU).flat(),
  { view: "session", name: "Session", component: Session, under: "timeline" },
  { view: "file", name: "File", component: File, under: "files" },
];

export const screenOf = (place) => SCREENS.find((screen) => screen.view === place.view) ?? SCREENS[0];
