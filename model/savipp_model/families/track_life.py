"""A track's life, from its object's first box to its end."""

from enum import Enum, auto
from typing import NamedTuple


class TrackState(Enum):
    ENTERING = auto()  # it has been given a box, and not yet been looked for
    VISIBLE = auto()
    HIDDEN = auto()
    LEAVING = auto()  # it is passing out of the frame
    ENDED = auto()


class TrackLife(NamedTuple):
    state: TrackState = TrackState.ENTERING
    unseen_for: float = 0  # periods

    @property
    def is_leaving(self) -> bool:
        return self.state is TrackState.LEAVING

    def heading(self, leaving: bool) -> "TrackLife":
        """Returns the life of an object that is now known to be leaving the frame, or not to be."""
        staying = TrackState.HIDDEN if self.unseen_for else TrackState.VISIBLE
        return self._replace(state=TrackState.LEAVING if leaving else staying)

    def observed(self, is_seen: bool, periods: float, patience: float) -> "TrackLife":
        """Ends a leaving track as soon as it is missed, or its slot would take the next object."""
        life = TrackLife(unseen_for=0 if is_seen else self.unseen_for + periods)
        if life.unseen_for > (0 if self.is_leaving else patience):
            return life._replace(state=TrackState.ENDED)
        return life.heading(self.is_leaving)
