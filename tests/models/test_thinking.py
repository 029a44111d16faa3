"""The room that a model gets to reason, unless the user sets it."""

import json
import shutil
from collections import Counter

import pytest

from spatialtests import Reply
from spatialtests.core.errors import UsageError
from spatialtests.core.run_dir import RunDir
from spatialtests.core.settings import Settings
from spatialtests.models.arguments import ChatArguments
from spatialtests.models.checkpoint.thinking import thinks
from spatialtests.running.cut_off import lacked_room_to_think
from spatialtests.running.judging.judge import Judge
from tests.support.checkpoints import TEMPLATE, find
from tests.support.engine import accuracy, run

TURNS = "{% for turn in messages %}{{ turn.role }}:{{ turn.content[0].text }};{% endfor %}assistant:"
IS_OFF = "enable_thinking is defined and not enable_thinking"
TEMPLATES = {
    "plain": TURNS,
    "opens": TURNS + "<think>\n",
    "opens or closes": TURNS + "<think>\n{% if " + IS_OFF + " %}\n</think>\n\n{% endif %}",
    "closes": TURNS + "{% if " + IS_OFF + " %}<think></think>{% endif %}",
    "asks": "{{ '<|think|>' if enable_thinking }}" + TURNS,
    "asks or closes": "{{ '<|think|>' if enable_thinking }}"
    + TURNS
    + "{{ '<|channel>thought\n<channel|>' if not enable_thinking }}",
    "only in history": "{% for turn in messages if turn.role == 'assistant' %}<think></think>{% endfor %}" + TURNS,
    "for training": "{%- generation %}{% endgeneration -%}{% if false %}<think>{% endif %}" + TURNS,
    "for text": "{% for turn in messages %}{{ turn.role + turn.content }}{% endfor %}<think>",
    "does not render": "{{ unheard_of() }}<think>",
}
ON, OFF = ({"chat_template_kwargs": {"enable_thinking": state}} for state in (True, False))
BY_TAGS = "Reason within <think> and </think>."
GATE = "[settings]\nlimit = 4\n[tabletop.counting_easy]\n"


@pytest.mark.parametrize(
    ("template", "arguments", "expected"),
    [
        ("plain", {}, False),
        ("plain", {"system_prompt": BY_TAGS}, True),
        ("plain", {"system_prompt": "Think about it."}, False),
        ("opens", {}, True),
        ("opens", OFF, True),
        ("opens or closes", {}, True),
        ("opens or closes", OFF, False),
        ("closes", {}, True),
        ("closes", ON, True),
        ("closes", OFF, False),
        ("asks", {}, False),
        ("asks", ON, True),
        ("asks or closes", {}, False),
        ("asks or closes", ON, True),
        ("only in history", {}, False),
        ("for training", {}, False),
        ("for text", {}, True),
        ("does not render", {}, True),
        ("does not render", OFF, False),
    ],
)
def test_the_template_and_its_settings_tell_whether_a_model_reasons(template, arguments, expected):
    assert thinks(TEMPLATES[template], ChatArguments(**arguments), architecture="llava") is expected


def test_so_do_the_architecture_and_the_users_prompt():
    assert thinks(TURNS, ChatArguments(), architecture="glm4v")
    assert not thinks(TEMPLATES["closes"], ChatArguments(**OFF), architecture="glm4v")
    assert thinks(TURNS, ChatArguments(), architecture="qwen2_5_vl", prompt=f"{{prompt}} {BY_TAGS}")


@pytest.fixture
def thinker(tiny, tmp_path):
    folder = shutil.copytree(tiny("llava"), tmp_path / "thinker")
    (folder / "chat_template.jinja").write_text(TEMPLATE + "<think>")
    return folder


@pytest.fixture
def caps(monkeypatch):
    """Makes every checkpoint reason for 300 tokens and then answer 3. Gives the caps that it is asked under."""
    seen = []

    class Model:
        def generate(self, requests):
            seen.extend(request.max_new_tokens for request in requests)
            cut = [request.max_new_tokens < 300 for request in requests]
            return [Reply("<think>So far 2" + ("" if short else "</think>3"), truncated=short) for short in cut]

    monkeypatch.setattr("spatialtests.models.checkpoint.backend.Checkpoint.load", lambda self, arguments: Model())
    return seen


@pytest.mark.parametrize(
    ("options", "cap"),
    [({}, 4196), ({"max_new_tokens": 1}, 4097), ({"thinking_budget": 0}, 100), ({"thinking_budget": 500}, 600)],
)
def test_a_model_that_reasons_gets_room_unless_the_user_sets_it(thinker, tmp_path, caps, options, cap):
    (result,) = run(tmp_path, GATE, thinker, **options).values()
    (provenance,) = result.provenance.values()
    assert set(caps) == {cap} == {provenance.max_new_tokens}
    assert result.shares["truncated"].value == (cap == 100)
    assert any("thinking budget of 4096" in note for note in provenance.notes) == ("thinking_budget" not in options)


