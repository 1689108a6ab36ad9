// The download buttons of download.py and figure.py, each of which appends its own `render`.
const REPLY_TIMEOUT_MS = 8000;

// `localBuilders` maps labels to functions that return [name, content]. Other files come from the kernel.
function renderDownloadButtons({ model, el }, localBuilders = {}) {
  const viewId = Math.random(); // a widget may have two views, and only the requesting one saves the file
  const errorText = createElement("span", { className: "pl-problem", role: "alert" });
  let replyTimer;

  async function startDownload(label) {
    errorText.textContent = "";
    const offeredFile = model.get("offered_files")[label];
    if (localBuilders[label]) return saveFile(...(await localBuilders[label]()));
    if (offeredFile) return saveFile(offeredFile.name, offeredFile.content);
    model.send({ label, viewId });
    clearTimeout(replyTimer);
    replyTimer = setTimeout(() => (errorText.textContent = "Still waiting for perceptlib to make this file. Is it running?"), REPLY_TIMEOUT_MS);
  }

  el.classList.add("pl-download");
  for (const label of [...Object.keys(localBuilders), ...model.get("labels")])
    el.append(createElement("button", { title: `Download: ${label}`, onclick: () => startDownload(label) }, label));
  el.append(errorText);
  model.on("msg:custom", (reply, buffers) => {
    if (reply.viewId !== viewId) return;
    clearTimeout(replyTimer);
    errorText.textContent = reply.error ?? "";
    if (!reply.error) saveFile(reply.name, buffers[0]);
  });
}
