"""What each trainer does with each fault."""

from detcheck.model.options import Policy
from detcheck.model.results import TrainerLoss
from detcheck.rules.engine import Judgement
from detcheck.rules.findings import Located


def canonical_names(names: list[str]) -> list[str]:
    raise NotImplementedError


def policy_for(trainers: list[str], policy: Policy) -> Policy:
    raise NotImplementedError


def explain(
    trainers: list[str], judgements: list[Judgement], located: list[Located]
) -> list[TrainerLoss]:
    """Fill each finding's effect, and count what each trainer loses."""
    raise NotImplementedError
