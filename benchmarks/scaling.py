"""Ten times the data: the time and the peak memory of prepare, evaluate and tables."""

import json
import tempfile
from pathlib import Path

from common import Cost, report, savipp

SCENES, RUNS = 100, 50


def costs(root: Path, scale: int) -> dict[str, Cost]:
    savipp(
        "simulate", "--out", root, "--training-scenes=0", f"--validation-scenes={SCENES * scale}"
    )
    shards = root / "shards"
    found = {
        "prepare": savipp(
            "prepare",
            "waymo",
            root / "validation",
            "--out",
            shards,
            "--size=32x48",
            "--direct_num_workers=1",
        ),
        "evaluate": savipp("evaluate", "box_copy", shards, "--out", root),
    }
    scores = json.loads((root / "scores.json").read_text())
    for seed in range(RUNS * scale):
        variant = {"row": "box_copy", "seed": seed // 2, "noise_cm": 40 * (seed % 2)}
        (folder := root / "runs" / str(seed)).mkdir(parents=True)
        (folder / "scores.json").write_text(json.dumps(scores | {"variant": variant}))
    return found | {"tables": savipp("tables", root)}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (costs(Path(folder, str(scale)), scale) for scale in (1, 10))
    rows, figures = {}, {}
    for stage, (cpu, _, peak) in small.items():
        more_cpu, _, more_peak = large[stage]
        rows[stage] = f"{cpu:.1f} to {more_cpu:.1f} CPU s, {peak:.0f} to {more_peak:.0f} MB"
        figures |= {f"{stage}_time": more_cpu / cpu, f"{stage}_memory": more_peak / peak}
    report(rows, **figures)


if __name__ == "__main__":
    main()
