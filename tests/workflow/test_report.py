"""The report in headless Chromium with no network, on a laptop and a phone, for three studies."""

import contextlib
import json
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from savipp_workflow.plan.study import Plan
from savipp_workflow.workspace import Workspace
from tests import waymo_files as w
from tests.commands import run
from tests.conftest import TINY
from tests.shared_data import need
from tests.workflow.workspaces import commit, savipp_in

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")

NAMES = ["</script><script>alert(1)</script>", "=1+1", "<img src=x onerror=alert(2)>"]
TITLE = "<script>alert(3)</script>"
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
SCREENS = {"laptop": {"width": 1280, "height": 720}, "phone": {"width": 390, "height": 740}}
TINY_MODEL = TINY[TINY.index("    model:") : TINY.index("train:")]
COMMON = f"""
study: {{title: '{TITLE}'}}
runtime: {{validation_batches: 0, validation_clips: 1}}
"""
TRACKING = f"""
train: {{steps: 6, batch_size: 2, frames: 3, optimiser: adam, warmup_steps: 1}}
evaluate: {{objects: 2, frames: 5, batch_size: 1}}
rows:
  box_flow: {{name: "flow<b>", model: {{baseline: box_flow}}}}
  peer: {{name: "peer's <u>", model: {{imported: true}}}}
  tiny:
{TINY_MODEL}"""
STUDIES = {
    "seeds": f"""{TRACKING}
    name: savipp_mini  # so that the paper's claims are judged
  free:
    train: {{steps: 0}}
{TINY_MODEL.replace("readout: {hidden: 8}", "readout: null")}
      init: learned
data: {{source: waymo, path: raw}}
prepare: {{size: 16x24}}
sweeps:
  noise: {{rows: [tiny], noise_cm: [0, 40], seeds: [0, 1]}}
  others: {{rows: [free, box_copy, box_flow, peer]}}
""",
    "real": f"""{TRACKING}
    name: "tiny<i>"
data: {{source: kitti, path: kitti, training: ['0000=0:7'], validation: ['0001=0:29']}}
prepare: {{size: 16x56}}
sweeps:
  windows: {{rows: [tiny, box_copy, box_flow, peer]}}
  whole: {{rows: [box_copy, box_flow], protocol: [videos]}}
""",
    "forecast": """
data: {source: waymo, path: raw}
prepare: {size: 16x24}
train: {steps: 3, batch_size: 1, frames: 5}
evaluate: {horizons: [1, 3]}
rows: {forecaster: {name: "tiny<i>", model: {preset: forecaster, width: 4}}}
sweeps: {all: {rows: [forecaster, copy_last, flow_warp]}}
""",
}
HEADINGS = {"com": "CoM ↓", "box_miou": "B. mIoU ↑", "box_recall": "B. Recall ↑"}
HEADINGS |= {"mask_iou": "Mask IoU ↑"}


class Study(NamedTuple):
    kind: str
    root: Path
    plan: Plan

    @property
    def results(self):
        return self.root / "results/study"

    @property
    def main_table(self):
        return "forecast" if self.kind == "forecast" else "tracking"

    def run_stage(self, stage):
        """In this process, as DVC would in another."""
        arguments = shlex.split(stage.fill(" ".join(stage.arguments)))
        arguments += ["--direct_num_workers=1"] * (stage.command == "prepare")
        savipp_in(self.root, "--provenance", stage.fill(stage.provenance), *arguments)

    def import_peer(self):
        scoring = "box_copy", "out/study/shards/validation", "--objects=2", "--frames=5"
        savipp_in(
            self.root, "--provenance=peer/provenance.json", "evaluate", *scoring, "--out=peer"
        )
        savipp_in(self.root, "import", "peer", "peer")


@pytest.fixture(scope="module", params=STUDIES)
def study(request, streets, tmp_path_factory):
    kind, root = request.param, tmp_path_factory.mktemp("workspace")
    if kind == "real":
        (root / "kitti").symlink_to(need("kitti_drives"))
    else:
        shutil.copytree(streets / "raw", root / "raw")
    if kind == "seeds":
        for name, path in zip(NAMES, sorted((root / "raw/validation").iterdir()), strict=True):
            frames = w.read(path)
            for frame in frames:
                frame.context.name = name
            w.write(path, frames)
    (root / "params.yaml").write_text(COMMON + STUDIES[kind])
    (root / ".gitignore").write_text("/*\n!params.yaml\n!results\n")
    (root / ".dvc").mkdir()
    run("git", "init", "--quiet", root)
    commit(root)
    study = Study(kind, root, Plan(Workspace(root)))
    for stage in study.plan.stages:
        if stage.command == "tables" and kind != "forecast":
            study.import_peer()
        if stage.command != "verify":
            study.run_stage(stage)
    return study


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture(scope="module")
def tab(browser, study):
    """One serves all of a study's tests, since the charts' library takes a while to start."""
    with contextlib.closing(browser.new_context(offline=True)) as context:
        tab, trouble = context.new_page(), []
        tab.set_default_timeout(20_000)
        for event in ("dialog", "pageerror", "console"):
            tab.on(event, lambda what: trouble.append(what))
        tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        tab.goto((study.results / "report.html").as_uri())
        yield tab, trouble


