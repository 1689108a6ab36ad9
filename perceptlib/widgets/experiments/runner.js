// The widget that starts, resumes and ends sessions. The script of each experiment defines `task`, with:
//   name                                    the experiment's name in browser storage and in files
//   welcomeHtml                             the introduction on the start screen
//   planSession(version, resources)         returns the fields of a new session, including its `steps`
//   prepareStep(stage, session, isResuming, resources)    shows any instructions that precede the next step
//   runStep(stage, session, step, resources)              runs one step, and returns its row of data if it has one
const SUBMIT_DELAY_MS = 5000; // during trials; a pause or the end of a session submits immediately

const getStorageWarning = (session) => (isUnsaved(session) ? STORAGE_FAILURE_TEXT : "");
const createAlert = (text) => text && createElement("p", { className: "pl-caution", role: "alert" }, text);
const createButtonRow = (...buttons) => createElement("div", { className: "pl-actions" }, ...buttons);

function createDownloadButton(session) {
  return session.rows.length && createButton("Download data (CSV)", () => downloadSessionCsv(loadLatestItem(session)));
}

function render({ model, el }) {
  const versions = model.get("versions");
  const resources = model.get("resources");
  let stage;
  const workBar = new WorkBar(() => {
    stage?.close();
    showStartScreen();
  });
  const body = createElement("div", { className: "pl-experiment" });
  el.append(workBar.el, body);
  el.dataset.lmSuppressShortcuts = "true"; // JupyterLab binds Enter and the keys 1 to 5
  const createContinueButton = (session) => createButton("Continue", () => runSession(loadLatestItem(session)), "pl-default");

  // Run the remaining steps and save the session after each. Closing the stage makes this throw.
  async function runSteps(session) {
    for (let isResuming = true; !isSessionFinished(session); isResuming = false) {
      stage.setProgress(session.done / session.steps.length, getStorageWarning(session));
      await task.prepareStep(stage, session, isResuming, resources);
      const row = await task.runStep(stage, session, session.steps[session.done], resources);
      const storedSession = loadLatestItem(session);
      if (storedSession.done > session.done || storedSession.stopped) throw new Error("This session went on in another tab.");
      if (row) session.rows.push(row);
      session.done += 1;
      workBar.submitItem(session, SUBMIT_DELAY_MS);
      sendToKernel(model, {}); // a heartbeat, without which Binder culls the kernel as idle
    }
  }

  async function runSession(session) {
    const studentId = getStudent().id;
    workBar.submitItem(session);
    stage = new Stage(el);
    let errorText = "";
    try {
      await runSteps(session);
    } catch (error) {
      if (!(error instanceof PauseSignal)) errorText = `${error.message} No finished trial is lost.`;
    }
    stage.close();
    workBar.refreshState();
    if (getStudent().id !== studentId) return;
    const storedSession = loadLatestItem(session);
    isSessionFinished(storedSession) ? showEndScreen(storedSession) : showPauseScreen(storedSession, errorText);
  }

  function showStartScreen() {
    sendToKernel(model, { csv: "" }); // hides the previous results, which reveal the purpose of the experiment
    const nameInput = createElement("input", { type: "text", maxLength: 40, autocomplete: "off", value: getStudent().name });
    const versionOptions = Object.entries(versions).map(([value, { label }], index) =>
      createElement("label", {}, createElement("input", { type: "radio", name: "length", value, checked: index === 0 }), label),
    );
    const form = createElement(
      "form",
      {},
      createElement("div", { innerHTML: task.welcomeHtml }),
      !roomStudent && createElement("label", { className: "pl-name" }, "Your name or nickname (optional; it goes in your data file)", nameInput),
      createElement("div", { role: "radiogroup", ariaLabel: "Length" }, ...versionOptions),
      createElement("button", { className: "pl-default" }, "Start"),
      createElement("small", {}, "You can pause at any time. Each answer is kept in this browser as you give it."),
    );
    form.onsubmit = (event) => {
      event.preventDefault();
      const versionName = new FormData(form).get("length");
      if (!roomStudent && !isSameName(nameInput.value, getStudent().name)) {
        if (getStudent().name) workBar.startNewStudent();
        workBar.setName(nameInput.value);
      }
      runSession(createSession(task.name, versionName, task.planSession(versions[versionName], resources)));
    };
    const sessionItems = listSessions(task.name).map(createSessionListItem);
    body.replaceChildren(form);
    if (sessionItems.length) body.prepend(createElement("section", {}, createElement("h2", {}, "Your sessions"), createElement("ul", {}, ...sessionItems)));
  }

  function createSessionListItem(session) {
    const startTime = new Date(session.started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const deleteSession = () => {
      if (!confirm(`Delete the data of ${session.subject} from this browser? This cannot be undone.`)) return;
      deleteItem(session);
      showStartScreen();
    };
    const buttonRow = createButtonRow(
      isSessionFinished(session) ? createButton("See results", () => showEndScreen(session)) : createContinueButton(session),
      createDownloadButton(session),
      !roomStudent && createButton("Delete…", deleteSession), // in a room, the next synchronisation would restore it
    );
    const detailsElement = createElement("small", {}, `${startTime} · ${session.length} · ${formatSessionProgress(session)}`);
    return createElement("li", {}, createElement("b", {}, session.subject), detailsElement, createAlert(getStorageWarning(session)), buttonRow);
  }

  function showPauseScreen(session, errorText) {
    const stopSession = () => {
      if (!confirm("Once you have seen the results, this session cannot be continued. Stop here?")) return;
      const stoppedSession = { ...loadLatestItem(session), stopped: true };
      workBar.submitItem(stoppedSession);
      showEndScreen(stoppedSession);
    };
    showSessionScreen(session, `Paused: ${formatSessionProgress(session)}`, "A trial that was cut short will be shown again.", errorText, [
      createContinueButton(session),
      createDownloadButton(session),
      session.rows.length >= model.get("min_trial_count") && createButton("Stop and see results…", stopSession),
    ]);
  }

  function showEndScreen(session) {
    const noticeText = "Your results appear below. If they do not, reload the page and choose “See results”.";
    showSessionScreen(session, "Finished. Thank you!", noticeText, "", [createDownloadButton(session)]);
    sendToKernel(model, { csv: formatSessionCsv(session) });
  }

  function showSessionScreen(session, title, text, errorText, buttons) {
    const heading = createElement("h2", {}, title, createElement("small", {}, session.subject));
    const alerts = [errorText, getStorageWarning(session)].map(createAlert);
    const buttonRow = createButtonRow(...buttons, createButton("Back to the start", showStartScreen));
    body.replaceChildren(createElement("div", { className: "pl-session" }, heading, createElement("p", {}, text), ...alerts, buttonRow));
    body.querySelector("button").focus();
  }

  showStartScreen();
  return () => {
    stage?.close();
    workBar.close();
  };
}

export default { render };