def test_a_model_that_was_not_known_to_reason_gets_a_second_try_which_is_cached(tiny, project, caps):
    project.thresholds(GATE)
    result = project.run_here(f"--model={tiny('llava')}")
    assert caps == [100] * 4 + [4196] * 4
    assert [line["answer"] for line in project.samples] == [3] * 4
    result.stdout.fnmatch_lines(["*Reasoning met the token cap in 4 of the replies*budget of 4096 tokens*"])
    for options, reused in [((), 8), (("--thinking-budget=4096",), 4)]:
        project.run_here(f"--model={tiny('llava')}", *options)
        assert [project.report["asked"], project.report["reused"]] == [0, reused]
        assert [line["answer"] for line in project.samples] == [3] * 4


@pytest.mark.parametrize("options", [{"thinking_budget": 0}, {"max_new_tokens": 100}])
def test_a_cap_of_the_users_own_holds_even_beside_a_gate_that_has_none(tiny, tmp_path, caps, options):
    ((name, value),) = options.items()
    capped = f"[tabletop.'counting_easy@capped']\nsettings = {{ {name} = {value} }}"
    results = run(tmp_path, GATE + capped, tiny("llava")).values()
    assert [result.shares["truncated"].value for result in results] == [0, 1]
    assert sorted(caps) == [100] * 4 + [4196] * 4


@pytest.mark.parametrize(
    ("text", "truncated", "is_served", "expected"),
    [
        ("<think>So far", True, False, True),
        ("So far two.</think>There are", True, False, True),
        ("<|channel>thought\nSo far", True, False, True),
        ("", True, True, True),
        ("", True, False, False),
        ("There are many, many", True, True, False),
        ("<think>Two.</think>2<|im_end|>user", True, False, False),
        ("<think>So far", False, False, False),
    ],
)
def test_only_a_reply_that_reasoned_and_hit_the_cap_lacked_room(text, truncated, is_served, expected):
    assert lacked_room_to_think(Reply(text, truncated=truncated), is_served=is_served) is expected


def test_workers_ask_each_second_try_once_and_no_third(project):
    project.blink("counting", "A" * 39 + "B")
    project.thresholds("[blink.counting]")
    project.run("-n", "2", truncate_on="counting_1")
    asked = Counter((prompt, call["cap"] > 4096) for call in project.calls for prompt in call["prompts"])
    assert set(asked.values()) == {1}
    assert Counter(is_second for _, is_second in asked) == {False: 40, True: 11}
    assert sum(line["outcome"] == "truncated" for line in project.samples) == 11


def test_the_header_says_so_and_a_cached_run_imports_no_torch_for_it(thinker, project, caps):
    project.thresholds(f"{GATE}[tabletop.size_easy]\nsettings = {{ thinking_budget = 0 }}")
    project.run_here(f"--model={thinker}")
    project.pytester.makeconftest("import sys\nsys.modules['torch'] = sys.modules['transformers'] = None")
    result = project.run(f"--model={thinker}")
    assert project.report["reused"] == 8
    result.stdout.fnmatch_lines(
        [
            "thinking budget: 4096 tokens, since the model reasons before it answers for tabletop/counting_easy",
            "thinking budget: 0 tokens for tabletop/size_easy",
            "note on tabletop/counting_easy: The model reasons before it answers*",
        ]
    )


def test_a_baseline_that_had_no_room_is_not_compared_with(thinker, tmp_path, caps):
    run(tmp_path, GATE, thinker, update=True, force=True, thinking_budget=0)
    (result,) = run(tmp_path, f"{GATE}max_proven_drop = 0", thinker).values()
    assert "max_new_tokens was 100, and is 4196, with the --thinking-budget of 4096" in result.error
    (as_it_was,) = run(tmp_path, f"{GATE}max_proven_drop = 0", thinker, thinking_budget=0).values()
    assert accuracy(as_it_was) == 0


def test_nor_is_one_that_had_no_second_tries(tiny, tmp_path, caps):
    model, alarm = tiny("llava"), f"{GATE}max_proven_drop = 0"
    run(tmp_path, GATE, model, update=True, force=True, thinking_budget=0)
    (refused,) = run(tmp_path, alarm, model).values()
    assert "4 of its replies were cut off for lack of a --thinking-budget" in refused.error
    for options in ({"thinking_budget": 0}, {"changed": "thinking_budget"}):
        assert run(tmp_path, alarm, model, **options)["tabletop/counting_easy"].baseline.n == 4


def test_a_judge_that_reasons_gets_room_too(tiny, tmp_path, caps):
    from spatialtests.answers.count import Count
    from spatialtests.answers.sample import Question

    folder = shutil.copytree(tiny("qwen2"), tmp_path / "judge")
    (folder / "chat_template.jinja").unlink()
    config = folder / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"chat_template": TEMPLATES["for text"]}))
    with RunDir.create() as run_dir:
        Judge(str(folder), Settings(answers=tmp_path), run_dir=run_dir).ask([("a", Question("How many?", (), Count()))])
    assert caps == [256 + 2048]


def test_a_damaged_template_file_is_a_usage_error(thinker):
    (thinker / "chat_template.json").write_text("[")
    with pytest.raises(UsageError, match=r"chat_template\.json must hold a JSON object"):
        find(thinker)