@pytest.fixture(params=SCREENS)
def page(request, tab):
    page, trouble = tab
    page.set_viewport_size(SCREENS[request.param])
    page.evaluate("document.querySelector('#cell').close(), scrollTo(0, 0)")
    yield page
    assert trouble == []


def each(page, selector, expression):
    return page.eval_on_selector_all(selector, f"all => all.map(e => {expression})")


def is_in_view(page, selector):
    """Says whether all that match are whole on the screen."""
    size = page.viewport_size
    places = each(page, selector, "e.getBoundingClientRect().toJSON()")
    return bool(places) and all(
        0 <= p["left"] < p["right"] <= size["width"]
        and 0 <= p["top"] < p["bottom"] <= size["height"]
        for p in places
    )


def lines_of(page, chart):
    """Returns what Plotly has drawn there, once it has drawn anything."""
    page.wait_for_selector(f"{chart} .trace", state="attached")
    return each(page, chart, "e.data.map(({name, x, y}) => ({name, x, y}))")[0]


def shown_in(page, pane):
    return each(page, f"#{pane} :is(img, output)", "e.hidden ? '' : e.src || e.value")


def cells_of(page, table):
    cell = "[e.parentElement.dataset.heading.replace('\\xa0', ' '), e.textContent, e.className]"
    found = each(page, f"[data-table={table}] button", cell)
    return pd.DataFrame(found, columns=["heading", "text", "marks"])


def test_it_opens_with_the_winner_the_data_and_a_picture(page, study):
    table = pd.read_csv(study.results / f"{study.main_table}.csv")
    scores = table.query("horizon == 3")["miou"] if study.kind == "forecast" else table["mask_iou"]
    winner, result = table["model"][scores.idxmax()], page.inner_text("#result")
    assert result.startswith(winner)
    assert float(re.search(r"by ([\d.]+)\s%", result)[1]) == pytest.approx(scores.max(), abs=0.06)
    data = {"seeds": "3 videos of the Waymo", "real": "1 video of KITTI"}
    assert data.get(study.kind, "3 videos of simulated scenes") in page.inner_text("#data")
    if study.kind != "forecast":
        objects = pd.read_csv(study.root / "out/study/runs/box_copy/objects.csv")
        assert f"with {len(objects)} objects" in page.inner_text("#data")
    assert is_in_view(page, "#result, #data, #opening figure:first-child img")
    terms = {"seeds": "Waymo's terms", "real": "its terms", "forecast": "cannot be compared"}
    assert terms[study.kind] in page.inner_text(".notice")
    assert page.locator(".published").count() == (study.kind == "seeds")


def test_the_table_has_the_studys_scores_and_marks_the_best(page, study):
    table = pd.read_csv(study.results / f"{study.main_table}.csv")
    if study.kind == "forecast":
        columns = {f"mIoU +{h} ↑": lines["miou"] for h, lines in table.groupby("horizon")}
    else:
        columns = {heading: table[name].dropna() for name, heading in HEADINGS.items()}
    cells = cells_of(page, study.main_table)
    assert set(cells["heading"]) == set(columns)
    for heading, shown in cells.groupby("heading"):
        values = shown["text"].str.extract(r"^([\d.]+)")[0].astype(float)
        assert values.tolist() == pytest.approx(columns[heading].tolist(), abs=0.011)
        best = values == (values.min() if "↓" in heading else values.max())
        assert shown["marks"].str.contains("best").tolist() == (best & ~best.all()).tolist()


