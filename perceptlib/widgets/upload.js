// The view of upload.py. It sends the chosen files as one payload, with their names and sizes.
function render({ model, el }) {
  const input = createElement("input", { type: "file", multiple: true });
  const statusText = createElement("span", { role: "status" }, model.get("hint"));
  const dropZone = createElement("label", { className: "pl-drop" }, input, createElement("b", {}, model.get("label")), statusText);
  let currentFiles; // a later choice supersedes one that is still being read
  el.append(dropZone);

  async function sendFiles(files) {
    if (!files.length) return;
    const totalBytes = files.reduce((sum, file) => sum + file.size, 0);
    if (totalBytes > model.get("max_bytes")) return model.send({ rejected_bytes: totalBytes });
    currentFiles = files;
    statusText.textContent = "Sending…";
    const contents = await Promise.all(files.map((file) => file.arrayBuffer().catch(() => null)));
    const payload = await new Blob(contents).arrayBuffer();
    if (currentFiles !== files) return;
    if (contents.includes(null)) return model.send({ unreadable: files[contents.indexOf(null)].name });
    sendPayload(model, payload, { files: files.map((file) => [file.name, file.size]) });
  }

  model.on("msg:custom", () => (statusText.textContent = model.get("hint")));
  input.onchange = () => {
    sendFiles([...input.files]);
    input.value = ""; // so that a corrected file of the same name can be chosen
  };
  dropZone.ondragover = dropZone.ondragleave = dropZone.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    dropZone.classList.toggle("pl-over", event.type === "dragover");
    if (event.type === "drop") sendFiles([...event.dataTransfer.files]);
  };
}
