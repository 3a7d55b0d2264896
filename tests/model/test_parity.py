"""Our model, crops and optimiser against outputs of the official SAVi code."""

import json
import re
import zlib

import jax
import numpy as np
import optax
import pytest
from scipy import stats

from savipp_core.images import resize_bilinear, resize_flow, resize_labels
from savipp_core.points import Crop
from savipp_model.data.crop import crop_boxes, crop_frames, sample_crop
from savipp_model.data.flow import flow_to_rgb
from savipp_model.families.registry import PRESETS
from savipp_model.families.savi import config as c
from savipp_model.layers.architecture import Architecture, true_float32
from savipp_model.layers.config import BackboneConfig, TransformerConfig
from savipp_model.layers.losses import log_depth, squared_error
from savipp_model.training.optimiser import Recipe
from tests.shared_data import GOLDEN, find

MODEL_FILES = {path.stem: path for path in (*find("golden/savi*.npz"), *GOLDEN.glob("savi*.npz"))}

# From the golden files' parameter names to ours.
RENAMES = [
    (r"stage(\d+)/block(\d+)", lambda m: f"stages/{int(m[1]) - 1}/{int(m[2]) - 1}"),
    (r"backbone/conv(\d+)", r"backbone/stages/\1/0/conv"),
    (r"transformer/layer(\d+)", r"transformer/\1"),
    (r"decoder/conv(\d+)", r"decoder/layers/\1"),
    (r"decoder/readout", "decoder/heads"),
    (r"initializer/slots", "learned_slots"),
]


def our_name(name):
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def our_config(g):
    if g["backbone"] == "resnet":
        stages = range(len(g["resnet_blocks"]))
        backbone = BackboneConfig(
            widths=tuple(g["resnet_width"] * 2**i for i in stages),
            strides=tuple(2 if i else 1 for i in stages),
            blocks=tuple(g["resnet_blocks"]),
        )
    else:
        widths, strides = tuple(g["cnn_features"]), tuple(g["cnn_strides"])
        backbone = BackboneConfig(
            kind="cnn", widths=widths, strides=strides, blocks=(0,) * len(widths)
        )
    transformer = TransformerConfig(
        layers=g["transformer_layers"],
        heads=g.get("transformer_heads", 1),
        qkv=g.get("transformer_dim", 1),
        mlp=g.get("transformer_mlp", 1),
    )
    return c.SaviConfig(
        slots=g["slots"],
        slot_width=g["slot_dim"],
        init=g["init"],
        init_hidden=g.get("init_hidden", 1),
        encoder=c.EncoderConfig(backbone=backbone, mlp=g["encoder_mlp"], transformer=transformer),
        corrector=c.CorrectorConfig(
            qkv=g["corrector_qkv"], iterations=g["corrector_iters"], mlp=g["corrector_mlp"]
        ),
        predictor=TransformerConfig(
            layers=1, heads=g["predictor_heads"], qkv=g["predictor_qkv"], mlp=g["predictor_mlp"]
        ),
        decoder=c.DecoderConfig(
            widths=tuple(g["decoder_features"]),
            strides=tuple(g["decoder_strides"]),
            targets=tuple(g["targets"]),
        ),
        readout=None,
    )


def under(golden, prefix):
    return {key.removeprefix(prefix): golden[key] for key in golden if key.startswith(prefix)}


def drawn_parameter(name, shape, seed):
    """The recipe by which the full-size file's parameters were drawn."""
    z = np.random.RandomState((zlib.crc32(name.encode()) + seed) % 2**32).standard_normal(shape)
    fan = shape[0] if re.search("attn/(query|key|value)", name) else np.prod(shape[:-1])
    gain = (
        2
        if name.startswith(("initializer/", "decoder/conv", "decoder/alpha", "corrector/query"))
        else 1
    )
    value = {"scale": 1 + 0.2 * z, "bias": 0.1 * z}.get(
        name.split("/")[-1], gain * z / np.sqrt(fan)
    )
    return value.astype(np.float16).astype(np.float32)


@pytest.mark.parametrize("model", sorted({"savipp_full", *MODEL_FILES}))
def test_model_matches_the_official_code(model):
    golden = np.load(MODEL_FILES[model])
    settings = json.loads(str(golden["config"]))
    parameters = under(golden, "params/") or {
        name: drawn_parameter(name, tuple(shape), settings["seed"])
        for name, shape in under(golden, "param_shape/").items()
    }
    weights = {our_name(name): value for name, value in parameters.items()}
    architecture = Architecture(our_config(settings))
    assert {n: w.shape for n, w in weights.items()} == {
        n: w.shape for n, w in architecture.weight_shapes().items()
    }

    def run(weights, inputs):
        model, video = architecture.with_weights(weights), inputs["video"]
        boxes = inputs["boxes"][:, 0] if "boxes" in inputs else np.zeros((len(video), 0, 4))
        start = model.start(boxes, video.shape[2:4])
        out = model(video, start)
        losses = {t: squared_error(p, inputs[t]).mean() for t, p in out.decoded.predictions.items()}
        outputs = {
            "backbone_features": jax.vmap(model.encoder.backbone.__call__)(video),
            "encoder_features": out.features.reshape(*video.shape[:2], -1, out.features.shape[-1]),
            "slots_initial": start.vectors,
            "slots_corrected": out.corrected.vectors,
            "slots_predicted": out.predicted,
            "corrector_attention": out.attention.reshape(*out.attention.shape[:3], -1),
            "alpha": jax.nn.softmax(out.decoded.logits, axis=2),
            "segmentation": out.decoded.logits.argmax(axis=2),
            **out.decoded.predictions,
        }
        total = sum(losses.values())
        return total, (outputs, losses | {"total": total})

    with true_float32():
        gradients, (outputs, losses) = jax.device_get(
            jax.jit(jax.grad(run, has_aux=True))(weights, under(golden, "in/"))
        )

    for name, expected in under(golden, "out/").items():
        assert outputs[name].shape == expected.shape, name
        if name == "segmentation":
            assert np.mean(outputs[name] != expected) <= 1e-3
        else:
            assert np.abs(outputs[name] - expected).max() <= 5e-5 * np.abs(expected).max(), name
    for name, expected in under(golden, "loss/").items():
        assert losses[name] == pytest.approx(expected, rel=1e-5), name
    overall = float(golden["grad_global_norm"])
    for name, value in parameters.items():
        gradient, norm = gradients[our_name(name)].astype(float), golden[f"grad_norm/{name}"]
        assert abs(np.linalg.norm(gradient) - norm) <= 1e-2 * norm + 1e-7 * overall, name
        error = abs(np.sum(gradient * value) - golden[f"grad_dot_param/{name}"])
        assert error <= 1e-2 * (norm + 1e-5 * overall) * np.linalg.norm(value), name


