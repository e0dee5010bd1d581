"""How fast `status`, the dashboard and the report are at 10,000 nodes, for three shapes of tree."""

import statistics
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from pathlib import Path

from browser import chromium, dashboard
from large_campaign import SHAPES, large_campaign
from playwright.sync_api import Browser, Page

from harness import Repo

NODES = 10_000
MOST_STATUS_MS, MOST_DRAW_MS = 100, 2000

# From the start of the navigation to the frame after the one that has the tree, the list and both charts.
DRAWN = """() => new Promise((done) => new PerformanceObserver(() =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now())))).observe({type: 'mark', buffered: true}))"""
# One step of a pan in each frame, so the time from frame to frame is 16.7 ms where the page keeps up.
FRAMES = """async () => {
    const times = [];
    for (let frame = 0; frame < 120; frame += 1) {
        app.explorer.tree.pan(frame % 40 < 20 ? 5 : -5, frame % 20 < 10 ? 3 : -3);
        times.push(await new Promise((done) => requestAnimationFrame(() => done(performance.now()))));
    }
    return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def median_ms(work: Callable[[], object], times: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(times))


def opened(browser: Browser, url: str) -> tuple[Page, float]:
    page = browser.new_page(viewport={"width": 1440, "height": 1100})
    page.goto(url)
    drawn = float(page.evaluate(DRAWN))
    if page.inner_text("#matches") != f"{NODES:,} nodes":
        raise RuntimeError("the page does not have every node")
    return page, drawn


def draw_ms(browser: Browser, url: str) -> float:
    times = []
    for _ in range(5):
        page, drawn = opened(browser, url)
        times.append(drawn)
        page.close()
    return statistics.median(times)


def frame_ms(browser: Browser, url: str) -> tuple[float, float]:
    """The median and the 95th percentile, at the worst of four zooms."""
    page, _ = opened(browser, url)
    page.locator("#tree").scroll_into_view_if_needed()
    figures = []
    for _ in range(4):
        frames = page.evaluate(FRAMES)
        figures.append((statistics.median(frames), statistics.quantiles(frames, n=20)[-1]))
        page.evaluate("app.explorer.tree.zoom(4)")
    page.close()
    return max(median for median, _ in figures), max(tail for _, tail in figures)


def poll_ms(browser: Browser, url: str) -> float:
    page, _ = opened(browser, url)
    query = urllib.parse.urlencode(page.evaluate("app.campaign.seen"))
    page.close()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return median_ms(lambda: opener.open(f"{url}api/state?{query}").read(), 11)


def measure(browser: Browser, repo: Repo, shape: str) -> bool:
    status = median_ms(lambda: repo.plain("status").check_returncode(), 21)
    with dashboard(repo) as served:
        live, poll = draw_ms(browser, served.url), poll_ms(browser, served.url)
    report = repo.folder / "report.html"
    writing = median_ms(lambda: repo.plain("report", str(report)).check_returncode(), 3)
    offline = draw_ms(browser, report.as_uri())
    frame, slow_frame = frame_ms(browser, report.as_uri())
    print(
        f"{shape:<6} status {status:.0f} ms; the dashboard draws in {live:.0f} ms, and a poll takes {poll:.0f} ms; "
        f"the report ({report.stat().st_size / 1e6:.1f} MB) is written in {writing:.0f} ms and draws in "
        f"{offline:.0f} ms; a frame of a pan takes {frame:.1f} ms (95%: {slow_frame:.1f})",
        flush=True,
    )
    return status < MOST_STATUS_MS and max(live, offline) < MOST_DRAW_MS


def main() -> None:
    held = []
    with chromium() as browser:
        for shape in sys.argv[1:] or SHAPES:
            with tempfile.TemporaryDirectory() as scratch:
                held.append(measure(browser, large_campaign(Path(scratch), NODES, shape), shape))
    if not all(held):
        sys.exit(f"A target was missed: status in {MOST_STATUS_MS} ms, and drawing in {MOST_DRAW_MS} ms.")


if __name__ == "__main__":
    main()
