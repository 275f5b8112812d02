from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from quantscope.quant.samples import loader
from quantscope.quant.samples.request import DataError
from quantscope.schema.dtypes import DType


def tone(rate, seconds=0.5):
    return 0.3 * np.sin(2 * np.pi * 400 * np.arange(round(rate * seconds)) / rate)


def test_clips_of_any_depth_give_the_same_waveform(load, tmp_path):
    wave = np.array([0.5, -0.25, 0.125])
    for name, form, subtype in (
        ("16.WAV", "WAV", "PCM_16"),
        ("8.wav", "WAV", "PCM_U8"),
        ("float.wav", "WAV", "FLOAT"),
        ("24.wav", "WAVEX", "PCM_24"),
        ("long.wav", "RF64", "PCM_32"),
        ("звук.flac", "FLAC", "PCM_16"),
    ):
        soundfile.write(tmp_path / name, wave, 8000, subtype, format=form)
    soundfile.write(tmp_path / "stereo.wav", np.outer(wave, [1.5, 0.5]), 8000)
    for std in (None, (32768,)):
        assert [s.inputs[0].tolist() for s in load(tmp_path, (1, 4), std=std)] == [[[*wave, 0]]] * 7
    cut = load(tmp_path, (-1, 2, 1), DType.INT16)
    assert [s.inputs[0].tolist() for s in cut] == [[[[16384], [-8192]]]] * 7
    assert "7 longer clips" in cut.warnings[0]
    with pytest.raises(DataError, match="takes 1×49×10×1, but a clip"):
        load(tmp_path, (1, 49, 10, 1))


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_compressed_clips_keep_their_length_and_timing(load, tmp_path, name):
    soundfile.write(tmp_path / name, tone(16000), 16000)
    samples = load(tmp_path / name, (1, 8000))
    (sample,) = samples
    assert np.std(sample.inputs[0][0] - tone(16000)) < 0.01 and not samples.warnings


@pytest.mark.parametrize("content", [b"", b"RIFF\0\0\0\0WAVE", b"not a sound" * 9])
def test_a_damaged_clip_is_named(load, tmp_path, content):
    (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(DataError, match=r"Cannot read the clip .*bad\.wav"):
        load(tmp_path, (1, 8))


def test_clips_are_resampled_only_to_a_rate_that_the_model_states(load, tmp_path, monkeypatch):
    for rate in (8000, 44100):
        soundfile.write(tmp_path / f"{rate}.wav", tone(rate), rate)
    with pytest.raises(DataError, match="8,000 and 44,100 Hz"):
        load(tmp_path, (1, 4000))
    described = SimpleNamespace(sample_rate=16000, content="audio", minimum=(), maximum=())
    monkeypatch.setattr(loader, "port_metadata", lambda *_: described)
    samples = load(tmp_path, (1, 4000))
    assert len(samples) == 2 and not samples.doubts
    for sample in samples:  # the tone's sudden start rings
        np.testing.assert_allclose(sample.inputs[0][0, 400:], tone(16000)[400:4000], atol=2e-4)


@pytest.mark.parametrize(
    ("rate", "length", "doubted"),
    [
        (8000, 16000, True),
        (8000, 15600, True),
        (32000, 16000, True),
        (44100, 16000, True),
        (16000, 15600, False),
        (16000, 20000, False),
    ],
)
def test_clips_that_would_fill_the_input_at_another_rate_are_doubted(load, tmp_path, rate, length, doubted):
    for number, seconds in enumerate((1, 1, 0.8)):
        soundfile.write(tmp_path / f"{number}.wav", tone(rate, seconds), rate)
    doubts = load(tmp_path, (1, length)).doubts
    assert [doubt.code for doubt in doubts] == ["sample-rate"] * doubted
    assert all(f"are at {rate:,} Hz" in text and "fill it at 16,000 Hz" in text for _, text in doubts)


def test_a_clip_of_unknown_length_is_named(load, tmp_path):
    soundfile.write(path := tmp_path / "piped.flac", tone(8000), 8000)
    content = path.read_bytes()
    path.write_bytes(content[:22] + bytes(4) + content[26:])
    with pytest.raises(DataError, match=r"piped\.flac does not state its length"):
        load(path, (1, -1))