@pytest.mark.parametrize(
    ("preset", "count"),
    [
        ("savipp_movi", 23_131_525),
        ("savipp", 23_131_330),
        ("savi_l", 22_272_772),
        ("savi_m", 1_132_420),
        ("savi_s", 886_948),
    ],
)
def test_presets_have_the_official_parameter_counts(preset, count):
    shapes = Architecture(PRESETS[preset].model).weight_shapes()
    assert sum(w.size for name, w in shapes.items() if not name.startswith("readout/")) == count


@pytest.mark.parametrize("case", ["crop0", "crop1", "crop2", "crop3"])
def test_crops_match(case):
    golden = under(np.load(GOLDEN / "preprocess.npz"), f"{case}/")
    crop, size = Crop(*golden["top_left_h_w"].tolist()), golden["in/video"].shape[1:3]
    out_size = golden["out/video"].shape[1:3]

    def cropped(frames, is_flow=False):
        if out_size == size:
            return crop_frames(frames, crop, is_flow)
        # The loader always keeps the frame's size, so check its two steps at this other one.
        window = frames[:, crop.top :, crop.left :][:, : crop.height, : crop.width]
        return (resize_flow if is_flow else resize_bilinear)(window, out_size)

    flow, depth = cropped(golden["in/flow"], True), cropped(golden["in/depth"][..., 0])
    np.testing.assert_allclose(cropped(golden["in/video"]), golden["out/video"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(flow, golden["out/flow"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(depth, golden["out/depth"][..., 0], atol=2e-4, rtol=0)
    np.testing.assert_allclose(
        log_depth(depth)[0], golden["target/depth"][..., 0], atol=1e-5, rtol=0
    )
    np.testing.assert_allclose(
        crop_boxes(golden["in/boxes"], crop, size), golden["out/boxes"], atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("case", ["resize_half", "resize_uneven"])
def test_resizing_matches(case):
    golden = under(np.load(GOLDEN / "preprocess.npz"), f"{case}/")
    size = golden["out/video"].shape[1:3]
    for name, resize, tolerance in (
        ("video", resize_bilinear, 1e-5),
        ("flow", resize_flow, 1e-5),
        ("depth", resize_bilinear, 2e-4),
    ):
        resized = resize(golden[f"in/{name}"], size)
        np.testing.assert_allclose(
            resized, golden[f"out/{name}"].reshape(resized.shape), atol=tolerance, rtol=0
        )
    np.testing.assert_array_equal(
        resize_labels(golden["in/segmentations"], size), golden["out/segmentations"]
    )


@pytest.mark.parametrize(
    ("size", "cover"), [((128, 128), 0.75), ((128, 128), 0.2), ((128, 192), 0.75)]
)
def test_crops_are_drawn_as_tensorflow_draws_them(size, cover):
    theirs = np.load(GOLDEN / "preprocess.npz")[f"samples/{size[0]}x{size[1]}_cover{cover}"]
    rng = np.random.default_rng(0)
    ours = np.array([sample_crop(rng, size, cover) for _ in theirs])
    for column in range(4):
        assert stats.ks_2samp(ours[:, column], theirs[:, column]).pvalue > 1e-3


def test_flow_colours_match():
    golden = np.load(GOLDEN / "flow_to_rgb.npz")
    for case in {key.split("/")[0] for key in golden}:
        error = np.abs(flow_to_rgb(golden[f"{case}/flow"]) - golden[f"{case}/rgb"])
        assert error.max() < 1.01 / 255, case
        assert np.mean(error > 1e-6) <= 1e-4, case


def test_optimiser_matches():
    golden = np.load(GOLDEN / "optimizer.npz")
    g = json.loads(str(golden["config"]))
    optimiser = Recipe(
        g["total_steps"], g["peak_lr"], g["warmup_steps"], g["max_grad_norm"]
    ).optimiser()
    weights = under(golden, "initial/")
    state = optimiser.init(weights)
    for step in range(g["total_steps"]):
        updates, state = optimiser.update(
            {n: v[step] for n, v in under(golden, "grads/").items()}, state
        )
        weights = optax.apply_updates(weights, updates)
        for name, expected in under(golden, "after_step/").items():
            np.testing.assert_allclose(weights[name], expected[step], atol=5e-6, rtol=0)
    paper = Recipe(500_000, 2e-4, 2500, 0.05).schedule()(golden["paper_schedule/step"])
    np.testing.assert_allclose(paper, golden["paper_schedule/lr"], atol=1e-10, rtol=1e-5)
