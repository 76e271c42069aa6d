"""The HTML page and the flame graph, in Chromium."""

import os
import re
import shutil
import time

import pytest
from harness.daemon import Pmuctl
from harness.stand_in import SECOND, Run, StandIn
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select

DAY_S = 86400
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--window-size=1280,1600"]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)",
            selector)

    def pointer_at(self, selector, x, y=0.5, actions=None):
        """x and y are fractions of the element."""
        element = self.find(selector)
        actions = actions or webdriver.ActionChains(self.driver, duration=0)
        return actions.move_to_element_with_offset(
            element, (x - 0.5) * element.size["width"], (y - 0.5) * element.size["height"])

    def read_out(self, selector, x, y=0.5):
        self.pointer_at(selector, x, y).perform()
        return self.find("#tooltip").text

    def is_filled(self, name, x, y):
        """Whether a plot covers that point. y runs from its bottom."""
        return self.driver.execute_script("""
            const [plot, x, y] = arguments, { width, height } = plot.getBoundingClientRect();
            return plot.querySelector('.fill').isPointInFill({ x: x * width, y: (1 - y) * height });
        """, self.find(f"[data-name='{name}'] svg"), x, y)

    def heat_at(self, x, y):
        """Red, green, blue and alpha."""
        return self.driver.execute_script("""
            const [canvas, x, y] = arguments, context = canvas.getContext('2d');
            return [...context.getImageData(x * canvas.width, y * canvas.height, 1, 1).data];
        """, self.find("#heat canvas"), x, y)

    def set_theme(self, theme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": theme}]})


@pytest.fixture(scope="module")
def driver():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as made:
        made.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
        yield made


@pytest.fixture
def view(driver, machine):
    """Exports `last` and opens it. An error, or a load that the page forbids, fails the test."""
    def open_export(pmuctl, *options, name="page.html", theme="light"):
        page = Page(driver)
        pmuctl.run("export", "last", "-o", machine.directory / name, *options)
        page.set_theme(theme)
        driver.get((machine.directory / name).as_uri())
        return page

    yield open_export
    assert [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.fixture
def view_run(view, machine):
    """The same for a simulated run. It also gives what the daemon was asked."""
    def open_run(run, *options, **how):
        path = machine.directory / "stand-in"
        with StandIn(path, run) as server:
            page = view(Pmuctl(machine, path), *options, **how)
        path.unlink()
        return page, server.requests

    return open_run


def length_ns(interval):
    return interval["time_ns"] - interval["from_ns"]


def rate(interval):
    return interval["events"][0]["count"] / length_ns(interval)


@pytest.mark.punctual(stall_ms=15)
def test_a_burst_of_load_stands_out_in_its_plot(view, pmuctl, rpc, workloads):
    workload = workloads.waiting(workloads.touch_pages(50_000))
    session = rpc.begin(events=["page-faults", "task-clock"], metrics=["cpus_utilized"],
                        target={"pid": workload.pid}, interval_ms=20)
    time.sleep(0.2)
    rpc.call("session.mark", session=session, label="before")
    workload.work()
    rpc.call("session.mark", session=session, label="burst")
    time.sleep(0.2)
    result = rpc.stop(session)
    intervals = rpc.series(session)
    # A short interval is hard to point at, but may set the scale.
    peak = max((each for each in intervals if length_ns(each) > 10**7), key=rate)
    height = rate(peak) / max(map(rate, intervals))
    at_peak = (peak["from_ns"] + peak["time_ns"]) / 2 / result["elapsed_ns"]

    page = view(pmuctl)
    assert page.texts(".lane h3") == ["page-faults", "task-clock", "cpus_utilized"]
    assert page.is_filled("page-faults", at_peak, height / 2)
    assert not any(page.is_filled("page-faults", x, 0.05) for x in (0.01, 0.99))
    said = page.read_out("[data-name=page-faults] .area", at_peak)
    assert f"{peak['events'][0]['count']:,} in" in said
    assert page.texts("#plots .phases span") == ["before", "burst"]
    assert f"{result['events'][0]['count']:,}" in page.texts("#totals td")
    assert os.uname().release in page.find("#provenance").text


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_heat_map_shows_which_of_256_cpus_was_busy_and_when(view_run, theme):
    def count(event, cpu, from_s, to_s):
        busy = event == "cs" and 64 <= cpu < 80 and from_s >= 10
        return None if cpu >= 240 else (to_s - from_s) * (9000 if busy else 10)

    page, _ = view_run(Run(["flat", "cs"], 256, 20, count), theme=theme)
    idle, busy = page.heat_at(0.27, 72 / 256), page.heat_at(0.77, 72 / 256)
    assert page.heat_at(0.77, 20 / 256) == idle
    assert (sum(busy) - sum(idle)) * (1 if theme == "dark" else -1) > 300
    assert re.match(r"CPU 7\d: 9k/s\ncs", page.read_out("#heat .area", 0.77, 74 / 256))

    assert page.heat_at(0.5, 250 / 256)[3] == 0 and page.texts("#cpus .key") == ["unknown"]
    assert re.match(r"CPU 2\d\d: –", page.read_out("#heat .area", 0.5, 250 / 256))
    Select(page.find("#heat select")).select_by_visible_text("flat")
    assert page.heat_at(0.27, 72 / 256) == page.heat_at(0.77, 72 / 256)


def test_what_is_unknown_is_blank_and_a_gap_is_named(view_run):
    gap = {"from_ns": 4 * SECOND, "to_ns": 6 * SECOND, "cause": "cpu_offline", "cpus": "0"}
    page, _ = view_run(Run(["cs"], 1, 10, lambda _, cpu, start, end: None if start in (4, 5) else 7,
                           [gap]))
    assert [page.is_filled("cs", x, 0.3) for x in (0.35, 0.5, 0.65)] == [True, False, True]
    said = page.read_out("[data-name=cs] .area", 0.45)
    assert said.startswith("cs: –\nnot counted") and "Gap: cpu offline on CPU 0" in said
    assert "cpu offline" in page.texts("#gaps td")


def test_the_axis_tells_the_time_and_zooms(view_run):
    page, _ = view_run(Run(["cs"], 2, 600, lambda *_: 1))
    area = "[data-name=cs] .area"
    assert page.texts("#cpus .key") == []
    assert "17:32" in page.texts("#plots .times span")
    page.find(".zone").click()
    whole = page.texts("#plots .times span")
    assert "12:02" in whole and "2026-01-31 12:05:" in page.read_out(area, 0.55)

    page.pointer_at(area, 0.6, actions=page.pointer_at(area, 0.5).click_and_hold()) \
        .release().perform()
    assert "12:05:30" in page.texts("#cpus .times span")
    page.find("#reset-zoom").click()
    assert page.texts("#plots .times span") == whole

    page.find(area).send_keys(webdriver.Keys.RIGHT * 3)
    assert "12:00:02 to 12:00:03" in page.find("#tooltip").text


def test_a_month_is_asked_for_in_whole_minutes_and_makes_a_small_page(view_run, machine):
    month = Run(["cs", "page-faults"], 4, 30 * DAY_S, lambda _, cpu, start, end: end - start)
    page, requests = view_run(month)
    assert {each.get("step_ns") for each in requests if each["limit"] > 1} == {3600 * SECOND}
    assert (machine.directory / "page.html").stat().st_size < 300_000
    assert "cs: 4/s\n14,400 in 1 h" in page.read_out("[data-name=cs] .area", 0.5)


def test_a_step_that_is_too_fine_is_widened_and_said_to_be(view_run):
    page, _ = view_run(Run(["cs"], 1, 14 * DAY_S + 1, lambda *_: 1), "--step", "1s", "--sum-cpus")
    assert "The step is 5m" in page.find(".note").text and page.texts("#cpus") == []


def test_totals_that_do_not_fit_side_by_side_are_not_cut_off(view, pmuctl, driver):
    pmuctl.run("record", "-e", "cpu-clock", "-M", "memory", "--", "true")
    view(pmuctl)
    assert driver.execute_script("""return [...document.querySelectorAll('#totals .table')]
        .map(table => table.scrollWidth > table.clientWidth)""") == [False, False]


def test_64_bits_survive(view_run):
    counts = {"odd": 2**53 + 1, "full": 2**64 - 1}
    page, _ = view_run(Run(list(counts), 1, 1, lambda event, *_: counts[event]))
    for name, count in counts.items():
        assert f"{count:,}" in page.texts("#totals td")
        assert f"{count:,} in 1 s" in page.read_out(f"[data-name={name}] .area", 0.5)


def test_users_text_stays_text_and_nothing_is_loaded(view, pmuctl, machine, workloads):
    text = "</script></title></style>]]><!--<img src=x onerror=alert(1)>&amp;\"'"
    program = machine.directory / "<i>&lt;]]>"
    os.symlink(workloads.command("odd-code")[0], program)
    pmuctl.run("record", "-g", "--name", text, "--label", f"<b>\x1b={text}", "--", "sh", "-c",
               '"$0" mark "$1"; "$2" 10000000', machine.pmuctl, text, program)

    page = view(pmuctl)
    assert page.driver.title == f"{text} (session 1)"
    assert page.texts("h1") == [f"{text} session 1"] and "<b>\\x1b" in page.texts("dt")
    assert text in page.texts("dd") and text in page.texts("#marks td")
    assert "made; <by> \ufffd" in page.texts("#profile text")
    assert page.texts("img, by, [src], [href]") == []


def test_a_range_without_intervals_still_has_the_totals(view, pmuctl):
    pmuctl.run("stat", "-a", "-e", "cs", "--", "true")
    page = view(pmuctl, "--from", "1h")
    assert "no stored interval" in page.find("#plots").text and "cs" in page.texts("#totals td")


@pytest.mark.parametrize("name", ["page.html", "flame.svg"])
def test_a_flame_graph_is_searched_and_zoomed(view, pmuctl, workloads, name):
    pmuctl.run("record", "-e", "cpu-clock", "-F", 5000, "-g", "--",
               workloads.command("shares", 300))
    page = view(pmuctl, name=name)

    def frame(function):
        return page.driver.find_element(
            "xpath", f"//*[local-name()='text'][.='{function}']/../*[local-name()='rect']")

    page.pointer_at("#flame input", 0.5).click().send_keys("^(thirty|TEN)$").perform()
    assert float(page.texts("#flame output")[0].split("%")[0]) == pytest.approx(40, abs=3)
    assert page.texts(".found text") == ["ten", "thirty"]

    narrow = frame("ten").size["width"]
    frame("ten").click()
    assert frame("ten").size["width"] == pytest.approx(frame("all").size["width"], abs=2)
    assert not frame("sixty").is_displayed()
    page.find("#flame button").click()
    assert frame("ten").size["width"] == narrow
