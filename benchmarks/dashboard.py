"""python -m benchmarks.dashboard: how the dashboard responds at the sizes it is meant for."""

import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from tests.calls import fit, plant_rows
from tests.dashboard.browsing import Tab, launch
from tests.servers import Server

MODELS, COLUMNS, ROWS = 1000, 1000, 100_000
# The browser reports each task that holds the page for more than 50 ms.
WATCH_FREEZES = """
window.freezes = [];
new PerformanceObserver((list) => freezes.push(...list.getEntries().map((task) => task.duration)))
    .observe({ type: "longtask" });
"""
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done, 0)))"


def prepare(http, folder):
    for number in range(MODELS - 2):
        fit(http, f"model-{number}", plant_rows(20), detector="none")
    for seed in (0, 1):
        fit(http, "wide", plant_rows(2000, COLUMNS, seed), n_components=40)
    fit(http, "long", plant_rows(2000, 20))
    rows = plant_rows(ROWS, 20, seed=1)
    rows[-ROWS // 5 :, 3] += np.linspace(0, 2, ROWS // 5)
    np.save(folder / "long.npy", rows)
    np.save(folder / "wide.npy", plant_rows(2000, COLUMNS))


def steps(tab, folder):
    """Each step's name, its action, and the selector of what appears last."""
    page = tab.page

    def choose(name):
        return lambda: page.locator("input[type=file]").set_input_files(folder / name)

    def row(number):
        return lambda: (
            page.get_by_label("Row", exact=True).fill(number),
            page.keyboard.press("Enter"),
        )

    search = page.get_by_label("Filter by name")
    causes = "[aria-label=Causes]"
    return [
        ("List 1,000 models", lambda: tab.go("/"), "tbody tr"),
        ("Filter them", lambda: search.fill("wide"), "strong:text-is('wide')"),
        ("First chart, with the library's load", lambda: tab.go("/models/long"), ".hm image"),
        ("Overview of 1,000 columns, k = 40", lambda: tab.go("/models/wide"), "text=k = 40"),
        ("Compare two such versions", lambda: tab.open("Compare"), "text=Side by side"),
        (None, lambda: tab.go("/fit"), "text=Drop a file"),
        ("Preview 2,000 × 1,000", choose("wide.npy"), "tbody tr"),
        (None, lambda: tab.go("/models/long/score"), "text=rows to score"),
        ("Score and chart 100,000 × 20", choose("long.npy"), ".scatterlayer .point"),
        ("First row's causes", row("99000"), f"{causes} tbody tr"),
        ("Another row's causes", row("500"), f"{causes} h3:text-is('Row 500')"),
    ]


def processor_clock(page):
    """The CPU seconds of the page's main thread, which other load on the machine changes little."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    return read


def main():
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        server = Server(folder / "server").start()
        try:
            prepare(server.http, folder)
            tab = Tab(launch(playwright), server.url)
            tab.page.add_init_script(WATCH_FREEZES)
            tab.go("/fit")
            processor_time = processor_clock(tab.page)
            print("| Step | Until shown | Page's CPU | Longest freeze |\n|---|---:|---:|---:|")
            for step, act, last in steps(tab, folder):
                started, used = time.perf_counter(), processor_time()
                act()
                tab.page.locator(last).first.wait_for()
                tab.page.evaluate(PAINTED)
                seconds, used = time.perf_counter() - started, processor_time() - used
                freeze = tab.page.evaluate("Math.max(0, ...freezes.splice(0))")
                if step:
                    longest = f"{freeze:.0f} ms" if freeze else "under 50 ms"
                    print(f"| {step} | {seconds:.2f} s | {used:.2f} s | {longest} |", flush=True)
            assert not tab.faults, tab.faults
        finally:
            server.stop()


if __name__ == "__main__":
    main()
