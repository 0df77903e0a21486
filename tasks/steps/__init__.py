"""The steps of the loop. Each loads, decides, acts and records, and is safe to run again after a crash."""

from collections.abc import Callable

from tasks.engine.work import Moved
from tasks.steps import commands, conclude, implement, prepare, publish, review, triage

BY_NAME: dict[str, Callable[..., Moved]] = {
    step.__name__: step
    for step in (
        triage.open_wave,
        triage.judge,
        triage.settle,
        triage.decline,
        prepare.await_dependencies,
        prepare.prepare,
        prepare.resume,
        commands.setup,
        implement.implement,
        commands.check,
        implement.repair,
        publish.publish,
        publish.take_in,
        review.review,
        review.respond,
        conclude.comment,
        conclude.conclude,
        conclude.finish,
    )
}
