"""What the flame graph costs a browser."""

import contextlib
import json
import re
import shutil
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .report import Settings, print_bound
from .rig import Daemon, cpu_ns, family, program, scratch, wall_ns

FLAGS = ["--headless", "--disable-gpu", "--no-sandbox", "--no-first-run", "--window-size=1280,1000",
         "--disable-background-networking", "--disable-component-update"]
N_HOVERS = 50
DISPLAY_FRAME_NS = 1e9 / 60


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    options: Any = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    for flag in FLAGS:
        options.add_argument(flag)
    service = Service(shutil.which("chromedriver") or "chromedriver")
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


def await_paint(driver: Any) -> None:
    driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")


def cost_ns(driver: Any, work: Callable[[], object]) -> int:
    """CPU time of all the browser's processes, until it has painted."""
    def by_process() -> dict[int, int]:
        times = {}
        for pid in family(driver.service.process.pid)[1:]:
            with contextlib.suppress(OSError):
                times[pid] = cpu_ns([pid])
        return times

    time.sleep(0.5)
    before = by_process()
    work()
    await_paint(driver)
    return sum(ns - before.get(pid, 0) for pid, ns in by_process().items())


def hover(driver: Any) -> None:
    box = driver.execute_script("""const canvas = document.querySelector('#flame canvas');
        canvas.scrollIntoView({ block: 'nearest' });
        return canvas.getBoundingClientRect().toJSON()""")
    for i in range(N_HOVERS):
        driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
            "type": "mouseMoved", "x": box["left"] + box["width"] * i / N_HOVERS,
            "y": box["top"] + 10 + 19 * (i % 8)})


def count_frames(path: Path) -> int:
    data = re.findall(r'<script id="stacks"[^>]*>([^<]*)', path.read_text())[0]
    return len(json.loads(data)["function_of"])


def flame(settings: Settings) -> None:
    with scratch() as directory, Daemon(directory) as daemon, chromium() as driver:
        for n_faults, name in (1900, "page.html"), (1900, "flame.svg"), (70_000, "page.html"):
            path = directory / name
            wall_ns(*daemon.pmuctl, "record", "--buffer", 2048, "-e", "page-faults", "-c", 1, "-g",
                    "--", program("maze"), n_faults)
            wall_ns(*daemon.pmuctl, "export", "last", "-o", path)
            opens: list[float] = []
            hovers: list[float] = []
            for _ in range(settings.rounds):
                driver.get("about:blank")
                opens.append(cost_ns(driver, lambda: driver.get(path.as_uri())))
                hovers.append(cost_ns(driver, lambda: hover(driver)) / N_HOVERS)

            work = f"{path.suffix[1:].upper()} flame graph of {count_frames(path):,} frames"
            print_bound(f"{work}: browser CPU to open", opens, "ms", 5e8)
            print_bound(f"{work}: browser CPU for a hover", hovers, "ms", DISPLAY_FRAME_NS)
