// The status bar above a lesson or an experiment: the student, the state of their work, and their work file.
const WORK_FILE_FORMAT = "perceptlib.work";
const MAX_WORK_FILE_BYTES = 10e6;
const REFRESH_EVENTS = ["online", "focus", "pageshow", "pagehide", "visibilitychange"];
const STORAGE_FAILURE_TEXT = "This browser is not storing your answers. Do not reload or close the page before you download them.";

// Download `content` under a file name made of the letters and digits of `label`.
function downloadFile(label, extension, content) {
  saveFile(`${label.match(/[\p{L}\p{M}\p{N}]+/gu).join("-")}.${extension}`, content);
}

function isValidItem(item) {
  if (!WORK_FORMATS.includes(item?.format) || !/^[a-z0-9]{1,32}$/.test(item.code)) return false;
  if (item.format === ANSWER_FORMAT) return typeof item.question === "string" && typeof item.given === "string";
  return item.steps?.length && item.rows;
}

class WorkBar {
  abortController = new AbortController();
  studentId = getStudent().id; // the student whose work the page displays
  status = createElement("span", { role: "status" });
  resumeButton = createButton("Continue earlier work…", () => this.resumeStudent(), "pl-resume");
  newStudentButton = createButton("New student…", () => this.startNewStudent());

  // `onChange` is called when the student or their items differ from what the page displays.
  constructor(onChange) {
    this.onChange = onChange;
    const fileInput = createElement("input", { type: "file", accept: ".json", hidden: true });
    fileInput.onchange = () => this.openWorkFile(fileInput.files[0]).finally(() => (fileInput.value = ""));
    const downloadButton = createButton("Download my work", () => this.downloadWorkFile());
    const fileControls = [downloadButton, createButton("Open my work", () => fileInput.click()), fileInput];
    const controls = roomStudent ? fileControls : [this.resumeButton, ...fileControls, this.newStudentButton];
    this.el = createElement("div", { className: "pl-work" }, this.status, ...controls);
    this.roomClient = roomStudent ? new RoomClient(onChange, () => this.updateStatus()) : null;
    for (const eventType of REFRESH_EVENTS) this.addWindowListener(eventType, () => this.refreshState());
    this.refreshState();
  }

  // Listen on the window until `close` is called.
  addWindowListener(eventType, listener) {
    window.addEventListener(eventType, listener, { capture: eventType !== "focus", signal: this.abortController.signal });
  }

  close() {
    this.abortController.abort();
  }

  // Save `item` for the displayed student, and send it to the room, if any, within `delayMs`.
  submitItem(item, delayMs = 0) {
    if (!roomStudent && !getStudent().name) saveStudentName(""); // keeps the item findable after the cookie expires
    saveItem({ ...item, owner: this.studentId });
    if (delayMs) this.roomClient?.scheduleSync(delayMs);
    else this.roomClient?.syncNow();
    this.updateStatus();
  }

  // Synchronise with the room and with other tabs, which may have changed the student.
  refreshState(hasChanged = getStudent().id !== this.studentId) {
    this.studentId = getStudent().id;
    this.roomClient?.syncNow();
    this.updateStatus();
    if (hasChanged) this.onChange();
  }

  // Display where the work is stored, or else the most serious problem.
  updateStatus(problem = "") {
    const { name } = getStudent();
    const hasItems = listStudentItems().length > 0;
    const canResume = !roomStudent && listPreviousStudents().length > 0;
    let statusText = `${name ? `${name}: your` : "Your"} answers are kept in this browser. Download them to hand in.`;
    if (canResume && !hasItems) statusText = "Been here before? Earlier work is put away in this browser.";
    const { isReachable, rejections, pendingItems } = this.roomClient ?? {};
    if (this.roomClient) {
      statusText = pendingItems.length ? "Handing in…" : "Only your teacher sees your answers and trials.";
      if (!pendingItems.length && hasItems) statusText = `✓ All handed in. ${statusText}`;
      if (!isReachable) problem ||= "The room is out of reach. Your answers are kept here, and handed in when it is back.";
      if (rejections.size) problem = `${[...rejections.values()][0]} Download your work and give your teacher the file.`;
    }
    if (unsavedItems.size && (!isReachable || rejections.size)) problem = STORAGE_FAILURE_TEXT;
    // Assigning the same text again would make a screen reader repeat it.
    if (this.status.textContent !== (problem || statusText)) this.status.textContent = problem || statusText;
    this.el.classList.toggle("pl-work-warning", Boolean(problem));
    this.resumeButton.hidden = !canResume;
    this.newStudentButton.hidden = !name && !hasItems;
  }

  // Prompt for a name if the student has none. Return whether they now have one.
  ensureName(promptText) {
    if (!getStudent().name) this.setName(prompt(promptText) ?? "");
    return Boolean(getStudent().name);
  }

  // Name the student. Offer to resume a previous student with that name, to avoid a duplicate.
  setName(name) {
    const previousStudent = name.trim() && listPreviousStudents().findLast((student) => isSameName(student.name, name));
    if (previousStudent && confirm(`This browser has earlier work by ${previousStudent.name}. Is it yours?`)) switchStudent(previousStudent.code);
    saveStudentName(name);
    this.refreshState();
  }

  downloadWorkFile() {
    if (!this.ensureName("Your name, so that your teacher knows whose work this is:")) {
      return this.updateStatus("Nothing was downloaded: the file needs a name or a nickname.");
    }
    const { id, name } = getStudent();
    const workDocument = { format: WORK_FILE_FORMAT, version: ITEM_VERSION, student: { id, name }, items: listStudentItems() };
    downloadFile(`perceptlib ${name}`, "json", JSON.stringify(workDocument));
    this.updateStatus();
  }

  async openWorkFile(file) {
    const workDocument = file.size <= MAX_WORK_FILE_BYTES && (await file.text().then(JSON.parse).catch(() => null));
    if (workDocument?.format !== WORK_FILE_FORMAT) return this.updateStatus(`${file.name} is not a file from “Download my work”.`);
    if (workDocument.version !== ITEM_VERSION) return this.updateStatus(`${file.name} needs a later version of perceptlib.`);
    const { id, name } = workDocument.student ?? {};
    const isIntact = workDocument.items?.every?.(isValidItem) && typeof name === "string";
    if (!isIntact) return this.updateStatus(`${file.name} is damaged. Download it again.`);
    if (!roomStudent) {
      switchStudent(/^\w+$/.test(id) ? id : getStudent().id);
      saveStudentName(name);
    } else if (!isSameName(name, roomStudent.name) && !confirm(`This is the work of ${name}. Hand it in as yours?`)) {
      return;
    }
    importItems(workDocument.items);
    this.refreshState(true);
  }

  // Prompt for the name of a previous student, and restore their items.
  resumeStudent() {
    const previousStudents = listPreviousStudents();
    const hasNames = previousStudents.some((student) => student.name);
    const name = hasNames ? prompt("The name that your work is under (empty if you gave none):") : "";
    if (name === null) return;
    const previousStudent = previousStudents.findLast((student) => isSameName(student.name, name));
    if (!previousStudent) return this.updateStatus("No work is kept under that name in this browser.");
    if (previousStudent.name) switchStudent(previousStudent.code);
    else importItems(listStudentItems(WORK_FORMATS, previousStudent.code));
    this.refreshState(true);
  }

  startNewStudent() {
    if (listStudentItems().length && !this.ensureName("A name to put your work away under. Only that name brings it back:")) return;
    setStudentId(generateCode(12));
    this.refreshState();
  }
}
