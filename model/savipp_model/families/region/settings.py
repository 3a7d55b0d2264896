"""The numbers besides the network's sizes that decide a region model's results.

Periods are those of the model's frame rate.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class MotionConfig:
    """How an object's motion into the next frame is predicted."""

    context: float = 0.2  # of a box's size, around a patch; more helps the flow, and blurs it
    fewest_pixels: int = 12  # of a patch on the object; with fewer, the last velocity is kept
    most_points: int = 200  # that a motion is fitted to; more are slower
    scales: tuple[float, float] = (0.6, 1.8)  # the least and the most in a period
    fastest_approach: float = 1.375  # as a scale; more follows near objects, and overshoots
    inlier: float = 0.022  # of a box's size; more suits limbs, and lets the background in
    isotropy: float = 0.025  # how strongly the two scales are drawn together
    inertia: float = 0.3  # the correlation lost for each box size from the expected place
    unseen_correlation: float = 0.4  # assumed beyond the frame; more lets objects leave sooner


@dataclass(frozen=True, kw_only=True)
class TrackingConfig:
    """The rules that turn the network's predictions into tracks."""

    motion: MotionConfig = field(default_factory=MotionConfig)
    pixels: int = 192 * 640  # of the copy of a frame in which the flow is found; more are slower

    # Where to look. Each further look costs as much time as the first.
    convincing: float = 0.8  # a presence after which no other guess is tried
    look_again_iou: float = 0.6  # a box that fits its prior worse than this gets another look
    more_looks: int = 2  # of that kind, at most
    entering_reach: float = 1  # of its height: how far a new object at the side may have come in
    trailing: float = 0.4  # of the gap that it then leaves; more takes in the next one to enter
    sweep: float = 0.5  # of its size: how far to the sides a hidden object is sought
    last_look_width: float = 0.25  # of a box: the strip at the side where a leaver is sought

    # What to remember
    good_views: int = 3  # with the first; more withstand a wrong one, and cost little
    good_view: float = 0.75  # the least confidence of one, times its unhidden share
    good_view_periods: float = 3  # between two; more reaches further back

    # How a box moves
    # The flow's error in sizes of the box, where it keeps the object's look and where it does not.
    motion_errors: tuple[float, float] = (0.05, 0.55)
    velocity_gain: float = 0.7  # less is steadier through an occlusion, and lags near objects
    damping: float = 0.2  # of a hidden object's growth, in each frame

    # A track's life
    least_unhidden: float = 0.25  # of its mask; a slot that wins less is hidden
    found_again: float = 0.7  # the presence that a hidden object needs; less risks another object
    coast_periods: float = 2  # for which a hidden object keeps its box
    patience_periods: float = 15  # for which it is sought; longer risks taking another object
    leaving_share: float = 0.05  # of a box, passing out in a period; less ends tracks sooner
    smallest_side: float = 5  # in pixels of that copy; an object that halves to less is gone

    # Competition
    certain_logit: float = 4  # a higher one counts for no more when slots compete for a pixel
    nearer_bonus: float = 0.5  # the logit that a slot gains for each that is behind it
    smallest_island: float = 0.3  # of a mask's largest part; less keeps split objects, and specks


@dataclass(frozen=True, kw_only=True)
class SamplingConfig:
    """How training views are drawn. Harder ones teach recovery, and slow the learning of masks."""

    least_area: float = 0.0015  # of the frame, for an episode's object
    least_seen_area: float = 0.0007  # of the frame, for an object in any view
    reach: int = 7  # frames before and after an episode's own
    views: int = 4  # of an episode, in each training sequence
    pasted: float = 0.3  # the share of episodes whose own object is pasted; more costs real cars
    pasted_heights: tuple[float, float] = (0.1, 0.7)  # of the frame's shorter side
    people: float = 0.7  # the share of drawn figures that are people
    bystanders: float = 0.5  # the mean number of objects that are pasted near a real one,
    bystanders_of_pasted: float = 1.3  # and near a pasted one
    stuck: float = 0.05  # the share of episodes whose last views stay on something else
    misled: float = 0.25  # the share of views without the object that a slot is made to remember
    entering: float = 0.2  # the share of episodes in which the object enters from a side
    entering_error: float = 0.45  # the deviation of the logarithm of such a prior's width
    least_visible: float = 0.2  # of an object; with less it is hidden
    least_in_region: float = 0.3  # of its box, or of the prior; with less it is lost
    least_fill: float = 0.5  # of its box, by the outline of an object that may be pasted
    lingering: float = 0.2  # the share of hard views from just outside a track, if it ends nearby
    known_others: float = 0.7  # the share of the other objects that are taken to have slots
    small_error: float = 0.07  # the usual deviation of a prior box, in sizes of the box
    large_error: float = 0.22  # the deviation in `large_errors` of the hard views
    large_errors: float = 0.4
    fresh_error: float = 0.025  # added at each use, so that a prior is not learned by heart
    leaving: float = 0.2  # the share of hard views in which the object is leaving
    gone: float = 0.08  # in which it has left
    dragged: float = 0.2  # in which the prior has moved towards a neighbour
    astray: float = 0.18  # in which the prior is on something else
    most_points: int = 40_000  # more returns than this are thinned, as a dense depth map is,
    dense_points: int = 5000  # to about this many


@dataclass(frozen=True, kw_only=True)
class LidarLabelConfig:
    """How returns are assigned to boxes. Stricter values give fewer labels, and truer ones."""

    # In heights of the camera, above the ground plane:
    on_plane: float = 0.05  # points within this are fitted to
    ground: tuple[float, float] = (-0.25, 0.06)  # points between these are no part of a surface
    surely_ground: float = 0.02  # points below this are not even the foot of an object
    neighbours: int = 20  # that a point may be linked to
    link_metres: float = 0.4  # the largest step in distance within one surface,
    link_share: float = 0.015  # plus this share of the distance
    surround: float = 0.3  # of a box's size: how far beyond it surfaces are followed
    fewest_points: int = 3  # of a surface
    candidates: int = 5  # surfaces tried for a box
    least_fit: float = 0.2  # the IoU of a surface's extent and a box
    contested_iou: float = 0.15  # from which two boxes may want the same surface
    close_metres: float = 1  # behind an object: such returns may be on it, and are left out
    middle: float = 0.8  # of a box, where returns may have passed through glass, and are left out


@dataclass(frozen=True, kw_only=True)
class LossConfig:
    """The weight of each loss, and then what shapes them."""

    background: float = 1
    depth: float = 1
    pasted: float = 1
    middle: float = 0.3
    extent: float = 0.3
    colour: float = 1
    boxes: float = 4
    box_error: float = 0.05
    presence: float = 0.6
    distance: float = 0.1
    off_returns: float = 0.5  # glass and dark paint make many returns off an object false
    like_colours: float = 0.06  # the distance within which neighbours should agree
    least_area: float = 0.15  # of a region; sums are divided by the box's area, or by this
