// Synchronises a student's items between the browser and the room. A failed request is retried.
const HEARTBEAT_MS = 15000;
const RETRY_MS = 3000;
const ANSWER_BATCH_SIZE = 200;

class RoomClient {
  roomRevisions = null; // item key → the revision that the room has; null until the first download
  rejections = new Map(); // item key → the room's reason for rejecting it
  isReachable = true;
  syncQueue = Promise.resolve();

  // `onImport` is called when the room had items that the browser lacked, and `onSync` after each attempt.
  constructor(onImport, onSync) {
    Object.assign(this, { onImport, onSync });
  }

  // The items whose latest revision the room does not have.
  get pendingItems() {
    return listStudentItems().filter((item) => !(this.roomRevisions?.get(getItemKey(item)) >= getRevision(item)));
  }

  // Exchange items after any exchange in progress, and schedule the next.
  syncNow() {
    this.syncQueue = this.syncQueue.then(async () => {
      this.isReachable = await this.exchangeItems().then(() => true, () => false);
      this.nextSyncTime = Infinity;
      this.scheduleSync(this.isReachable ? HEARTBEAT_MS : RETRY_MS);
      this.onSync();
    });
  }

  // Synchronise after at most `delayMs`.
  scheduleSync(delayMs) {
    if (this.nextSyncTime <= Date.now() + delayMs) return;
    clearTimeout(this.timeoutId);
    this.nextSyncTime = Date.now() + delayMs;
    this.timeoutId = setTimeout(() => this.syncNow(), delayMs);
  }

  async exchangeItems() {
    if (!this.roomRevisions) {
      const { items } = await this.sendRequest({});
      this.roomRevisions = new Map(items.map((item) => [getItemKey(item), getRevision(item)]));
      if (importItems(items)) this.onImport();
    }
    const pendingItems = this.pendingItems.filter((item) => !this.rejections.has(getItemKey(item)));
    const answers = pendingItems.filter((item) => item.format === ANSWER_FORMAT);
    const batches = pendingItems.filter((item) => item.format !== ANSWER_FORMAT).map((session) => [session]);
    while (answers.length) batches.unshift(answers.splice(0, ANSWER_BATCH_SIZE));
    if (!batches.length && !document.hidden) batches.push([]); // a heartbeat
    const page = location.pathname.split("/").pop().replace(".ipynb", "");
    for (const items of batches) {
      const body = JSON.stringify({ page, items });
      // A keepalive request outlives its page, but browsers limit its size.
      const { problem } = await this.sendRequest({ method: "POST", body, keepalive: body.length < 30000 });
      for (const item of items) {
        if (problem) this.rejections.set(getItemKey(item), problem);
        else this.roomRevisions.set(getItemKey(item), getRevision(item));
      }
    }
  }

  async sendRequest(options) {
    const url = `/room/work?student=${encodeURIComponent(roomStudent.id)}`;
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(20000) });
    if (response.status === 403) location.reload(); // this student has signed out, so their page must close
    if (!response.ok && response.status !== 400) throw new Error(response.statusText);
    return response.json();
  }
}
