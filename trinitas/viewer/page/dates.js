// Days and times. All of them are in the browser's zone, and the server is only ever given instants.

const pad = (number, width = 2) => String(number).padStart(width, "0");
const format = (options) => {
  const formatter = new Intl.DateTimeFormat(undefined, options);
  return (time) => formatter.format(new Date(time));
};

export const clockTime = format({ timeStyle: "short" });
export const shortDate = format({ dateStyle: "medium" });
export const fullTime = format({ dateStyle: "medium", timeStyle: "short" });
const longDate = format({ weekday: "long", day: "numeric", month: "long", year: "numeric" });

// The day of an instant, as in "2026-03-14".
export function dayOf(time) {
  const date = new Date(time);
  return `${pad(date.getFullYear(), 4)}-${pad(date.getMonth() + 1)}-${pad(date.getDate())}`;
}

export const isDay = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(startOf(text).getTime());
export const startOf = (day) => new Date(`${day}T00:00`);

// Days as whole numbers, for arithmetic that no change of the clocks can upset.
export const dayNumber = (day) => Date.parse(day) / 86_400_000;
export const dayFromNumber = (number) => new Date(number * 86_400_000).toISOString().slice(0, 10);

// The filter's days as the instants at which they start and end. Other text goes to the server as it is.
export function instants({ since, until }) {
  return {
    since: isDay(since) ? startOf(since).toISOString() : since,
    until: isDay(until) ? new Date(`${until}T23:59:59.999`).toISOString() : until,
  };
}

export function dayName(day) {
  const age = dayNumber(dayOf(Date.now())) - dayNumber(day);
  return ["Today", "Yesterday"][age] ?? longDate(startOf(day));
}

export function duration(from, to) {
  const minutes = Math.round((new Date(to) - new Date(from)) / 60_000);
  if (minutes < 60) return `${Math.max(minutes, 1)} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}
