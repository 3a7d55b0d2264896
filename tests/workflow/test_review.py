"""A stranger's review of a study on real data, which lies elsewhere on their machine."""

import shutil

from tests.commands import savipp, snapshot


def test_a_studys_dataset_has_the_same_bytes_wherever_its_data_lies(streets, tmp_path):
    made, params = [], tmp_path / "params.yaml"
    for place in ("here", "far/away"):
        shutil.copytree(streets / "raw/validation", tmp_path / place / "validation")
        (tmp_path / place / "validation/junk.tfrecord").write_text("junk")
        params.write_text(f"data: {{path: {tmp_path / place}}}\nprepare: {{size: 16x24}}")
        flags = "--under-data-path", "--skip-bad", "--params", params
        savipp("prepare", "waymo", "validation", *flags, "--out", out := tmp_path / f"{place}-out")
        made.append(snapshot(out))
    assert made[0] == made[1]
    assert b"data.path/validation/junk.tfrecord" in made[0]["manifest.json"]
