import pytest
from PIL import ImageOps

from spatialtests.benchmarks.threedsr import THREEDSR
from spatialtests.core.errors import DataError
from tests.support.choice_layouts import in_base64, samples_of, threedsr_row, write_table, write_tsv
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.layouts import encoded, mask_of, picture, write_zip

LEFT = mask_of((0, 0, 8, 16), (24, 16)).convert("RGB")
RIGHT = ImageOps.mirror(LEFT)

SIDES = ("front", "back", "left", "right")


@pytest.fixture(autouse=True)
def _cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


def write_official(folder, rows, photo=picture):
    """A row's photo is named after its id, without -flip."""
    names = [row["index"].removesuffix("-flip") for row in rows]
    rows = [row | {"image_url": f"http://coco/train2017/{name}.jpg"} for row, name in zip(rows, names, strict=True)]
    write_table(folder / "3dsrbench_v1-00000-of-00001.parquet", rows)
    write_zip(folder / "coco_images.zip", {f"coco_images/train2017/{name}.jpg": photo(name) for name in names})


def pixels(sample):
    (image,) = {question.images[0] for question in sample.questions}
    return image.decode().tobytes()


def test_a_twin_gets_the_mirrored_photo_and_keeps_its_own_answer(tmp_path):
    write_official(tmp_path, [threedsr_row("K1"), threedsr_row("K1-flip", answer="A")], lambda _: encoded(LEFT))
    original, twin = samples_of(THREEDSR, "test", tmp_path)
    assert pixels(original) == LEFT.tobytes()
    assert pixels(twin) == RIGHT.tobytes()
    assert [original.truth, twin.truth] == ["the lamp", "the cup"]
    assert original.cluster == twin.cluster
    assert twin.slices == {"group": "height", "category": "height_higher"}
    assert twin.questions[1].prompt == (
        "Question: Which is higher?\nOptions:\nA. the lamp\nB. the cup\n"
        "Please select the correct answer from the options above."
    )


@pytest.mark.parametrize("twins_photo", [LEFT, RIGHT])
@pytest.mark.parametrize("layout", ["tsv", "parquet"])
def test_a_copy_that_holds_its_photos_is_mirrored_just_once(tmp_path, layout, twins_photo):
    rows = [
        threedsr_row(number, qid=qid, image=encoded(twins_photo if "flip" in qid else LEFT), C="None", D="nan")
        for number, qid in enumerate(["K1", "K1-1", "K1-flip"])
    ]
    if layout == "tsv":
        rows = [row | {"image": in_base64(row["image"])} for row in rows]
        write_tsv(tmp_path / "3dsrbench_v1_vlmevalkit_circular.tsv", rows)
    else:
        write_table(tmp_path / "3dsr_circular/test-00000-of-00001.parquet", rows)
    original, twin = samples_of(THREEDSR, "test", tmp_path)
    assert twin.id == "K1-flip"
    assert pixels(twin) == RIGHT.tobytes()
    assert original.cluster == twin.cluster
    assert len(twin.questions) == 2  # Though the file lacks its rotation.


def test_a_question_is_right_only_if_every_rotation_is(tmp_path):
    write_official(tmp_path, [threedsr_row("K1"), threedsr_row("K2"), *(threedsr_row(n, SIDES) for n in ("K3", "K4"))])
    said = {"K1": "BA", "K2": "BB", "K3": "BADC", "K4": "BADD"}
    replies = {("threedsr/test", name): {"replies": list(letters)} for name, letters in said.items()}
    result = replay(tmp_path, "[threedsr.overall]", replies)["threedsr/overall"]
    assert accuracy(result) == 0.5
    assert accuracy(result, "plain_accuracy") == 1
    assert result.chance["accuracy"] == pytest.approx((1 / 4 + 1 / 256) / 2)
    assert result.chance["plain_accuracy"] == pytest.approx((1 / 2 + 1 / 4) / 2)


def test_always_a_scores_nothing(tmp_path):
    write_official(tmp_path, [threedsr_row("K1", answer="A"), threedsr_row("K2", SIDES, answer="A")])
    assert accuracy(run(tmp_path, "[threedsr.test]", WATCHER, model_arg={"reply": "A"})["threedsr/test"]) == 0


@pytest.mark.parametrize(("right", "verdict"), [(10, "measured"), (19, "pass")])
def test_a_blind_model_that_keeps_to_one_option_beats_chance_and_does_not_pass(tmp_path, right, verdict):
    write_official(tmp_path, [threedsr_row(f"K{n}", (f"cup {n}", f"lamp {n}")) for n in range(20)])
    replies = {("threedsr/test", f"K{n}"): f"lamp {n}" if n < right else f"cup {n}" for n in range(20)}
    result = replay(tmp_path, "[threedsr.test]\naccuracy = 0.4", replies)["threedsr/test"]
    assert result.chance["accuracy"] == pytest.approx(0.25)
    assert result.verdict == verdict


def test_a_missing_photo_or_option_is_an_error(tmp_path):
    write_official(tmp_path, [threedsr_row("K1", ("up", "down", "level"))])
    with pytest.raises(DataError, match="row 1, column options"):
        samples_of(THREEDSR, "test", tmp_path)
    write_official(tmp_path, [threedsr_row("K1")])
    (tmp_path / "coco_images.zip").unlink()
    with pytest.raises(DataError, match=r"K1\.jpg\. Put coco_images\.zip"):
        samples_of(THREEDSR, "test", tmp_path)
