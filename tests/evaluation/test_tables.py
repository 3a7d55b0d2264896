import json

import pandas as pd
import pytest

from savipp_evaluation.report.page import _table
from savipp_evaluation.scoring.scores import Learning, Scores, TrackingScores, Variant
from savipp_evaluation.tables.build import build_tables
from savipp_evaluation.tables.compare import changed_cells
from savipp_workflow.results import open_results
from tests.commands import run, savipp
from tests.workflow.workspaces import commit

PROTOCOL = {"size": [16, 24], "fps": 5, "frames": 10, "objects": 10}
LEARNED = {"weights_sha256": "0", "training_digest": "0", "steps": 1}
LEARNED |= dict.fromkeys(["first_loss", "last_loss", "untrained"])


def add_run(
    results, com, model="savipp", origin="simulated", digest="0", spread=1, learning=None, **variant
):
    """Two segments with one object each, whose CoM lie `spread` either side of `com`."""
    values = {"objects": 2, "com": com, "box_miou": 50, "box_recall": None, "miou": None}
    tracking = TrackingScores(
        windows=2,
        frames_outside_windows=0,
        masked_frames=0,
        windows_without_foreground=0,
        overall=values | {"fg_ari": None},
        by_class={"vehicle": values},
        sums_by_video={"com": [com - spread, com + spread], "box_miou": [50, 50]},
        counts_by_video={"com": [1, 1], "box_miou": [1, 1]},
    )
    scores = Scores(
        model=model,
        variant=Variant(row=model, **variant),
        origin=origin,
        source="waymo",
        data_digest=digest,
        seen_in_training=0,
        learning=learning,
        tracking=tracking,
    )
    folder = results / "runs" / "-".join(map(str, ["run", *variant.values()]))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scores.json").write_text(scores.model_dump_json())


def test_means_errors_and_paired_differences_on_paper(tmp_path):
    for seed, com in enumerate([2, 4, 9]):
        add_run(tmp_path, com, noise_cm=0, seed=seed)
    add_run(tmp_path, 4.5, noise_cm=40, seed=1)
    savipp("tables", tmp_path)
    assert (tmp_path / "tracking.csv").read_text().splitlines() == [
        "model,noise_cm,seeds,com,com_se,box_miou,box_miou_se,box_recall,box_recall_se,mask_iou,mask_iou_se",
        "savipp,0,3,5.00,2.08,50.00,0.00,,,,",
        "savipp,40,1,4.50,,50.00,,,,,",
    ]
    assert "| savipp | 0 | 3 | 5.00 ± 2.08 |" in (tmp_path / "tracking.md").read_text()
    assert r"5.00 $\pm$ 2.08" in (tmp_path / "tracking.tex").read_text()
    assert "simulated" in (tmp_path / "tracking.md").read_text()
    assert (
        json.loads((tmp_path / "metrics.json").read_text())["tracking"]["savipp/40"]["com"] == 4.5
    )
    one_seed = pd.read_csv(tmp_path / "details/differences.csv").loc[0]
    assert one_seed["difference"] == 0.5
    assert one_seed[["low", "high"]].isna().all()


def test_a_row_that_training_did_not_help_says_so(tmp_path):
    same = {
        "weights_sha256": "",
        "training_digest": "",
        "steps": 1,
        "first_loss": 2,
        "last_loss": 1,
    }
    for noise, (com, box_miou) in enumerate([(5, 40), (3, 50), (3, None)]):
        learning = Learning(**same, untrained={"com": com, "box_miou": box_miou})
        add_run(tmp_path, 4, learning=learning, noise_cm=noise)
    savipp("tables", tmp_path)
    heading, _, *lines = (tmp_path / "tracking.md").read_text().splitlines()[2:]
    assert heading.endswith("| No better than untrained |")
    assert [line.split("|")[-2].strip() for line in lines] == ["", "CoM, B. mIoU", "CoM"]


