// The view of browser_storage.py. It sends the stored entries as one JSON object, and stores later ones.
async function render({ model, el }) {
  const store = openEntryStore(model.get("key"));
  el.classList.add("pl-message");
  const showWarning = () => {
    el.innerHTML = `<div class="pl-warning" role="status">This browser cannot keep your work, so a reload would lose it.</div>`;
  };
  model.on("msg:custom", (message, buffers) => store.save(message.save, buffers).catch(showWarning));
  const entries = (await store.load().catch(showWarning)) ?? [];
  const jsonParts = entries.flatMap(({ name, json }, i) => [`${i ? "," : ""}${JSON.stringify(name)}:`, json]);
  sendPayload(model, await new Blob(["{", ...jsonParts, "}"]).arrayBuffer());
}
