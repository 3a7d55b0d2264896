"""All that opens a run of an older format. Each step takes a record to the next format."""

from typing import Any

Json = dict[str, Any]

_FAMILIES = {"savipp_dino": "region", "savipp_lite": "region", "forecaster": "forecaster"}
_FAMILIES |= {f"{name}{size}": name for name in ("simone", "crw") for size in ("", "_lite")}
# ruff: noqa: C408
# fmt: off
# What a region model of format 3 was trained with, and did not record. It tracks by today's rules.
_REGION_SETTINGS = {
    "colours": False,
    "sampling": dict(
        least_area=0.003, least_seen_area=0.001, reach=7, least_fill=0.5, gone=0.12,
        lingering=0.2, known_others=0.7, small_error=0.07, large_error=0.22, large_errors=0.3,
        fresh_error=0.025, leaving=0.3, astray=0.12, most_points=40_000, dense_points=5000,
        views=3, bystanders=0.4, pasted=0, pasted_heights=(0.1, 0.7), people=0, stuck=0, misled=0,
        bystanders_of_pasted=0, entering=0, entering_error=0, least_visible=0, dragged=0,
        least_in_region=0.3),
    "lidar_labels": dict(
        on_plane=0.05, ground=(-0.25, 0.06), surely_ground=0.02, neighbours=20, link_metres=0.4,
        link_share=0.015, surround=0.3, fewest_points=3, candidates=5, least_fit=0.2,
        contested_iou=0.15, close_metres=1, middle=0.8),
    "loss": dict(
        background=1, depth=1, pasted=0, middle=0.3, extent=0.3, colour=1, boxes=4, box_error=0.05,
        presence=0.3, distance=0.1, off_returns=0.5, like_colours=0.06, least_area=0.15),
}
# fmt: on


def _from_format_1(record: Json) -> None:
    """Format 1 records no settings for anchors, which always had these."""
    falloffs = {"first_attention": (3, 6, 0.5), "attention": (3, 6, 0.5), "masks": (4, 5, 1)}
    if "anchored" in record["model"]:
        record["model"]["anchors"] = falloffs | {"match_look": False}


def _from_format_2(record: Json) -> None:
    """In format 2, `savipp_lite` is a small SAVi++, and a forecaster warps the whole map."""
    if record["preset"] == "savipp_lite":
        record["preset"] = "savipp_small"
    if record["preset"] == "forecaster":
        record["model"] = {"layers": 0, "sway": 0} | record["model"]


def _from_format_3(record: Json) -> None:
    record["family"] = _FAMILIES.get(record["preset"], "savi")
    record["data"]["content_hashes"] = record["data"].pop("marks", {})
    if record["family"] == "region":
        record["model"] |= _REGION_SETTINGS


_STEPS = (_from_format_1, _from_format_2, _from_format_3)
FORMAT_VERSION = len(_STEPS) + 1


def migrate(record: Json) -> None:
    for step in _STEPS[record["format_version"] - 1 :]:
        step(record)
    record["format_version"] = FORMAT_VERSION
