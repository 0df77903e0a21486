"""One module a noun."""

from tasks.models.branch import Binding, Branch
from tasks.models.call import AgentCall
from tasks.models.finding import Finding, FollowUp
from tasks.models.issue import Issue, Verdict
from tasks.models.item import Event, Item
from tasks.models.job import Job, Lane, Worker
from tasks.models.landing import Landing, Trial
from tasks.models.local import LocalRecord
from tasks.models.repository import Repository
from tasks.models.run import Run, Wave
from tasks.models.write import Write

__all__ = [
    "AgentCall", "Binding", "Branch", "Event", "Finding", "FollowUp", "Issue", "Item", "Job", "Landing", "Lane",
    "LocalRecord", "Repository", "Run", "Trial", "Verdict", "Wave", "Worker", "Write",
]  # fmt: skip
