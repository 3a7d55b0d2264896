"""The report in headless Chromium, with no network."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests import waymo_files as w
from tests.commands import savipp

NAMES = ["</script><script>alert(1)</script>", "=1+1", "<img src=x onerror=alert(2)>"]
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_player_works_offline_and_names_stay_text(streets, tiny_run, tmp_path):
    for name, path in zip(NAMES, sorted((streets / "raw/validation").iterdir()), strict=True):
        frames = w.read(path)
        for frame in frames:
            frame.context.name = name
        w.write(tmp_path / "raw" / path.name, frames)
    data, run = tmp_path / "data", shutil.copytree(tiny_run, tmp_path / "runs/tiny")
    (params := tmp_path / "params.yaml").write_text("study: {title: '<script>alert(3)</script>'}")
    savipp("prepare", "waymo", tmp_path / "raw", "--out", data, "--size=16x24")
    savipp("evaluate", run, data, "--out", run)
    for baseline in ("box_copy", "box_flow"):
        savipp(
            "evaluate",
            baseline,
            data,
            "--out",
            tmp_path / "runs" / baseline,
            f"--name={baseline}<b>",
        )
    savipp("report", tmp_path, "--run", run, "--data", data, "--params", params)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page, trouble = browser.new_context(offline=True).new_page(), []
        for event in ("dialog", "pageerror", "console"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto((tmp_path / "report.html").as_uri())

        def screen(pane="left"):
            page.evaluate("Promise.all([...images.values()].map(image => image.decode()))")
            return page.evaluate(f"draw(), document.querySelector('#{pane} canvas').toDataURL()")

        assert page.inner_text("h1") == "<script>alert(3)</script>"
        titles = page.locator("#clip option").all_inner_texts()
        assert all(any(name in title for title in titles) for name in NAMES)
        assert (titles[0][:4], titles[-1][:5]) == ("Best", "Worst")
        assert "Waymo's terms" in page.inner_text("body")
        screens = [screen()]
        page.locator("#time").fill("7")
        screens.append(screen())
        for switch in page.locator("#switches input").all():
            switch.click()
            screens.append(screen() + screen("truth"))
        page.select_option("#clip", index=2)
        assert len({*screens, screen()}) == 8
        page.reload()
        assert page.locator("#left option").all_inner_texts() == [
            "tiny",
            "box_copy<b>",
            "box_flow<b>",
        ]
        page.locator("#time").fill("7")
        page.select_option("#right select", "box_copy<b>")
        assert len({screen(pane) for pane in ("left", "right", "truth")}) == 3
        page.select_option("#left select", "box_copy<b>")
        assert screen("left") == screen("right")

        objects = pd.read_csv(tmp_path / "runs/box_copy/objects.csv", dtype={"track": str})
        worst = objects.sort_values("mask_iou", kind="stable").iloc[0]
        button, before = page.locator("#right .worst button").first, screen("right")
        assert f"{worst['track']} (Mask IoU {worst['mask_iou']:.1f})" in button.inner_text()
        button.click()
        assert worst["video"].lstrip("'") in page.locator("#clip option:checked").inner_text()
        assert screen("right") != before
        page.click("#play")
        # Checked at every paint: a locator polls too seldom to see a frame go by.
        page.wait_for_function(
            "() => document.querySelector('#position').innerText.includes('frame 9')"
        )
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert trouble == []
