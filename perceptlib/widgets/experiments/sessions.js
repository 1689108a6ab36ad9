// Sessions of an experiment, and their CSV files.
//
// A session is an item in browser storage (see widgets/work), so its keys must not change: `subject`, `length`
// (the name of the version), `steps`, `done` (the number of completed steps), `rows` (one for each trial),
// `stopped`, and the fields that a task's `planSession` adds.

function createSession(taskName, versionName, taskFields) {
  const session = createItem(`perceptlib.${taskName}`, { length: versionName, done: 0, rows: [], ...taskFields }, 6);
  // The random code distinguishes subjects with the same name in pooled data.
  return { ...session, subject: `${getStudent().name || "anonymous"} (${session.code})` };
}

// List the current student's sessions, newest first. Older releases stored no owner; anyone may continue those.
function listSessions(taskName) {
  return listItems(`perceptlib.${taskName}`)
    .filter(({ owner }) => [getStudent().id, undefined].includes(owner))
    .reverse();
}

const isSessionFinished = (session) => session.stopped || session.done === session.steps.length;

function formatSessionProgress(session) {
  return isSessionFinished(session) ? "finished" : `${Math.floor((100 * session.done) / session.steps.length)}% done`;
}

// Quote a string. As in perceptlib/io, text that a spreadsheet would evaluate as a formula gains an apostrophe.
function formatCsvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/(^|[;\t\r\n])(?=[\s"]*[=+\-@])/g, "$1'").replaceAll('"', '""')}"`;
}

function formatSessionCsv({ subject, rows, design, format, version }) {
  const records = rows.map((row, index) => ({ subject, trial: index + 1, ...row, ...(design && { design }), format, version }));
  const lines = [Object.keys(records[0]), ...records.map((record) => Object.values(record).map(formatCsvCell))];
  return lines.map((cells) => `${cells.join(",")}\r\n`).join("");
}

function downloadSessionCsv(session) {
  downloadFile(`${session.format.split(".")[1]} ${session.subject}`, "csv", `\ufeff${formatSessionCsv(session)}`);
}
