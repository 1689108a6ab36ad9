// Requests an update every second while the page is visible, with one request in flight for up to 10 s.
function render({ model }) {
  let requestTime = 0;
  model.on("msg:custom", () => (requestTime = 0));
  const intervalId = setInterval(() => {
    if (document.hidden || Date.now() - requestTime < 10000) return;
    requestTime = Date.now();
    sendToKernel(model, {});
  }, 1000);
  return () => clearInterval(intervalId);
}
