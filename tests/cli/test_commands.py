import subprocess
import sys

import pytest

from spatialtests.cli import COMMANDS, main

NAMES = [command.name for group in COMMANDS.values() for command in group]


def exit_of(arguments, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    return stopped.value.code, "".join(capsys.readouterr())


def test_help_lists_the_commands_by_task_and_imports_none_of_them():
    script = (
        "import atexit, sys; from spatialtests.cli import main;"
        "atexit.register(lambda: print([name for name in sys.modules if name.startswith('spatialtests.cli.')]));"
        "main(['--help'])"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "Set up:\n  init " in output
    assert all(f"\n  {name} " in output for name in NAMES)
    assert output.endswith("['spatialtests.cli.arguments']\n")


@pytest.mark.parametrize("name", NAMES)
def test_each_command_has_its_own_help(name, capsys):
    code, output = exit_of([name, "--help"], capsys)
    assert code == 0
    assert output.startswith(f"usage: spatialtests {name} ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "name a command: init, "), (["calibrat"], "calibrate"), (["list", "--fast"], "unrecognized arguments")],
)
def test_a_wrong_command_line_is_a_usage_error(arguments, message, capsys):
    code, output = exit_of(arguments, capsys)
    assert code == 4
    assert message in output
