"""Drives Chromium through chromedriver's WebDriver protocol, and runs `microcosm review` for it."""

import base64
import multiprocessing
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from microcosm_core.cli import main

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
UNUSED = """BackForwardCache RenderDocument SpareRendererForSitePerProcess WebUIOmniboxPopup WebUIOmniboxAimPopup
InitialWebUI WebUIReloadButton PreloadTopChromeWebUI"""
"""Features that each start processes of their own."""


@contextmanager
def started(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def review_server(*args):
    """The address of a real server, which is killed without warning at the end. A fork need not import it again."""
    reading, writing = os.pipe()

    def run():
        sys.stdout = os.fdopen(writing, "w", buffering=1)
        main(["review", *map(str, args)])

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    os.close(writing)
    try:
        with os.fdopen(reading) as printed:
            yield printed.readline().strip()
    finally:
        process.kill()
        process.join()


class Browser:
    def __init__(self, client):
        self.client = client

    def command(self, path, **body):
        value = self.client.post(path, json=body).json()["value"]
        assert not (isinstance(value, dict) and "error" in value), value
        return value

    def value(self, expression):
        return self.command("execute/sync", script=f"return {expression}", args=[])

    @property
    def text(self):
        return self.value("document.body.innerText")

    def press(self, key):
        strokes = [{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}]
        self.command("actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def follow(self, key):
        """Press a key that leads to another page, and wait for that."""
        self.value("window.isOld = true")
        self.press(key)
        deadline = time.monotonic() + 60
        ready = {"script": "return !window.isOld && document.readyState == 'complete'", "args": []}
        while self.client.post("execute/sync", json=ready).json()["value"] is not True:
            assert time.monotonic() < deadline, f"{key} led nowhere"
            time.sleep(0.02)

    def emulate(self, width, scheme="light"):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.command("goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.command("goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params={"features": features})

    def screenshot(self):
        return base64.b64decode(self.client.get("screenshot").json()["value"])


@contextmanager
def chromium(profile):
    flags = [*FLAGS.split(), "--disable-component-update", f"--user-data-dir={profile}"]
    flags += ["--disable-software-rasterizer", f"--disable-features={','.join(UNUSED.split())}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    wanted = {"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}}
    with started("chromedriver", "--port=0") as driver, httpx.Client(timeout=120, trust_env=False) as client:
        port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
        sessions = f"http://127.0.0.1:{port}/session"
        session = client.post(sessions, json={"capabilities": {"alwaysMatch": wanted}}).json()["value"]["sessionId"]
        client.base_url = f"{sessions}/{session}"
        try:
            yield Browser(client)
        finally:
            client.delete(f"{sessions}/{session}")
