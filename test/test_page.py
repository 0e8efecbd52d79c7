"""The caption page, in Chromium."""

import os
import shutil

import pytest
import soundfile
from conftest import serving
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

from espnet2_reina.data.audio import read_audio
from espnet2_reina.serving.access import Access
from espnet2_reina.streaming.state import joined

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")),
    reason="Chromium and ChromeDriver are not installed",
)
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


@pytest.fixture(scope="module")
def speech(clips, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "speech.wav"
    soundfile.write(path, clips[0].read().samples, 16000)
    return path


@pytest.fixture(scope="module")
def browser(speech):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    microphone = [
        "use-fake-ui-for-media-stream",
        "use-fake-device-for-media-stream",
        f"use-file-for-fake-audio-capture={speech}",
    ]
    for flag in [*FLAGS.split(), *microphone, *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


@pytest.fixture
def page(browser, tiny):
    with serving(tiny, access=Access("open")) as port:
        browser.get(f"http://127.0.0.1:{port}/?token=open")
        yield lambda name: browser.find_element("id", name)


def wait_for(page, name, condition):
    WebDriverWait(None, 120, 0.1).until(lambda _: condition(page(name).text), page("status").text)


def test_a_file_gives_the_words_of_the_api_at_the_chosen_language_and_latency(page, tiny, speech):
    Select(page("source")).select_by_visible_text("French")
    page("latency").send_keys(*[webdriver.Keys.RIGHT] * 8)
    assert page("latency-shown").text == "4 s"
    page("file").send_keys(str(speech))
    wait_for(page, "status", "Done.".__eq__)
    assert page("captions").text.split() == joined(tiny.stream("fr", latency=4).play(read_audio(speech))).split()


def test_the_microphone_is_captioned_until_it_is_stopped(page):
    page("microphone").click()
    wait_for(page, "captions", lambda text: len(text.split()) > 3)
    assert "French" in page("status").text and not page("source").is_enabled()
    page("stop").click()
    wait_for(page, "status", "Done.".__eq__)
    assert page("microphone").is_displayed()


def test_translated_text_stays_text(page, tiny, speech, monkeypatch):
    markup = "<img/src=x/onerror=alert(1)><b>&amp;"
    monkeypatch.setattr(tiny.base.tokenizer, "words", lambda tokens, _: [(" ", markup)] * bool(tokens))
    page("file").send_keys(str(speech))
    wait_for(page, "status", "Done.".__eq__)
    assert {*page("captions").text.split()} == {markup}
    assert not page("captions").find_elements("css selector", "img, b")


def test_a_file_that_is_not_audio_is_named(page, tmp_path):
    (tmp_path / "<b>notes.wav").write_text("notes")
    page("file").send_keys(str(tmp_path / "<b>notes.wav"))
    wait_for(page, "status", lambda text: "cannot read <b>notes.wav" in text)
    assert page("choose").is_displayed()