def test_it_has_the_claims_the_whole_videos_and_the_figures_of_a_study_with_them(page, study):
    for name, kind, columns in (
        ("claims", "seeds", {"Holds": "holds", "Margin": "margin", "Against": "against"}),
        ("videos", "real", {"HOTA ↑": "hota", "ID switches ↓": "id_switches"}),
    ):
        cells = cells_of(page, name)
        assert cells.empty == (study.kind != kind)
        for heading, column in {} if cells.empty else columns.items():
            values = pd.read_csv(study.results / f"{name}.csv")[column]
            shown = cells[cells["heading"] == heading]["text"].str.split().str[0]
            expected = pytest.approx(values.tolist(), abs=0.011)
            assert shown.astype(values.dtype).tolist() == expected
    figures = {
        "seeds": ["side by side", "up to 50 frames", "noise on the LiDAR"],
        "real": ["side by side", "up to 50 frames"],
        "forecast": ["how far ahead", "What each class was forecast as"],
    }
    captions = each(page, "#figures img", "e.alt")
    assert all(words in said for words, said in zip(figures[study.kind], captions, strict=True))


@pytest.mark.parametrize("study", ["seeds", "real"], indirect=True)
def test_an_imported_row_is_marked_and_offers_only_what_it_has(page, study):
    name = "peer's <u> (imported)"
    row = page.locator("[data-table=tracking] tr:has(.imported)")
    assert row.locator("b").inner_text() == name
    assert "outside this study" in row.inner_text()
    assert f"for {name}" in page.inner_text("#result")
    assert "Imported scores come with no clips" in page.inner_text("#clips")
    assert "peer" not in page.inner_text("#player") + page.inner_text("#training")
    assert "only the data and the protocol" in page.inner_text("#provenance")
    row.locator("button").first.click()
    page.click("#cell summary")
    facts = dict(each(page, "#cell dt", "[e.textContent, e.nextElementSibling.textContent]"))
    assert facts["Scored by"].startswith("savipp") and "evaluate box_copy" in facts["Scored by"]
    assert f"numpy {np.__version__}" in facts["Packages"]
    assert facts["protocol.frames"] == "5"
    assert (study.results / facts["File"]).read_bytes() == (
        study.root / "peer/scores.json"
    ).read_bytes()
    assert not any(fact.lower().startswith("train") for fact in facts)
    assert page.locator("#cell .chart").count() == 0
    assert "imported" in savipp_in(study.root, *shlex.split(page.inner_text("#command"))[1:])


@pytest.mark.parametrize("study", ["seeds", "real"], indirect=True)
def test_the_first_pictures_are_of_a_frame_that_still_has_objects(page):
    page.evaluate("history.replaceState(null, '')")
    page.reload()
    caption = page.inner_text("#opening figure:last-of-type")
    assert caption == f"{page.inner_text('#position')}: the truth"
    shown = page.locator("#truth rect").count()
    page.locator("#time").fill("0")
    assert 2 * shown >= page.locator("#truth rect").count() > 0


def test_all_is_explained_and_nothing_is_empty_or_promised(page, study):
    each(page, "main details", "e.open = true")
    for table in each(page, "[data-table]", "e.dataset.table"):
        within = f'[data-table="{table}"]'
        key = page.inner_text(f"{within} + .key").replace("\xa0", " ")
        headings = each(page, f"{within} thead th + th", "e.textContent")
        assert set(headings) == set(each(page, f"{within} td:has(button)", "e.dataset.heading"))
        for heading in headings:
            term, _, arrow = re.sub(r" \+\d+", "", heading).partition("\xa0")
            better = {"↑": "↑ Higher is better", "↓": "↓ Lower is better", "": ""}[arrow]
            assert re.search(rf"^{re.escape(term)} \w.{{15,}}{better}", key, re.M), (term, key)
        described = each(page, f"{within} th[scope=row]:has(small) b", "e.textContent")
        assert set(described) == set(each(page, f"{within} th[scope=row] b", "e.textContent"))
    text, has_seeds = page.inner_text("main"), study.kind == "seeds"
    for promise in ("±", "standard error", "95 % interval", "40 cm of LiDAR noise in training"):
        assert (promise in text) == has_seeds, promise
    assert (
        "trained once" in page.inner_text(f"[data-table={study.main_table}] + .key")
    ) != has_seeds
    assert ("Repeats the last map" if study.kind == "forecast" else "optical flow inside") in text
    assert not re.search(r"\b(nan|NaN|undefined|null)\b", text)
    assert all(each(page, "nav a", "document.querySelector(e.hash).innerText.length > 50"))
    assert all(each(page, "img:not(.layer)", "e.naturalWidth > 0"))


def test_no_score_or_figure_is_out_of_sight_without_a_sign(page):
    each(page, "main details", "e.open = true")
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for place in each(page, ".scores button", "e.getBoundingClientRect().toJSON()"):
        assert 0 <= place["left"] < place["right"] <= width
    # Either the table's head or the cell itself names each column.
    has_heading = "getComputedStyle(e, '::before').content.includes(e.dataset.heading)"
    has_head = "e.closest('table').tHead.checkVisibility()"
    assert all(each(page, ".scores td", f"{has_heading} || {has_head}"))
    overflows = each(page, ".drawn div", "e.scrollWidth > e.clientWidth")
    assert overflows
    assert overflows == each(page, ".drawn .hint", "e.checkVisibility()")


