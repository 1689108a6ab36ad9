"""A real server and a real browser, for the page tests and the page benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from perceptlib.server.addresses import list_local_addresses

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}
TIMEOUT_MS = 120_000  # a first page may have to compile
#: A notebook, one of its sliders, and a figure that follows the slider.
DASHBOARDS = [("ventriloquist", "p_common", "responses"), ("chunks", "Training", "latents")]
URL_PATTERN = r"http://[\w.-]+:\d+/\S*(?=\s)"
FIREFOX_DOWNLOAD_DIRECTORY = tempfile.TemporaryDirectory()
LOCAL_HOSTS = {"127.0.0.1", *list_local_addresses()}


def find_chromium():
    """Return the path of a Chromium or Chrome executable, or None."""
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    return os.environ.get("PERCEPTLIB_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


@contextmanager
def launch_chromium():
    """Yield a headless Chromium that resolves no host but this machine."""
    from playwright.sync_api import sync_playwright

    arguments = [
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND" + "".join(f", EXCLUDE {host}" for host in LOCAL_HOSTS),
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=arguments)


@contextmanager
def launch_firefox():
    """Yield the system's Firefox, driven through WebDriver BiDi. .ci/run names the Playwright it needs."""
    from playwright.sync_api import sync_playwright

    preferences = {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "browser.download.alwaysOpenPanel": False,
    }
    with sync_playwright() as playwright:
        yield playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=os.environ["PERCEPTLIB_FIREFOX"],
            firefox_user_prefs=preferences,
            downloads_path=FIREFOX_DOWNLOAD_DIRECTORY.name,
        )


class Server:
    """A running ``perceptlib`` process.

    ``url`` is on the loopback interface. A room has a ``join_url``, a ``teacher_url`` and a join ``token``.
    """

    def __init__(self, process, log_path):
        self.process, self.log_path = process, log_path
        urls = re.findall(URL_PATTERN, log_path.read_text("utf-8"))
        self.join_url, self.teacher_url = urls[0], urls[-1]
        first_url = urlsplit(urls[0])
        self.announced_host, self.port = first_url.hostname, first_url.port
        self.token = first_url.query.partition("=")[2]
        self.url = f"http://127.0.0.1:{self.port}"

    def list_processes(self):
        """Return the server process, followed by its descendants."""
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def list_kernels(self):
        """Return the descendants that listen on a port: a forked kernel has its parent's command line."""
        listening_pids = {entry.pid for entry in psutil.net_connections("tcp") if entry.status == "LISTEN"}
        return [process for process in self.list_processes()[1:] if process.pid in listening_pids]


@contextmanager
def run_server(*arguments, command=(sys.executable, "-m", "perceptlib"), port=None, **options):
    """Run the ``perceptlib`` command on ``port``, or on a free port, and yield its ``Server``."""
    if port is None:
        with socket.create_server(("127.0.0.1", 0)) as probe_socket:
            port = probe_socket.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory, (Path(directory) / "log").open("w") as log_file:
        command_line = [*command, *map(str, arguments), "--no-browser", "--port", str(port)]
        process = subprocess.Popen(
            command_line, stdout=log_file, stderr=log_file, **{"cwd": directory, **options}
        )
        try:
            deadline = time.monotonic() + TIMEOUT_MS / 1000
            while not re.search(URL_PATTERN, log_text := Path(log_file.name).read_text("utf-8")):
                assert process.poll() is None and time.monotonic() < deadline, log_text
                time.sleep(0.05)
            yield Server(process, Path(log_file.name))
        finally:
            process.terminate()
            process.wait(30)


class BrowserClient:
    """One user's browser context. It records uncaught page errors, and requests to other machines."""

    def __init__(self, browser, server, viewport=LAPTOP, **options):
        self.server, self.url = server, server.url
        self.external_requests, self.page_errors = [], []
        self.context = browser.new_context(viewport=viewport, **options)
        self.context.set_default_timeout(TIMEOUT_MS)
        self.context.on("request", self._record_request)
        self.context.on("weberror", lambda event: self.page_errors.append(str(event.error)))

    def _record_request(self, request):
        if request.url.startswith("http") and urlsplit(request.url).hostname not in LOCAL_HOSTS:
            self.external_requests.append(request.url)

    def join_room(self, name):
        """Join a room as a student through its printed URL, and return the home page."""
        self.url = self.server.join_url.partition("/join")[0]
        page = self.context.new_page()
        page.goto(self.server.join_url)
        page.get_by_label("Your name").fill(name)
        page.get_by_role("button", name="Join").click()
        page.locator(".pl-cards").first.wait_for()
        return page

    def open_teacher_page(self):
        """Open the teacher's printed URL, and return the page."""
        page = self.context.new_page()
        page.goto(self.server.teacher_url)
        return page

    def open_notebook(self, notebook, ready=".pl-panel"):
        """Open ``notebook`` under Voilà, and return the page once the selector ``ready`` is visible."""
        page = self.context.new_page()
        page.goto(f"{self.url}/voila/render/{notebook}.ipynb")
        page.locator(ready).first.wait_for()
        return page

    def close(self):
        """Close every page and the context."""
        for page in self.context.pages:
            page.goto("about:blank")  # lets the page stop its kernel
        self.context.close()


def click_button(page, label):
    """Click the button whose accessible name is exactly ``label``."""
    page.get_by_role("button", name=label, exact=True).click()


def find_slider(page, label):
    """Return the range input of the first visible slider whose label contains ``label``."""
    return page.locator(".pl-slider:visible", has_text=label).first.get_by_role("slider")


def set_slider(page, label, value):
    """Type ``value`` into the first visible slider whose label contains ``label``."""
    readout = page.locator(".pl-slider:visible", has_text=label).first.locator(".widget-readout")
    readout.fill(str(value))
    readout.press("Enter")


@contextmanager
def expect_figure_change(page, name):
    """Wait, after the block, until the live figure called ``name`` shows different moving artists."""
    script = f"""() => [...document.querySelectorAll(".pl-figure-{name} .pl-moving :is(path, use, text)")]
        .map(mark => mark.outerHTML.replace(/ (id|clip-path)="[^"]*"|"#[^"]*"/g, "")).join()"""
    initial_markup = page.wait_for_function(script).json_value()
    yield
    page.wait_for_function(f"before => ![before, ''].includes(({script})())", arg=initial_markup)


def download_file(page, button):
    """Click ``button``, and return the name and content of the file that it downloads."""
    if page.context.browser.browser_type.name == "chromium":
        with page.expect_download() as download_event:
            button.click()
        return download_event.value.suggested_filename, Path(download_event.value.path()).read_bytes()
    directory = Path(FIREFOX_DOWNLOAD_DIRECTORY.name)  # Playwright gets no download events from Firefox
    button.click()
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while True:
        files = list(directory.iterdir())
        if len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size:
            break
        assert time.monotonic() < deadline, files
        page.wait_for_timeout(100)
    content = files[0].read_bytes()
    files[0].unlink()
    return files[0].name, content


def download_content(page, button):
    """Click ``button``, and return the bytes of the file that it downloads."""
    return download_file(page, button)[1]
