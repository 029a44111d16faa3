"""How many pixels a call holds, and what is sent to another process."""

import pickle

import PIL
import pytest
from PIL import ExifTags, Image

from spatialtests.answers.sample import Question
from spatialtests.core.geometry import Size
from spatialtests.core.images import ImageHeader, LazyImage
from spatialtests.core.records import NoReply, Reply
from spatialtests.models.registry import resolve
from spatialtests.running.cluster.actor import Actor, ModelDescription
from spatialtests.running.requests import RequestBuilder, in_calls, unpacked
from spatialtests.running.units import Job
from tests.support.engine import WATCHER
from tests.support.layouts import encoded, picture


def jobs_on(*images, **more):
    return [Job(str(number), Question("Where?", (image,), None), 1, **more) for number, image in enumerate(images)]


def large(name, megapixels):
    """An image that fails the test if it is decoded."""
    return LazyImage(name, name, lambda: pytest.fail("decoded"), ImageHeader(Size(megapixels * 1000, 1000)))


def file_of(content):
    return LazyImage.from_content("a photo", content, lambda: content)


def sent(requests):
    """As Ray carries them."""
    return pickle.loads(pickle.dumps(requests))


@pytest.mark.parametrize(
    ("names", "megapixels", "shared", "sizes"),
    [("aab", 48, False, [1, 1, 1]), ("aab", 48, True, [2, 1]), ("abcdefg", 12, True, [6, 1]), ("abc", 1, False, [3])],
)
def test_a_call_holds_only_so_many_pixels(names, megapixels, shared, sizes):
    jobs = jobs_on(*(large(name, megapixels) for name in names))
    assert list(map(len, in_calls(jobs, shared=shared))) == sizes


def test_a_servers_requests_stay_together():
    assert list(map(len, in_calls(jobs_on(large("a", 48), large("b", 48), is_served=True), shared=False))) == [2]


def test_only_small_images_are_decoded_ahead():
    opened = []
    small = LazyImage("", "small", lambda: opened.append(1) or Image.new("RGB", (2, 2)), ImageHeader(Size(2, 2)))
    RequestBuilder(jobs_on(small, large("a", 48))).loaded()
    assert opened == [1]


def test_requests_on_one_image_never_hold_the_same_object():
    jobs = jobs_on(*[file_of(picture("a"))] * 3)
    builder = RequestBuilder(jobs)
    images = [builder.request(job, shared=False).images[0] for job in jobs]
    assert len(set(map(id, images))) == 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_file_is_sent_once_as_it_is_and_gives_the_same_pixels(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = encoded(Image.radial_gradient("L").convert("RGB").crop((0, 0, 200, 100)), kind, exif=exif)
    jobs = jobs_on(file_of(content), file_of(content))
    here, there = RequestBuilder(jobs), RequestBuilder(jobs)
    packed = list(map(there.packed, jobs))
    assert pickle.dumps(packed).count(content) == 1
    assert len(pickle.dumps(packed)) < len(content) + 1000
    arrived = unpacked(sent(packed), shared=False)
    assert arrived == [here.request(job, shared=False) for job in jobs]
    assert arrived[0].images[0].size == (100, 200)


def test_an_image_without_a_file_keeps_its_place_in_the_text():
    drawn = LazyImage("drawn", "drawn", lambda: Image.new("L", (3, 2), 7))
    job = Job("", Question(content=("Is ", drawn, " like ", file_of(picture("a")), "?")), 1)
    (arrived,) = unpacked(sent([RequestBuilder([job]).packed(job)]), shared=True)
    assert arrived == RequestBuilder([job]).request(job, shared=True)
    assert arrived.parts[::2] == ["Is ", " like ", "?"]


@pytest.fixture
def description(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"XDG_CACHE_HOME": str(tmp_path)})  # An actor sets its number of threads.
    return ModelDescription.of(resolve(WATCHER, version=None, cache=tmp_path))


def test_on_an_actor_a_broken_file_fails_only_its_own_request(description):
    actor, jobs = Actor(description.model_dump_json(), {}, 1), jobs_on(file_of(b"?"), file_of(picture("a")))
    assert actor.load().takes_files
    replies = actor.generate(sent(list(map(RequestBuilder(jobs).packed, jobs))))
    assert list(map(type, replies)) == [NoReply, Reply]
    assert "the image a photo is not one of JPEG" in replies[0].reason


def test_a_node_with_another_pillow_is_sent_pixels(description):
    other = description.model_copy(update={"pillow": f"{PIL.__version__}.1"})
    assert not Actor(other.model_dump_json(), {}, 1).load().takes_files
