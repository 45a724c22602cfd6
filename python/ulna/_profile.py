from ulna import _native
from ulna._records import ProfileEvent, TensorCopy


class Profile:
    """What runs have done. Give it to `Session.run`, and each run adds to it."""

    __module__ = "ulna"

    def __init__(self) -> None:
        self._native = _native.Profile()

    @property
    def events(self) -> list[ProfileEvent]:
        """The time of each step, by the model's own layer names."""
        return self._native.events()

    @property
    def copies(self) -> list[TensorCopy]:
        """The inputs and outputs that were copied, and why."""
        return self._native.copies()

    def chrome_trace(self) -> str:
        """The events as JSON, for Perfetto or chrome://tracing."""
        return self._native.chrome_trace()

    def __repr__(self) -> str:
        events = self.events
        milliseconds = 1000 * sum(event.seconds for event in events)
        return f"<ulna.Profile: {len(events)} events, {milliseconds:.3f} ms>"
