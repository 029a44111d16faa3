import re

import pytest

from tests.support.layouts import sphere_row, write_sphere

SMALL = ("--requests=9", "--max-new-tokens=4", "--model-arg=device=cpu", "--answers=cache")


def row(output, path):
    """Its replies changed and answers flipped, as printed."""
    found = re.search(rf"^{path} +\S+ +\S+x +(\d+) of \d+ +(\d+) of \d+", output, re.MULTILINE)
    return found and (int(found[1]), int(found[2]))


@pytest.fixture
def says_on_the_fast_path(monkeypatch):
    def patch(text):
        from spatialtests import Reply

        monkeypatch.setattr(
            "spatialtests.models.checkpoint.model.TransformersModel.generate",
            lambda self, requests: [Reply(text)] * len(requests),
        )

    return patch


def test_a_sound_model_has_no_flips_on_images_that_share_questions(command, tiny, tmp_path):
    code, output = command("doctor", f"--model={tiny('qwen3_vl')}", "tabletop/size_easy", *SMALL)
    assert code == 0
    assert row(output, "batched") == (0, 0)
    assert row(output, "fast") == (0, 0)
    assert "in float32: 9 requests on 3 images" in output
    assert "WARNING" not in output
    assert not list(tmp_path.glob("cache/replies"))


def test_wrong_positions_on_the_fast_path_are_found(command, tiny, monkeypatch):
    from spatialtests.models.checkpoint.fast import families

    monkeypatch.setitem(families.FAMILIES, "qwen3_vl", families.FAMILIES["qwen3_vl"]._replace(has_axes=False))
    code, output = command("doctor", f"--model={tiny('qwen3_vl')}", "tabletop/size_easy", *SMALL)
    assert row(output, "batched") == (0, 0) < row(output, "fast")
    assert '  plain: "' in output
    assert code == 1


@pytest.mark.parametrize(
    ("arguments", "code"),
    [([], 1), (["--model-arg=dtype=bfloat16"], 0), (["--model-arg=dtype=bfloat16", "--max-flips=5%"], 1)],
)
def test_flips_fail_in_float32_or_beyond_a_limit(command, tiny, tmp_path, says_on_the_fast_path, arguments, code):
    write_sphere(tmp_path, "size_only", [sphere_row(number, photo=1 + number // 3) for number in range(6)])
    says_on_the_fast_path("Left.")
    given = (f"--model={tiny('llava')}", "sphere/size_only", "--data=sphere=.", *SMALL, *arguments)
    ended, output = command("doctor", *given)
    assert ended == code
    assert row(output, "fast") == (9, 9)
    assert "9 requests on 2 images" in output


def test_an_architecture_without_the_fast_path_is_compared_in_batches_alone(command, tiny):
    code, output = command("doctor", f"--model={tiny('paligemma')}", *SMALL)
    assert code == 0
    assert row(output, "batched") == (0, 0)
    assert row(output, "fast") is None
    assert "has not been shown right for paligemma" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no model to examine"),
        (["--model=python:json:loads"], "has one path only"),
        (["--model=x", "--requests=1"], "--requests: expected a whole number of at least 2"),
        (["--model=x", "tabeltop"], "Did you mean 'tabletop'"),
    ],
)
def test_mistakes_are_usage_errors(command, arguments, message):
    code, output = command("doctor", *arguments)
    assert code == 4
    assert message in output


def test_a_fast_path_that_raises_is_no_pass(command, tiny, monkeypatch):
    monkeypatch.setattr("spatialtests.models.checkpoint.fast.path.encode", lambda *_: 1 / 0)
    code, output = command("doctor", f"--model={tiny('llava')}", "tabletop/size_easy", *SMALL)
    assert code == 3
    assert "the fast path failed: ZeroDivisionError" in output


def test_it_examines_the_gates_own_arguments(command, tiny, tmp_path, says_on_the_fast_path):
    own = "settings = { model_arg = { dtype = 'bfloat16', fast_path = false, batch_size = 1 } }"
    (tmp_path / "thresholds.toml").write_text(f"[tabletop.size_easy]\n{own}")
    says_on_the_fast_path("Left.")
    code, output = command("doctor", f"--model={tiny('llava')}", "tabletop/size_easy", "--max-flips=0", *SMALL)
    assert code == 0
    assert "in bfloat16" in output
    assert row(output, "batched") == (0, 0)
    assert row(output, "fast") is None
    code, output = command("doctor", f"--model={tiny('llava')}", "tabletop", *SMALL)
    assert code == 4
    assert "have other model_arg" in output
