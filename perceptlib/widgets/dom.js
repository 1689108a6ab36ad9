// DOM and messaging helpers for the widgets' scripts. This file has no side effects.

// Create an element. A name with a hyphen sets an attribute, unless its value is false; others set a property.
// A string child becomes text, never markup, and a falsy child is omitted.
function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (!name.includes("-")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

const createButton = (label, onclick, className = "") => createElement("button", { type: "button", onclick, className }, label);

// Send a custom message, and ignore a missing kernel: the caller must work without one.
function sendToKernel(model, message) {
  try {
    model.send(message);
  } catch {}
}

// Make the browser download `content` as a file called `fileName`.
function saveFile(fileName, content) {
  const href = URL.createObjectURL(new Blob([content]));
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
