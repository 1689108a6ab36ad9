// The sender for transfer.py. The server silently drops any message over 10 MB.
const CHUNK_BYTES = 1e6;

// Send `buffer` in chunks, followed by `metadata`. This is synchronous, so two transfers never interleave.
function sendPayload(model, buffer, metadata = {}) {
  for (let offset = 0; offset < buffer.byteLength; offset += CHUNK_BYTES)
    model.send({ offset }, undefined, [buffer.slice(offset, offset + CHUNK_BYTES)]);
  model.send(metadata);
}
