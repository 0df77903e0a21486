import pytest

from tasks.agents import roster
from tasks.rules.config import parse_config
from tasks.rules.errors import UsageError


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    for name in ("claude", "codex", "python"):
        (tmp_path / name).touch(0o755)
    (tmp_path / "alias").symlink_to("claude")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))


def pair(one, other):
    return roster.seats(parse_config(f"[agents.a]\n{one}\n[agents.b]\n{other}"))


@pytest.mark.parametrize(
    "other",
    [
        'preset = "claude"\nmodel = "Opus"\neffort = "low"',
        'preset = "claude"\nargs = ["--model=opus"]',
        'preset = "claude"\ncommand = ["alias", "--model", "opus"]',
        'command = "claude -p --model opus"',
    ],
)
def test_one_program_and_model_is_no_pair(other):
    with pytest.raises(UsageError, match="same program and model"):
        pair('preset = "claude"\nmodel = "opus"', other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('preset = "claude"', 'preset = "codex"'),
        ('preset = "claude"\nmodel = "opus"', 'preset = "claude"\nmodel = "sonnet"'),
        ('command = "codex exec -m a"', 'command = "codex exec -m b"'),
        ('command = "python a.py"', 'command = "python b.py"'),
    ],
)
def test_another_program_model_or_script_is(one, other):
    first, second = pair(one, other)

    assert first[0].identity != second[0].identity


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('preset = "cluade"', "Use one of claude, codex"),
        ('command = "gone"', "SPAR_A_BIN"),
        ('command = "./agent"', "full path"),
        ('command = "python"\ncredential_files = ["../../secret-key"]', "plain file names"),
    ],
)
def test_an_agent_that_cannot_start_is_refused_with_the_fix(table, said):
    with pytest.raises(UsageError, match=said):
        pair(table, 'preset = "codex"')
