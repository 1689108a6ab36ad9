// The current student and their items. A student is an item too, whose code is the student's id.
const ANSWER_FORMAT = "perceptlib.answer";
const STUDENT_FORMAT = "perceptlib.student";
const WORK_FORMATS = [ANSWER_FORMAT, "perceptlib.shapes", "perceptlib.ventriloquist"];

// This must agree with parse_item_key in server/store.py.
const getRevision = (item) => (item.done ?? 0) + Boolean(item.stopped);
const isSameName = (name, otherName) => !name.trim().localeCompare(otherName.trim(), undefined, { sensitivity: "base" });

// In a room the server identifies the student. Elsewhere a session cookie does, until the browser closes.
const roomStudent = window.perceptlibUser?.is_teacher ? null : window.perceptlibUser;
const readStudentCookie = () => document.cookie.match(/(?:^|; )perceptlib-student=(\w+)/)?.[1];
let localStudentId = readStudentCookie();
if (!roomStudent && !localStudentId) setStudentId(generateCode(12));

function setStudentId(id) {
  localStudentId = id;
  document.cookie = `perceptlib-student=${id}; path=/; SameSite=Lax`;
}

// Return the current student's `id` and `name`. Another tab may have changed the cookie.
function getStudent() {
  if (roomStudent) return roomStudent;
  localStudentId = readStudentCookie() ?? localStudentId;
  return { id: localStudentId, name: loadItem(`${STUDENT_FORMAT}/${localStudentId}`)?.name ?? "" };
}

function saveStudentName(name) {
  saveItem(createItem(STUDENT_FORMAT, { code: getStudent().id, name: name.trim().slice(0, 40) }));
}

function listStudentItems(formats = WORK_FORMATS, id = getStudent().id) {
  return listItems(...formats).filter((item) => item.owner === id);
}

// Return the other students who have work in this browser, most recent last. A room's students are not items.
function listPreviousStudents() {
  const ownerIds = listItems(...WORK_FORMATS).map((item) => item.owner);
  return listItems(STUDENT_FORMAT)
    .filter(({ code }) => code !== getStudent().id && ownerIds.includes(code))
    .sort((student, otherStudent) => ownerIds.lastIndexOf(student.code) - ownerIds.lastIndexOf(otherStudent.code));
}

// Assign `items` to the current student, keeping any later stored revision. Return whether anything changed.
function importItems(items) {
  const ownerId = getStudent().id;
  const changedItems = items.filter((item) => {
    const storedItem = loadItem(getItemKey(item));
    return storedItem?.owner !== ownerId || getRevision(storedItem) < getRevision(item);
  });
  for (const item of changedItems) {
    const storedItem = loadLatestItem(item);
    saveItem({ ...(getRevision(storedItem) > getRevision(item) ? storedItem : item), owner: ownerId });
  }
  return changedItems.length > 0;
}

// Make `id` the current student, and reassign to it any items that were saved without a name.
function switchStudent(id) {
  const anonymousItems = getStudent().name ? [] : listStudentItems();
  setStudentId(id);
  importItems(anonymousItems);
}
