// The view of slider.py: a range input that indexes a list of stops, and a text input for exact values.

// Parse "0,7", "1,000", "–5" or "4°". Return NaN for anything that is not a number.
function parseNumber(input) {
  const text = input.replace(/[\s°]/g, "").replace(/^[−–—]/, "-");
  const hasThousandsSeparator = /^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text);
  return text ? Number(text.replaceAll(",", hasThousandsSeparator ? "" : ".")) : NaN;
}

const formatNumber = (number) => String(+number.toPrecision(12));

function render({ model, el }) {
  el.innerHTML = `<span class="widget-label"></span><input type="range">
    <input class="widget-readout" type="text" autocomplete="off"><span class="pl-problem" role="status"></span>`;
  const [label, rangeInput, textInput, errorText] = el.children;
  let stops = [];

  // A value between two stops becomes a stop too, so that the handle can return to it.
  function rebuildStops() {
    const [min, max, step, value] = ["min", "max", "step", "value"].map((name) => model.get(name));
    const buildEvenStops = () => Array.from({ length: Math.ceil((max - min) / step - 1e-9) }, (_, i) => +(min + i * step).toFixed(10));
    const baseStops = model.get("stops").length ? model.get("stops") : buildEvenStops();
    stops = [...new Set([...baseStops, max, value])].sort((left, right) => left - right);
    rangeInput.max = stops.length - 1;
    label.textContent = rangeInput.ariaLabel = model.get("description");
    textInput.ariaLabel = `Type a value: ${model.get("description")}`;
    textInput.inputMode = min < 0 ? "text" : "decimal"; // a phone's numeric keypad has no minus sign
    rangeInput.style.setProperty("--pl-handle", model.get("color"));
    displayValue();
  }

  function displayValue() {
    const value = model.get("value");
    if (!stops.includes(value)) return rebuildStops();
    rangeInput.value = stops.indexOf(value);
    textInput.value = rangeInput.ariaValueText = formatNumber(value);
    textInput.style.width = `${Math.max(4, textInput.value.length) + 1}ch`;
    errorText.textContent = "";
  }

  function setValue(value) {
    model.set("value", value);
    model.save_changes();
    displayValue();
  }

  rangeInput.oninput = () => setValue(stops[rangeInput.value]);
  textInput.onfocus = () => textInput.select();
  textInput.onkeydown = (event) => void (event.key === "Enter" && textInput.onchange());
  textInput.onchange = () => {
    if (textInput.value === formatNumber(model.get("value"))) return;
    const [parsedValue, min, max] = [parseNumber(textInput.value), model.get("min"), model.get("max")];
    const clippedValue = Math.min(Math.max(model.get("integer") ? Math.round(parsedValue) : parsedValue, min), max);
    setValue(Number.isNaN(parsedValue) ? model.get("value") : clippedValue);
    if (clippedValue !== parsedValue)
      errorText.textContent = `Type a ${model.get("integer") ? "whole " : ""}number from ${formatNumber(min)} to ${formatNumber(max)}.`;
  };
  model.on("change:value", displayValue);
  for (const name of ["min", "max", "step", "stops", "description", "color"]) model.on(`change:${name}`, rebuildStops);
  rebuildStops();
}
