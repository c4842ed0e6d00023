"""Headless Chromium on local files, driven over a pipe. Its tools can look into a page that allows no script."""

import base64
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--hide-scrollbars", "--remote-debugging-pipe"),
)


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        flags = [*FLAGS, f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags, "about:blank"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                yield Browser(process, Path(folder))
            finally:
                process.terminate()


class Browser:
    def __init__(self, process, folder):
        self._process, self._folder = process, folder
        self._buffer, self._sent, self._session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._read()).get("id") != self._sent:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _read(self):
        while b"\0" not in self._buffer:
            chunk = self._process.stdout.read1(2**20)
            assert chunk, "Chromium ended"
            self._buffer += chunk
        message, _, self._buffer = self._buffer.partition(b"\0")
        return json.loads(message)

    def open(self, html, *, width=1100, scheme="light", media="screen"):
        page = self._folder / f"page-{self._sent}.html"
        page.write_text(html, "utf-8")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=700, deviceScaleFactor=1, mobile=False)
        self.call(
            "Emulation.setEmulatedMedia", media=media, features=[{"name": "prefers-color-scheme", "value": scheme}]
        )
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self._of("Page.loadEventFired"):
            self.events.append(self._read())
        return self

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def screenshot(self, scale=1, height=None):
        width, whole = self.value("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": scale}
        return base64.b64decode(self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)["data"])

    @property
    def complaints(self):
        return [event["entry"]["text"] for event in self._of("Log.entryAdded")]

    @property
    def requests(self):
        urls = (event["request"]["url"] for event in self._of("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith("data:")]

    def _of(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]
