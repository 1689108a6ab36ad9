// The full-screen dialog in which trials run, with its timers and keyboard input.

// Return a copy of `items` in random order (the Fisher-Yates shuffle).
function shuffleItems(items) {
  const shuffledItems = [...items];
  for (let i = shuffledItems.length - 1; i > 0; i--) {
    const j = Math.floor(Math.random() * (i + 1));
    [shuffledItems[i], shuffledItems[j]] = [shuffledItems[j], shuffledItems[i]];
  }
  return shuffledItems;
}

// The reason for which a stage closes when nothing has failed.
class PauseSignal extends Error {}

// A modal dialog. Closing it rejects the pending wait, and every later one, which aborts the current trial.
class Stage {
  constructor(parent) {
    this.dialog = createElement("dialog", { className: "pl-stage", tabIndex: -1, ariaLabel: "Experiment" });
    this.dialog.innerHTML = `<header><progress aria-label="Progress"></progress><span role="status"></span>
      <button tabindex="-1">Pause (Esc)</button></header><main></main>`;
    this.findElement("header button").onclick = this.dialog.onclose = () => this.close();
    this.closeIfHidden = () => document.hidden && this.close(); // browsers throttle the timers of hidden tabs
    document.addEventListener("visibilitychange", this.closeIfHidden);
    this.wakeLockRequest = navigator.wakeLock?.request().catch(() => null);
    parent.append(this.dialog);
    this.dialog.showModal();
  }

  close(reason = new PauseSignal()) {
    this.closeReason ??= reason;
    document.removeEventListener("visibilitychange", this.closeIfHidden);
    this.wakeLockRequest?.then((lock) => lock?.release());
    this.dialog.remove();
    this.rejectPendingWait?.(this.closeReason);
  }

  findElement(selector) {
    return this.dialog.querySelector(selector);
  }

  setContent(html) {
    this.findElement("main").innerHTML = html;
    this.dialog.focus();
  }

  setProgress(fraction, warningText) {
    this.findElement("progress").value = fraction;
    this.findElement("header span").textContent = warningText;
  }

  // Return a promise that `executor(resolve)` resolves, or that closing the stage rejects.
  waitUntil(executor) {
    return new Promise((resolve, reject) => {
      this.rejectPendingWait = reject;
      this.dialog.isConnected ? executor(resolve) : reject(this.closeReason);
    });
  }

  waitForTimeout(milliseconds) {
    return this.waitUntil((resolve) => setTimeout(resolve, milliseconds));
  }

  // Resolve with the timestamp of the first animation frame at or after `minTime`.
  async waitForFrame(minTime) {
    let timestamp;
    do timestamp = await this.waitUntil((resolve) => requestAnimationFrame(resolve));
    while (timestamp < minTime);
    return timestamp;
  }

  // Enable the buttons of a fieldset until one is clicked, or the key in its `data-key` is pressed.
  async waitForChoice(selector = "fieldset") {
    const fieldset = this.findElement(selector);
    const buttons = [...fieldset.querySelectorAll("button")];
    const startTime = performance.now();
    fieldset.disabled = false;
    const buttonIndex = await this.waitUntil((resolve) => {
      buttons.forEach((button, index) => (button.onclick = () => resolve(index)));
      this.dialog.onkeydown = (event) => {
        const key = event.code.replace(/^(Digit|Numpad)/, ""); // the physical key, so that AZERTY needs no Shift
        const index = buttons.findIndex((button) => button.dataset.key === key);
        if (index < 0 || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        resolve(index);
      };
    });
    this.dialog.focus();
    this.dialog.onkeydown = null;
    fieldset.disabled = true;
    buttons[buttonIndex].classList.add("pl-chosen");
    return { buttonIndex, reactionTimeMs: Math.round(performance.now() - startTime) };
  }

  // Show instructions, and resolve with the index of the chosen button. Enter chooses the first.
  async showInstructions(title, html, buttonLabels = ["Continue"]) {
    const buttons = buttonLabels.map((label, index) => `<button${index ? "" : ' class="pl-default" data-key="Enter"'}>${label}</button>`);
    this.setContent(`<article><h2>${title}</h2>${html}<fieldset>${buttons.join("")}</fieldset></article>`);
    // Enter on a focused button must choose that button, not the first.
    this.findElement("fieldset").onkeydown = (event) => event.key === "Enter" && event.stopPropagation();
    return (await this.waitForChoice()).buttonIndex;
  }
}