def test_an_interval_covers_both_seeds_and_segments(tmp_path):
    """Seeds differ by 1 and 7, an error of 3. Segments differ by 0 and 8, an error of 4."""
    for seed, com in enumerate([11, 17]):
        add_run(tmp_path, 10, noise_cm=0, seed=seed)
        add_run(tmp_path, com, spread=5, noise_cm=40, seed=seed)
    savipp("tables", tmp_path)
    found = pd.read_csv(tmp_path / "details/differences.csv").loc[0, ["difference", "low", "high"]]
    reach = 12.706 * 5  # Student's t for one degree of freedom
    assert found.tolist() == pytest.approx([4, 4 - reach, 4 + reach], abs=0.01)


def test_one_model_on_two_datasets_of_any_kind_has_a_line_for_each(tmp_path):
    add_run(tmp_path, 2, origin="nuscenes", digest="a", data="night")
    add_run(tmp_path, 3, origin="kitti", digest="b", seed=0)
    assert "KITTI and nuscenes" in savipp("tables", tmp_path)
    assert pd.read_csv(tmp_path / "tracking.csv")["dataset"].tolist() == ["kitti", "night"]


@pytest.mark.parametrize("name", ["tracking.csv", "tracking.md", "metrics.json"])
def test_a_users_own_files_are_not_replaced(tmp_path, name):
    add_run(tmp_path, 2)
    (tmp_path / name).write_text("model,mine")
    assert "--replace" in savipp("tables", tmp_path, fails=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([name, "runs"])


def test_a_missing_seed_or_other_data_is_an_error(tmp_path):
    add_run(tmp_path, 2, seed=0)
    (params := tmp_path / "params.yaml").write_text(
        "sweeps: {all: {rows: [savipp], seeds: [0, 1]}}"
    )
    assert "savipp (seed 1)" in savipp("tables", tmp_path, "--params", params, fails=True)
    add_run(tmp_path, 2, digest="other", seed=1)
    assert "other data" in savipp("tables", tmp_path, "--params", params, fails=True)


@pytest.mark.parametrize(
    ("name", "in_csv", "in_markdown", "in_latex"),
    [
        ("=1+1", "'=1+1", "=1+1", "=1+1"),
        (
            "<script>|$x_%$",
            "<script>|$x_%$",
            r"\<script\>\|\$x\_%\$",
            r"\textless{}script\textgreater{}\textbar{}\$x\_\%\$",
        ),
    ],
)
def test_names_stay_text(tmp_path, name, in_csv, in_markdown, in_latex):
    add_run(tmp_path, 2, name)
    savipp("tables", tmp_path)
    for suffix, expected in (
        ("csv", f"\n{in_csv},"),
        ("md", f"| {in_markdown} |"),
        ("tex", f"\n{in_latex} &"),
    ):
        assert expected in (tmp_path / f"tracking.{suffix}").read_text()


@pytest.mark.parametrize("origin", ["waymo", "simulated", "kitti"])
def test_the_papers_figures_stand_beside_waymo_results_only(tmp_path, origin):
    add_run(tmp_path, 2, origin=origin)
    assert bool(_table(build_tables(open_results(tmp_path, None).study)[0])["published"]) == (
        origin == "waymo"
    )


def test_revisions_are_compared_cell_by_cell(tmp_path):
    run("git", "init", tmp_path)
    for com in (2, 3):
        add_run(tmp_path / "study", com)
        savipp("tables", tmp_path / "study")
        run("git", "add", ".", cwd=tmp_path)
        run("git", "commit", "-m", "Results", cwd=tmp_path)
    assert "tracking.csv: savipp,0: com 2.00 -> 3.00" in savipp(
        "tables", tmp_path / "study", "--compare=HEAD~1..HEAD"
    )
    assert "No cell differs" in savipp("tables", tmp_path / "study", "--compare=HEAD")


@pytest.mark.parametrize(
    ("file", "edits", "why"),
    [
        (
            "scores.json",
            {"protocol": PROTOCOL | {"objects": 6}},
            "protocol: evaluate.objects 10 -> 6",
        ),
        ("scores.json", {"data_digest": "1"}, "data: scored on other shards"),
        ("scores.json", {"learning": LEARNED | {"weights_sha256": "1"}}, "weights: trained again"),
        ("evaluate.provenance.json", {"code": {"metrics": "1"}}, "code: metrics"),
        (
            "evaluate.provenance.json",
            {"settings": {"model.sweep": 1}},
            "settings: model.sweep 0 -> 1",
        ),
        ("train.provenance.json", {"code": {"metrics": "1"}}, "No record says"),  # the same weights
    ],
)
def test_a_comparison_leads_with_the_one_cause(tmp_path, file, edits, why):
    def made(com):
        add_run(tmp_path, com)
        update(tmp_path / "runs/run/scores.json", {"protocol": PROTOCOL, "learning": LEARNED})

    def update(path, fields):
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    run("git", "init", tmp_path)
    made(com=2)
    record = {"commit": None, "dirty": False, "seeds": [], "hardware": None, "packages": {}}
    record |= {"code": {"metrics": "0", "boxes": "0"}, "settings": {"model.sweep": 0}}
    for stage in ("train", "evaluate"):
        (tmp_path / f"runs/run/{stage}.provenance.json").write_text(json.dumps(record))
    savipp("tables", tmp_path)
    commit(tmp_path)
    made(com=3)
    update(tmp_path / "runs/run" / file, edits)
    savipp("tables", tmp_path)
    heading, cause, count, *cells = savipp("tables", tmp_path, "--compare=HEAD").splitlines()
    assert (heading, count) == ("Why:", f"Cells that differ: {len(cells)}")
    assert cause.startswith(f"  {why}")


def test_lines_that_differ_only_in_protocol_are_compared_apart():
    table = "model,protocol,hota\na,videos,{}\na,backwards,2\n"
    assert list(changed_cells(table.format(1), table.format(3))) == ["a,videos: hota 1 -> 3"]


def test_a_claim_that_rests_on_one_trained_run_says_so(tmp_path):
    add_run(tmp_path, 2, learning=Learning(**LEARNED), seed=0)
    add_run(tmp_path, 9, "box_copy", seed=1)
    savipp("tables", tmp_path)
    assert pd.read_csv(tmp_path / "claims.csv")["holds"][0] == "yes, on one seed"


def test_the_papers_claims_on_paper(tmp_path):
    """SAVi++'s CoM is 3 with a standard error of 1, and lower is better."""
    runs = [("savipp", 0, [2, 4]), ("savipp", 40, [6, 6]), ("box_copy", 0, [5.5])]
    runs += [("supervised", 0, [2]), ("box_flow", 0, [0.5])]
    for number, (model, noise_cm, coms) in enumerate(runs):
        for seed, com in enumerate(coms):
            add_run(tmp_path, com, model, noise_cm=noise_cm, seed=10 * number + seed)
    savipp("tables", tmp_path)
    table = pd.read_csv(tmp_path / "claims.csv").query("metric == 'com'")
    assert table[["claim", "holds", "margin", "margin_se", "seeds"]].values.tolist() == [
        ["SAVi++ beats box copy", "yes", 2.5, 1, 2],
        ["40 cm of noise does no harm", "no", -3, 1, 2],
        ["Supervision still beats SAVi++", "unclear", 1, 1, 1],
        ["Not the paper's claim - SAVi++ beats box_flow", "no", -2.5, 1, 2],
    ]
    assert (
        "no runs to test these: SAVi++ beats box propagation;"
        in (tmp_path / "claims.md").read_text()
    )


def test_runs_made_by_hand_share_a_line_only_if_they_differ_in_nothing_but_the_seed(tmp_path):
    known = {"weights_sha256": "", "training_digest": "", "steps": 1, "untrained": None}
    for seed, (width, data) in enumerate([(8, "a"), (8, "a"), (16, "a"), (8, "b")]):
        settings = {"model.width": width, "train.seed": seed, "run.data": data}
        learning = Learning(**known, first_loss=2, last_loss=1, settings=settings)
        add_run(tmp_path, seed, learning=learning, seed=seed)
    savipp("tables", tmp_path)
    found = pd.read_csv(tmp_path / "tracking.csv")[["model.width", "run.data", "seeds", "com"]]
    assert found.to_numpy().tolist() == [[8, "a", 2, 0.5], [16, "a", 1, 2], [8, "b", 1, 3]]