def test_a_cell_opens_its_runs_and_the_command_that_traces_it(page, study):
    cell = page.locator(f"[data-table={study.main_table}] button").first
    cell.click()
    page.locator("#cell summary").first.click()
    command, *arguments = shlex.split(page.inner_text("#command"))
    assert command == "savipp"
    trace = json.loads(savipp_in(study.root, *arguments, "--json"))
    assert cell.inner_text().startswith(list(trace["cells"].values())[-1])
    names = [Path(traced["scores_file"]).parent.name for traced in trace["runs"]]
    assert page.locator("#cell h3").all_inner_texts() == names
    assert len(names) == (2 if study.kind == "seeds" else 1)
    card = page.locator("#cell article").first.inner_text()
    head = run("git", "rev-parse", "HEAD", cwd=study.root)[:10]
    training, scored = {"real": ("0000", "0001"), "seeds": ("simulated_training", NAMES[0])}.get(
        study.kind, ("simulated_training", "simulated_validation")
    )
    for fact, value in {
        "Trained on": training,
        "Scored on": f"validation, .*{re.escape(scored)}",
        "Trained at commit": head,
        "train.steps": "3" if study.kind == "forecast" else "6",
        r"Weights \(SHA-256\)": trace["runs"][0]["weights_sha256"],
    }.items():
        assert re.search(rf"^{fact}\n.*{value}", card, re.M), fact
    assert len(lines_of(page, "#cell figure:first-of-type .chart")) == len(names)
    assert is_in_view(page, "#cell, #cell form button")
    page.click("#cell form button")
    expect(page.locator("#cell")).to_be_hidden()


def test_every_cell_has_an_address_that_the_audit_knows(tab, study):
    for address in each(
        tab[0], "[data-table] tr:last-child td:last-child button", "e.dataset.address"
    ):
        savipp_in(study.root, "audit", "--trace", *shlex.split(address))


def test_the_rows_and_the_truth_are_in_view_together(page):
    page.evaluate("document.querySelector('#player').scrollIntoView()")
    assert is_in_view(page, ".screen, .pane select, #play")
    assert min(each(page, ".screen", "e.clientWidth")) >= 170
    page.select_option("#clip", index=0)
    page.locator("#views input").first.check()
    page.locator("#time").fill("3")
    page.select_option("#left select", index=0)
    page.select_option("#right select", index=2)  # a baseline
    assert len({tuple(shown_in(page, pane)) for pane in ("left", "right", "truth")}) == 3
    page.select_option("#right select", index=0)
    assert shown_in(page, "left") == shown_in(page, "right")
    page.locator("#time").fill("2")
    before = shown_in(page, "truth")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Play")  # it stops at the end
    assert page.input_value("#time") == page.get_attribute("#time", "max")
    assert shown_in(page, "truth") != before


def test_after_back_the_menus_name_what_is_shown(page, tmp_path):
    def state():
        menus = each(page, "#player select", "e.selectedIndex")
        return menus, [shown_in(page, pane) for pane in ("left", "right", "truth")]

    page.select_option("#left select", index=0)
    first = state()
    page.select_option("#left select", index=2)
    page.select_option("#clip", index=1)
    chosen = state()
    assert chosen[1][0] != first[1][0]
    (elsewhere := tmp_path / "elsewhere.html").touch()
    page.goto(elsewhere.as_uri())
    page.go_back()
    assert state() == chosen


