import threading
from concurrent.futures import Future
from typing import Any

from numpy.typing import NDArray

from ulna import _native


class RunFuture(Future[dict[str, NDArray[Any]]]):
    """A queued run. It counts as pending until it ends, since it can be cancelled until then."""

    def __init__(self, session: _native.Session, run: _native.QueuedRun) -> None:
        super().__init__()
        self._run = run
        # Only once this is cancelled, or the stopped run's Error could get here first.
        self.add_done_callback(lambda _: run.stop())
        # The runtime's threads should not queue for the GIL, so one of Python's waits for them.
        threading.Thread(target=self._finish, args=(session,), name="ulna-future").start()

    def _finish(self, session: _native.Session) -> None:
        try:
            results = session.wait_for(self._run)
        except Exception as error:
            if self.set_running_or_notify_cancel():
                self.set_exception(error)
        else:
            if self.set_running_or_notify_cancel():
                self.set_result(results)
