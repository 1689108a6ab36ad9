// Releases a page's kernel when the page closes, reconnects to it, and reports a lost connection.
(() => {
  const readConfig = () => JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "{}");
  const banner = document.querySelector(".pl-connection-banner");

  // Jupyter rejects a shutdown request unless it repeats the XSRF cookie, which only JupyterLab's page sets.
  const readXsrfToken = () => document.cookie.match(/\b_xsrf=([^;]*)/)?.[1];
  if (!readXsrfToken()) {
    const hexBytes = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0"));
    document.cookie = `_xsrf=${hexBytes.join("")}; path=${document.body.dataset.baseUrl.replace(/voila\/$/, "")}; samesite=lax`;
  }

  // Voilà requests the shutdown on beforeunload, which phones skip, and only after it has loaded.
  let isReleased = false;
  function requestShutdown() {
    const { baseUrl, kernelId } = readConfig();
    if (!kernelId || isReleased) return;
    navigator.sendBeacon(`${baseUrl}voila/api/shutdown/${kernelId}`, new URLSearchParams({ _xsrf: readXsrfToken() }));
  }
  window.perceptlibReleaseKernel = () => {
    requestShutdown();
    isReleased = true;
  };
  addEventListener("pagehide", requestShutdown);
  addEventListener("pageshow", (event) => event.persisted && location.reload());

  // anywidget has a 2 s timeout for loading a widget's script, after which it drops every update to the widget.
  const createTimeoutSignal = AbortSignal.timeout?.bind(AbortSignal);
  if (createTimeoutSignal) AbortSignal.timeout = (timeoutMs) => createTimeoutSignal(timeoutMs === 2000 ? 600_000 : timeoutMs);

  // ipywidgets polls 2 s for a widget's model, and does not check again at the timeout. A busy browser needs that check.
  let jupyterApp;
  Object.defineProperty(window, "jupyterapp", {
    get: () => jupyterApp,
    set(value) {
      jupyterApp = value;
      const widgetManager = jupyterApp.widgetManager;
      const getModel = widgetManager?.get_model.bind(widgetManager);
      if (getModel) widgetManager.get_model = (modelId) => getModel(modelId).catch((error) => (widgetManager.has_model(modelId) ? getModel(modelId) : Promise.reject(error)));
    },
  });

  // Return the `data-status` of the banner's message that applies, or "" if the kernel is running.
  async function checkConnection() {
    const { baseUrl, kernelId } = readConfig();
    const url = `${baseUrl}api/kernels/${kernelId}?no_track_activity=1`;
    const response = await fetch(url, { signal: AbortSignal.timeout?.(10000) }).catch(() => null);
    if (!response || [500, 502, 504].includes(response.status)) return "offline";
    if (response.status === 403 && window.perceptlibUser) return "signed-out";
    const kernelModel = await response.json().catch(() => null);
    if (!response.ok || !kernelModel) return response.status === 404 && kernelModel ? "stopped" : "ended";
    // Voilà stops reconnecting after a minute or two, and does not detect a socket that closed during suspend.
    const kernel = jupyterApp?.widgetManager?.kernel;
    if (kernel?.isDisposed) return "stopped";
    if (kernel && (kernelModel.connections === 0 || kernel.connectionStatus === "disconnected")) kernel.reconnect().catch(() => {});
    return "";
  }

  let displayedStatus = "";
  async function updateBanner() {
    if (isReleased || document.hidden || document.readyState !== "complete") return;
    const status = await checkConnection();
    if (status === displayedStatus) return;
    displayedStatus = status;
    banner.hidden = !status;
    for (const messageElement of banner.children) messageElement.hidden = messageElement.dataset.status !== status;
  }
  setInterval(updateBanner, 5000);
  addEventListener("online", updateBanner);
  document.addEventListener("visibilitychange", updateBanner);
})();
