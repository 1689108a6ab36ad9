// Saves each response in the browser without involving the kernel, and sends all saved responses to the
// kernel when the page opens. The fields `question` and `given` belong to the saved format.
function render({ model, el }) {
  const loadResponses = () => Object.fromEntries(listStudentItems([ANSWER_FORMAT]).map((item) => [item.question, item.given]));
  const restoreResponses = () => sendToKernel(model, { answers: loadResponses() });
  const workBar = new WorkBar(restoreResponses);

  function saveResponse(control, response) {
    const question = control.closest(".pl-quiz")?.querySelector("[data-question]").dataset.question;
    if (!question || !response || loadResponses()[question] === response) return;
    workBar.submitItem(createItem(ANSWER_FORMAT, { question, given: response }));
  }

  function focusLastResponse() {
    const headings = [...document.querySelectorAll("[data-question]")];
    const quiz = headings.findLast(({ dataset }) => dataset.question in loadResponses())?.closest(".pl-quiz");
    quiz?.scrollIntoView({ block: "center" });
    quiz?.querySelector(".pl-chosen, input")?.focus({ preventScroll: true });
  }

  workBar.addWindowListener("click", ({ target }) => target.matches?.(".pl-choice") && saveResponse(target, target.textContent.trim()));
  workBar.addWindowListener("change", ({ target }) => target.matches?.("input") && saveResponse(target, target.value.trim().slice(0, 200)));
  workBar.addWindowListener("storage", ({ key }) => key?.startsWith(ANSWER_FORMAT) && restoreResponses());
  const resumeButton = createButton("Go to my last answer", focusLastResponse);
  model.on("msg:custom", ({ hasResponses }) => (hasResponses ? workBar.status.after(resumeButton) : resumeButton.remove()));
  el.append(workBar.el);
  restoreResponses();
  return () => workBar.close();
}
export default { render };