@pytest.mark.parametrize("study", ["seeds", "real"], indirect=True)
def test_each_rows_worst_object_is_outlined_named_and_explained(page, study):
    runs = [r for r in study.plan.runs if r.in_windows and not (r.imported or r.variant.seed)]
    assert page.locator("#left option").count() == len(runs)  # the unconditional one too
    for planned in runs:
        objects = pd.read_csv(study.root / f"out/study/runs/{planned.name}/objects.csv")
        metric, heading = ("com", "CoM") if planned.row == "free" else ("mask_iou", "Mask IoU")
        worst = objects.sort_values(metric, ascending=metric != "com", kind="stable").iloc[0]
        name = planned.params.row(planned.row).name or planned.row
        noise = "40 cm of LiDAR noise in training, " * bool(planned.variant.noise_cm)
        page.select_option("#left select", name + f" ({noise}seed 0)" * (name == "savipp_mini"))
        page.click("#play")
        page.locator("[data-side=left] button").first.click()
        assert page.inner_text("#play") == "Play"
        assert worst["video"].lstrip("'") in page.inner_text("#clip option:checked")
        assert re.fullmatch(rf"{worst['class']} \d", page.inner_text("#left .name"))
        assert is_in_view(page, ".screen, #left .name, #left .edge, #verdict")
        assert page.inner_text("#left .caption") == f"This object: {heading} {worst[metric]:.1f}"
        reason = re.search(
            r": (no mask|wrong object|lingering|poor fit)\.", page.inner_text("#verdict")
        )
        assert reason[1] in page.inner_text("#moment")
        (line,) = lines_of(page, "#object .chart")
        assert np.nanmean(np.array(line["y"], float)) == pytest.approx(worst[metric], abs=0.01)
    page.click("#dismiss")
    assert page.inner_text("#left .caption").startswith("Clip's mean")


@pytest.mark.parametrize("study", ["seeds", "real"], indirect=True)
def test_depth_is_drawn_with_a_scale_for_each_trained_row(page):
    page.check("#views [value=Depth]")
    page.evaluate("document.querySelector('#player').scrollIntoView()")
    assert is_in_view(page, ".scale span")
    depths = set()
    for row in (rows := page.locator("#left option").all_inner_texts()):
        page.select_option("#left select", row)
        is_trained = row.startswith(("tiny", "savipp_mini", "free"))
        assert page.is_visible("#left .layer") == is_trained
        assert page.is_visible("#left .missing") != is_trained
        depths |= {page.get_attribute("#left .layer", "src")} if is_trained else set()
    assert len(depths) == len(rows) - 2
    assert page.is_visible("#truth .layer")


def test_curves_are_picked_by_run_and_by_metric(page, study):
    chart, boxes = "#training figure:first-of-type .chart", page.locator("#training .runs input")
    trained = [each.name for each in study.plan.runs if each.training and each.training.train.steps]
    assert boxes.count() == len(trained)
    for box in boxes.all():
        box.check()
    page.select_option("#training select", "loss")
    assert len({line["name"] for line in lines_of(page, chart)}) == len(trained)
    expect(page.locator("#training .ytitle").last).to_contain_text("Validation")
    for box in boxes.all()[:-1]:
        box.uncheck()
    for metric in (
        "loss",
        "validation_miou_at_3" if study.kind == "forecast" else "validation_com",
    ):
        page.select_option("#training select", metric)
        (line,) = lines_of(page, chart)
        path = study.results / f"runs/{trained[-1]}/curves/plots/metrics/{metric}.tsv"
        logged = pd.read_csv(path, sep="\t")
        assert line["x"] == logged["step"].tolist()
        assert line["y"] == pytest.approx(logged[metric].tolist(), rel=1e-3)


@pytest.mark.parametrize("study", ["seeds"], indirect=True)
def test_names_stay_text(page):
    assert page.inner_text("h1") == page.title() == TITLE
    titles = page.locator("#clip option").all_inner_texts()
    assert all(any(name in title for title in titles) for name in NAMES)
    assert "flow<b>" in page.inner_text("[data-table=tracking]")


@pytest.mark.parametrize("study", ["forecast"], indirect=True)
def test_names_stay_text_in_a_chart(page):
    page.locator("#training .runs input").first.check()
    page.select_option("#training select", "loss")
    lines_of(page, "#training figure:first-of-type .chart")
    page.eval_on_selector(
        "#training .chart", "e => Plotly.Fx.hover(e, [{curveNumber: 0, pointNumber: 1}])"
    )
    expect(page.locator("#training .hovertext")).to_contain_text("tiny<i>")


def test_only_simulated_frames_can_reach_git(study):
    listed = run("git", "ls-files", "--others", "--exclude-standard", "results", cwd=study.root)
    pictures = re.findall(r"results/study/(?!details|runs)(.*\.(?:html|png|gif|pdf))", listed)
    assert bool(pictures) == (study.kind == "forecast"), pictures


def test_a_page_and_figures_that_are_written_again_have_the_same_bytes(study, tmp_path):
    moved = study._replace(root=shutil.copytree(study.root, tmp_path / "moved", symlinks=True))
    stage = study.plan.stage("report")
    paths = [stage.fill(output.path) for output in stage.outputs]
    for path in (*paths, stage.fill(stage.provenance)):
        (moved.root / path).unlink()
    moved.run_stage(stage)
    for path in paths:
        assert (moved.root / path).read_bytes() == (study.root / path).read_bytes(), path
