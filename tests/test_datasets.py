import errno
import hashlib
from types import SimpleNamespace

import pooch
import pytest
import requests

from bayesnb import datasets

PASSENGERS = b"Survived,Age\n1,30\n0,40\n"


@pytest.fixture(autouse=True)
def host(monkeypatch, tmp_path):
    """Stands in for the network, which is down until a test sets `content`."""
    host = SimpleNamespace(content=None, requests=[], failures=[])

    def download(address, path, _):
        host.requests.append(address)
        if host.failures:
            raise host.failures.pop()
        if host.content is None:
            raise ConnectionError("a long story\nabout sockets")
        with open(path, "wb") as file:
            file.write(host.content)

    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *_, **__: download)
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    return host


@pytest.fixture
def small_titanic(monkeypatch):
    monkeypatch.delenv("BAYESNB_DATA", raising=False)
    source = datasets._SOURCES["titanic.csv"]._replace(
        sha256=hashlib.sha256(PASSENGERS).hexdigest()
    )
    monkeypatch.setitem(datasets._SOURCES, "titanic.csv", source)


@pytest.mark.parametrize(
    ("name", "shape", "largest_class", "file"),
    [
        ("iris", (150, 4), 50, None),
        ("wine", (178, 13), 71, None),
        ("digits", (1797, 64), 183, None),
        ("weather", (14, 4), 9, None),
        ("titanic", (891, 11), 549, "titanic.csv"),
        ("sms_spam", (5574, 1), 4827, "sms_spam.tsv"),
        ("movie_reviews", (10662, 1), 5331, "rt-polarity.pos"),
    ],
)
def test_published_sizes(data_file, host, name, shape, largest_class, file):
    if file:
        data_file(f"originals/{file}")
    X, y = datasets.load(name)
    assert (X.shape, y.value_counts().max(), host.requests) == (shape, largest_class, [])


def test_offline_gives_one_line(small_titanic):
    with pytest.raises(OSError, match=r"\ACould not download titanic.csv\..*BAYESNB_DATA.*\Z"):
        datasets.load("titanic")


def test_downloads_once_and_silently(small_titanic, host, capfd):
    host.content = PASSENGERS
    for _ in range(2):
        assert datasets.load("titanic")[1].tolist() == [1, 0]
    assert len(host.requests) == 1
    assert capfd.readouterr() == ("", "")


def too_many_requests():
    response = requests.Response()
    response.status_code, response.reason = 429, "Too Many Requests"
    return requests.HTTPError(response=response)


def test_a_busy_server_is_asked_again(small_titanic, host):
    host.content, host.failures = PASSENGERS, [too_many_requests()] * 2
    assert datasets.load("titanic")[1].tolist() == [1, 0]
    assert len(host.requests) == 3


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (too_many_requests(), "HTTP 429 Too Many Requests"),
        (requests.exceptions.SSLError(), "certificate"),
        (requests.ConnectionError(), "Connect to the internet"),
        (OSError(errno.ENOSPC, "No space left on device"), "cache failed: No space left"),
    ],
)
def test_a_failed_download_names_its_cause(small_titanic, host, failure, cause):
    host.failures = [failure] * 10
    with pytest.raises(OSError, match=cause):
        datasets.load("titanic")


def test_a_wrong_download_is_not_kept(small_titanic, host, tmp_path):
    host.content = b"<html>Log in to use the Wi-Fi</html>"
    with pytest.raises(OSError, match="Could not download"):
        datasets.load("titanic")
    assert not list((tmp_path / "cache").iterdir())


def test_a_changed_local_file_is_refused(monkeypatch, tmp_path):
    (tmp_path / "titanic.csv").write_bytes(PASSENGERS)
    monkeypatch.setenv("BAYESNB_DATA", str(tmp_path))
    with pytest.raises(ValueError, match="not the published file"):
        datasets.load("titanic")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="iris, wine"):
        datasets.load("irsi")
