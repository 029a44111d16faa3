import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from spatialtests.answers.sample import Question
from spatialtests.core.geometry import Size
from spatialtests.core.images import ImageHeader, LazyImage
from spatialtests.core.records import Reply
from spatialtests.running.reply_cache import ReplyCache
from spatialtests.running.requests import RequestBuilder
from spatialtests.running.units import MAX_UNIT, Job, form_units, form_units_of_images, request_key


def question(image, prompt="Where?"):
    return Question(prompt, (LazyImage("", str(image), None),), None)


def test_an_entry_of_format_1_opens(tmp_path):
    key = request_key("model", question("image"), 100)
    assert key == "278e8de27a941a95593c0c7f0e9f3b1afd147d33259936186587796b8c919210"
    path = tmp_path / "replies" / key[:2] / f"{key}.json"
    path.parent.mkdir(parents=True)
    path.write_text(f'{{"format": 1, "key": "{key}", "text": "B", "truncated": true, "refused": false}}')
    assert ReplyCache(tmp_path).get(key) == Reply("B", truncated=True)


@pytest.mark.parametrize("damage", [lambda text: text[:30], lambda text: "[]", lambda text: text.replace("abc", "abd")])
def test_a_damaged_entry_counts_as_absent(tmp_path, damage):
    cache = ReplyCache(tmp_path)
    cache.put("abc", Reply(""))
    assert cache.get("abc") == Reply("")
    (path,) = tmp_path.rglob("*.json")
    path.write_text(damage(path.read_text()))
    assert cache.get("abc") is None


@given(st.lists(st.tuples(st.integers(0, 8), st.sampled_from("ab")), max_size=150))
def test_units_hold_each_job_once_and_keep_an_images_jobs_together(rows):
    jobs = [Job(str(number), question(image), 1, {task}) for number, (image, task) in enumerate(rows)]
    units = form_units(jobs)
    assert sorted(job.key for unit in units for job in unit.jobs) == sorted(job.key for job in jobs)
    assert all(0 < len(unit.jobs) <= MAX_UNIT for unit in units)
    for image in {image for image, _ in rows}:
        holding = [unit for unit in units if any(job.question == question(image) for job in unit.jobs)]
        assert len(holding) == 1 or sum(one == image for one, _ in rows) > MAX_UNIT


def job_on(number, images):
    return Job(str(number), Question("Where?", tuple(LazyImage("", str(one), None) for one in images), None), 1, {"a"})


@given(st.lists(st.lists(st.integers(0, 40), max_size=3), max_size=80), st.integers(3, 50))
def test_units_of_images_part_no_linked_images_that_fit_into_one(rows, most):
    jobs = [job_on(*row) for row in enumerate(rows)]
    units = form_units_of_images(jobs, most=most)
    assert sorted(job.key for unit in units for job in unit.jobs) == sorted(job.key for job in jobs)
    images = [{image for job in unit.jobs for image in job.images} for unit in units]
    assert all(len(own) <= most for own in images)
    if most >= len(everything := set().union(*images)):
        assert sum(map(len, images)) == len(everything)


def test_requests_without_images_are_still_shared_out():
    assert len(form_units_of_images([job_on(number, []) for number in range(480)], most=32)) == 480 / MAX_UNIT


def test_an_image_is_decoded_once_and_copied_for_a_model_that_may_change_it():
    opened = []
    image = LazyImage("", "photo", lambda: opened.append(1) or Image.new("RGB", (2, 2)), ImageHeader(Size(2, 2)))
    jobs = [Job(str(number), Question("Where?", (image,), None), 1) for number in range(4)]
    supplies = RequestBuilder(jobs).loaded()
    supplies.request(jobs[0], shared=False).images[0].putpixel((0, 0), (9, 9, 9))
    second, third, last = (supplies.request(job, shared=True).images[0] for job in jobs[1:])
    assert second is third is last
    assert last.getpixel((0, 0)) == (0, 0, 0)
    assert len(opened) == 1
