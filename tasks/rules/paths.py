"""Paths whose change needs a person."""

import re
from collections.abc import Iterable

_CI_DEFINITION = re.compile(
    r"(^|/)(\.(github|gitea|forgejo)(/(workflows|actions)(/|$)|$)"
    r"|\.(circleci|buildkite|builds|woodpecker|semaphore|tekton|teamcity|harness|azure-pipelines|gitlab[/-]ci)(/|$)"
    r"|([^/]*\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|\.build|\.?appveyor|\.?azure-pipelines|buildkite|bitrise"
    r"|bitbucket-pipelines|codemagic|cloudbuild|buildspec|action)\.ya?ml$"
    r"|jenkinsfile[^/]*$|[^/]*\.jenkinsfile$|\.(drone|cirrus)\.(star|jsonnet)$)",
    re.I,
)


def ci_definitions(paths: Iterable[str]) -> list[str]:
    """The paths that a forge would run, with the repository's secrets, as soon as they are pushed."""
    return [path for path in paths if _CI_DEFINITION.search(path)]
