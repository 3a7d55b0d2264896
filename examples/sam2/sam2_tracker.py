"""SAM 2.1 tiny (Ravi et al., 2024) as a savipp tracker. It was trained on masks."""

import functools

import numpy as np
import torch
from jaxtyping import Float32, Int64, UInt8
from transformers import Sam2VideoModel, Sam2VideoProcessor

CHECKPOINT = "facebook/sam2.1-hiera-tiny"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@functools.cache
def _load() -> tuple[Sam2VideoModel, Sam2VideoProcessor]:
    model = Sam2VideoModel.from_pretrained(CHECKPOINT).to(DEVICE).eval()
    return model, Sam2VideoProcessor.from_pretrained(CHECKPOINT)


@torch.inference_mode()
def track(
    frames: UInt8[np.ndarray, "time height width 3"],
    boxes: Float32[np.ndarray, "objects 4"],
    starts: Int64[np.ndarray, " objects"],
) -> Int64[np.ndarray, "time height width"]:
    model, processor = _load()
    time, height, width, _ = frames.shape
    corners = boxes[:, [1, 0, 3, 2]] * [width, height, width, height]
    session = processor.init_video_session(video=list(frames), inference_device=DEVICE)
    masks = np.zeros((time, height, width), np.int64)
    for frame in range(starts.min(), time):
        if new := np.flatnonzero(starts == frame).tolist():
            processor.add_inputs_to_inference_session(
                session,
                frame_idx=frame,
                obj_ids=[k + 1 for k in new],
                input_boxes=[corners[new].tolist()],
            )
        output = model(session, frame_idx=frame)
        (logits,) = processor.post_process_masks(
            [output.pred_masks.float()], original_sizes=[[height, width]], binarize=False
        )
        # The surest object wins a pixel, and the background has a logit of 0.
        with_background = torch.cat([torch.zeros_like(logits[:1]), logits])[:, 0]
        masks[frame] = np.array([0, *output.object_ids])[with_background.argmax(dim=0).cpu()]
    return masks


# For hardware that has bfloat16.
track_in_bfloat16 = torch.autocast(DEVICE, torch.bfloat16)(track)
