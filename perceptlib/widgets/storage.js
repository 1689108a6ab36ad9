// All persistent browser storage. It needs neither the kernel nor the network, and has no side effects.
// Keys, field names and database names are a saved format.
//
// Items (answers, sessions and students) are in localStorage. Its writes are synchronous, so a trial is
// saved before its tab can close, and other tabs receive a `storage` event.
// Entries (a panel's files and results) are in IndexedDB, because they exceed localStorage's quota.
const ITEM_VERSION = 1;
const ENTRY_LIFETIME_MS = 30 * 24 * 3600e3;
// The stored field names of an access record.
const PREFIX_FIELD = "place";
const ACCESS_TIME_FIELD = "at";

// Items that the browser refused to store, by key. They can still be completed, submitted and downloaded.
const unsavedItems = new Map();

// Each item has its own key, so that a write never touches another item.
const getItemKey = (item) => `${item.format}/${item.code}`;
const isUnsaved = (item) => unsavedItems.has(getItemKey(item));
// Return the stored revision of `item`, which another tab may have advanced.
const loadLatestItem = (item) => loadItem(getItemKey(item)) ?? item;

// Return a random code. It has no vowels, so it spells no word, and no 0 or 1, which are misread.
function generateCode(length) {
  const alphabet = "bcdfghjkmnpqrstvwxz23456789";
  return Array.from(crypto.getRandomValues(new Uint32Array(length)), (randomInteger) => alphabet[randomInteger % alphabet.length]).join("");
}

function createItem(format, fields, codeLength = 12) {
  return { format, version: ITEM_VERSION, code: generateCode(codeLength), started: Date.now(), ...fields };
}

function loadItem(key) {
  try {
    return unsavedItems.get(key) ?? JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

// Return every student's items of these formats, oldest first.
function listItems(...formats) {
  const keys = new Set(unsavedItems.keys());
  try {
    Object.keys(localStorage).forEach((key) => keys.add(key));
  } catch {} // storage is blocked, which the first save reports
  return [...keys]
    .filter((key) => formats.includes(key.split("/")[0]))
    .map(loadItem)
    .filter((item) => item?.version === ITEM_VERSION)
    .sort((item, otherItem) => item.started - otherItem.started);
}

function saveItem(item) {
  try {
    localStorage.setItem(getItemKey(item), JSON.stringify(item));
    unsavedItems.delete(getItemKey(item));
  } catch {
    unsavedItems.set(getItemKey(item), item);
  }
}

function deleteItem(item) {
  unsavedItems.delete(getItemKey(item));
  if (loadItem(getItemKey(item))) localStorage.removeItem(getItemKey(item));
}

// Outside a room entries belong to the tab, so that the next user of this computer does not see them.
function getEntryOwner() {
  if (window.perceptlibUser) return `person ${window.perceptlibUser.id}`;
  return (sessionStorage["perceptlib.tab"] ??= `tab ${generateCode(26)}`);
}

// Return a promise for the result of an IndexedDB request, or for the commit of a transaction.
function waitForRequest(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });
}

// The object store "entries" maps [owner, key, name] to { name, json }, where `json` is UTF-8 bytes.
// The object store "used" holds an access record for each prefix [owner, key], with the time of its last access.
async function openDatabase() {
  const request = indexedDB.open("perceptlib.kept", 1);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("entries");
    request.result.createObjectStore("used", { keyPath: PREFIX_FIELD });
  };
  return waitForRequest(request);
}

// Return the current owner's entries under `key`. Each method returns a promise, which rejects on failure.
function openEntryStore(key) {
  const databasePromise = openDatabase();
  const getKeyRange = (prefix) => IDBKeyRange.bound(prefix, [...prefix, []]);

  // Call `operation` in one transaction, which also deletes the entries of expired prefixes.
  async function runTransaction(operation) {
    const transaction = (await databasePromise).transaction(["entries", "used"], "readwrite");
    const entryStore = transaction.objectStore("entries");
    const accessTimeStore = transaction.objectStore("used");
    const prefix = [getEntryOwner(), key];
    accessTimeStore.put({ [PREFIX_FIELD]: prefix, [ACCESS_TIME_FIELD]: Date.now() });
    accessTimeStore.getAll().onsuccess = ({ target }) => {
      for (const expiredRecord of target.result.filter((record) => record[ACCESS_TIME_FIELD] < Date.now() - ENTRY_LIFETIME_MS)) {
        entryStore.delete(getKeyRange(expiredRecord[PREFIX_FIELD]));
        accessTimeStore.delete(expiredRecord[PREFIX_FIELD]);
      }
    };
    const request = operation(entryStore, prefix);
    await waitForRequest(transaction);
    return request?.result;
  }

  return {
    load: () => runTransaction((entryStore, prefix) => entryStore.getAll(getKeyRange(prefix))),
    clear: () => runTransaction((entryStore, prefix) => entryStore.delete(getKeyRange(prefix))),
    save: (names, buffers) =>
      runTransaction((entryStore, prefix) => {
        names.forEach((name, index) => entryStore.put({ name, json: buffers[index] }, [...prefix, name]));
      }),
  };
}
