"""Which of a video's frames a file means by each of its numbers."""

from collections.abc import Collection, Mapping

from savipp_core.annotations.records import Footage, Listing
from savipp_core.errors import SavippError


def in_places(listing: Listing, footage: Footage) -> Listing:
    """Returns the listing with each frame as its place in the video, from 1.

    What it says of frames that a folder lacks is dropped, since a copy may have every n-th.
    """
    numbers = {each.frame for each in listing.annotations} | set(listing.frames or ())
    shift = int(listing.first_frame == 0 or 0 in numbers)
    places = _places({number + shift for number in numbers}, shift, listing.by_place, footage)
    moved = {number: places[number + shift] for number in numbers if number + shift in places}
    return listing._replace(
        annotations=[
            a._replace(frame=moved[a.frame]) for a in listing.annotations if a[0] in moved
        ],
        frames=listing.frames and {moved[number] for number in listing.frames if number in moved},
    )


def too_late(frame: int, frames: int) -> SavippError:
    return SavippError(
        f"it goes on to frame {frame}, and the input has {frames}. If the frames are the start of "
        "that video, cut the labels there too."
    )


def _places(
    frames: Collection[int], shift: int, by_place: bool, footage: Footage
) -> Mapping[int, int]:
    same, own = {frame: frame for frame in frames}, footage.numbers
    if not frames or footage.length is None:
        return same
    first, last = min(frames), max(frames)
    fits_places = last <= footage.length
    if not own or (fits_places and (by_place or last == footage.length)):
        if not fits_places:
            raise too_late(last, footage.length)
        return same
    # A copy with every n-th frame lacks those just before its first and after its last.
    slack = own[-1] - own[-2] - 1 if len(own) > 1 else 0
    offsets = {1 - own[0], shift} if own[0] else {1}  # from its first file, or by their numbers
    fitting = [n for n in offsets if own[0] + n - slack <= first and last <= own[-1] + n + slack]
    if not fitting:
        raise too_late(last, own[-1] - own[0] + 1)
    if len(fitting) > 1:
        raise SavippError(
            "it may count frames from the first file or by the files' numbers, which start at "
            f"{own[0]}. Number the files from 1."
        )
    return {number + fitting[0]: place for place, number in enumerate(own, 1)}
