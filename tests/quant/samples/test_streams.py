import numpy as np
import pytest
import soundfile
from PIL import Image

from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataError, DataPath, DataRequest
from quantscope.quant.samples.streams import likely_states
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support.builder import Graph
from support.shared import corpus_model

CLIPS = np.arange(6.0).reshape(2, 3, 1) + np.zeros(4)  # two of three frames
IN_ORDER = [(0, False), (1, True), (2, True), (3, False), (4, True), (5, True)]


def frames(samples, place=0):
    return [(sample.inputs[place].mean(), sample.continues) for sample in samples]


def recurrent():
    """Its state comes first, under a name that gives nothing away."""
    graph = Graph()
    state, x = graph.input((1, 5), name="before"), graph.input((1, 4), name="frame")
    new = graph.add(graph.dense(x, 5), state)
    return graph.model(graph.softmax(graph.dense(new, 3)), new)


def opened(model, *paths, **request):
    return open_samples(model, DataRequest(tuple(map(DataPath, paths)), **request))


@pytest.fixture(params=["clips.npy", "columns.npy", "clips.npz", ".npy", ".npz", ".csv", ".wav", "frames"])
def clips(request, tmp_path):
    """CLIPS, in each of the forms that they may have."""
    form = request.param
    if form.endswith("s.npy"):
        np.save(tmp_path / form, CLIPS if form == "clips.npy" else np.asfortranarray(CLIPS[:, :, None]))
    elif form == "clips.npz":
        np.savez(tmp_path / form, *CLIPS)
    else:
        for name, clip in zip(("take2", "take10"), CLIPS, strict=True):
            path = tmp_path / f"{name}{form}"
            if form == "frames":
                path.mkdir()
                for number, frame in enumerate(clip, 9):
                    np.save(path / f"{number}.npy", frame)
            elif form == ".wav":
                soundfile.write(path, clip.ravel().astype(np.int16), 16000)
            else:
                {".npy": np.save, ".npz": np.savez, ".csv": np.savetxt}[form](path, clip)
        return tmp_path
    return tmp_path / form


@pytest.mark.parametrize("shape", [(1, 4), (-1, 4)])
def test_each_file_or_clip_is_a_stream(load, clips, shape):
    samples = load(clips, shape, stream=True, std=(1,))
    assert samples.is_stream and np.allclose(frames(samples), IN_ORDER)
    assert np.allclose(frames(load(clips, shape, stream=True, std=(1,), limit=4)), IN_ORDER[:4])


def test_a_state_needs_no_data(clips):
    samples = opened(recurrent(), clips, states=(("output1", "before"),), std=(1,))
    assert samples.is_stream and samples.loops == {0: ((1, 0),)} and not samples.doubts
    assert np.allclose(frames(samples, 1), IN_ORDER)
    for sample in samples:
        np.testing.assert_array_equal(sample.inputs[0], np.zeros((1, 5), np.float32), strict=True)


def test_paths_take_turns_only_without_streams(tmp_path):
    for name, clip in zip("ab", CLIPS, strict=True):
        np.save(tmp_path / f"{name}.npy", clip)
    graph = Graph()
    model, paths = graph.model(graph.dense(graph.input((1, 4)), 2)), (tmp_path / "a.npy", tmp_path / "b.npy")
    assert frames(opened(model, *paths, stream=True)) == IN_ORDER
    assert frames(opened(model, *paths)) == [(n, False) for n in (0, 3, 1, 4, 2, 5)]


def test_each_folder_of_images_is_a_stream(load, tmp_path):
    for number in range(6):
        (tmp_path / "ab"[number // 3]).mkdir(exist_ok=True)
        Image.new("L", (4, 4), number).save(tmp_path / "ab"[number // 3] / f"{number + 8}.png")
    assert frames(load(tmp_path, (1, 4, 4, 1), stream=True, std=(1,))) == IN_ORDER


def test_silence_pads_a_clip_s_last_frame(load, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.arange(1, 7, dtype=np.int16), 16000)
    samples = load(tmp_path, (1, 4), DType.INT16, stream=True)
    assert [sample.inputs[0].tolist() for sample in samples] == [[[1, 2, 3, 4]], [[5, 6, 0, 0]]]


@pytest.mark.parametrize(
    ("y", "labels"), [([2, 1], [None, None, 2, None, None, 1]), ([[0, 1, 0], [2, 2, 1]], [0, 1, 0, 2, 2, 1])]
)
def test_labels_for_each_stream_or_frame(load, tmp_path, y, labels):
    np.savez(tmp_path / "d.npz", x=CLIPS, y=y)
    assert [sample.label for sample in load(tmp_path / "d.npz", (1, 4), stream=True)] == labels


@pytest.mark.parametrize("name", ["named.npz", "numbered.npz", "rows.csv", "folders"])
def test_data_for_a_state_is_ignored(tmp_path, name):
    state, x = np.full((3, 5), 9.5), CLIPS[0]
    np.savez(tmp_path / "named.npz", before=state, frame=x)
    np.savez(tmp_path / "numbered.npz", state, x)
    np.savetxt(tmp_path / "rows.csv", np.hstack([state, x]))
    for folder, values in (("before", state), ("frame", x)):
        (tmp_path / "folders" / folder).mkdir(parents=True)
        np.save(tmp_path / "folders" / folder / "a.npy", values)
    samples = opened(recurrent(), tmp_path / name, states=(("1", "0"),))
    assert frames(samples, 1) == IN_ORDER[:3] and not any(sample.inputs[0].any() for sample in samples)
    assert any('input "before" is ignored' in note for note in samples.notes)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (("output1", "befor"), 'no input "befor"; it has before, frame. Did you mean "before"'),
        (("2", "before"), 'no output "2"'),
        (("output0", "before"), 'is 1×3 float32, so it cannot feed input "before", which is 1×5'),
    ],
)
def test_a_wrong_pair_is_explained(tmp_path, state, cause):
    with pytest.raises(DataError, match=cause):
        opened(recurrent(), tmp_path, states=(state,))


def test_the_missing_flag_is_named(tmp_path):
    np.savez(tmp_path / "d.npz", before=np.ones((3, 5)), frame=CLIPS[0])
    samples = opened(recurrent(), tmp_path / "d.npz")
    (doubt,) = samples.doubts
    assert doubt.code == "state-not-fed" and "(--state output1=before)" in doubt.text
    assert samples.warnings == (doubt.text,)
    np.save(tmp_path / "d.npy", CLIPS[0])
    with pytest.raises(DataError, match=r"\(--state output1=before\)"):
        opened(recurrent(), tmp_path / "d.npy")


@pytest.mark.parametrize("is_resource", [True, False])
def test_variables_are_remarked_on(tmp_path, is_resource):
    graph = Graph()
    x = graph.input((1, 4))
    if is_resource:
        handle = graph.op("VAR_HANDLE", [], graph.tensor((), DType.RESOURCE))
        y = graph.add(x, graph.op("READ_VARIABLE", [handle], (1, 4)))
        graph.op("ASSIGN_VARIABLE", [handle, y], [])
    else:
        y = graph.op("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, graph.state(1, 4)], (1, 4))
    model = graph.model(y)
    np.save(tmp_path / "d.npy", CLIPS[0])
    samples = opened(model, tmp_path / "d.npy")
    (said,) = samples.warnings + samples.notes
    assert "(--stream)" in said and len(samples.doubts) == is_resource
    streamed = opened(model, tmp_path / "d.npy", stream=True)
    assert not streamed.warnings + streamed.notes


def test_the_two_states_of_an_lstm_are_not_crossed():
    graph = Graph()
    x, h, c = (graph.input((1, 4)) for _ in range(3))
    gate = graph.op("LOGISTIC", [graph.add(graph.dense(x, 4), graph.dense(h, 4))], (1, 4))
    new_c = graph.add(graph.mul(gate, c), gate)
    new_h = graph.mul(gate, graph.op("TANH", [new_c], (1, 4)))
    model = graph.model(new_c, graph.dense(new_h, 2), new_h)
    assert likely_states(model, entry_points(model)[0]) == ((0, 2), (2, 1))


def test_what_merely_has_an_input_s_shape_is_no_state():
    def autoencoder(graph):
        code = graph.dense(graph.input((1, 8)), 2)
        return graph.dense(code, 8), code

    def denoiser(graph):
        noisy, speaker = graph.input((1, 8)), graph.input((1, 3))
        mask = graph.op("LOGISTIC", [graph.add(graph.dense(noisy, 8), graph.dense(speaker, 8))], (1, 8))
        return mask, graph.mul(mask, noisy)

    def painter(graph):
        picture = graph.conv(graph.add(graph.input((1, 8, 8, 3)), graph.input((1, 8, 8, 3))), 3)
        return picture, graph.conv(picture, 1)

    for build in (autoencoder, denoiser, painter):
        graph = Graph()
        model = graph.model(*build(graph))
        assert likely_states(model, entry_points(model)[0]) == (), build.__name__


def test_dtln_s_state_is_recognised_and_its_mask_is_not():
    model = read_model(corpus_model("dtln_stage1"))
    assert likely_states(model, entry_points(model)[0]) == ((1, 1),)


def test_clips_of_frames_need_the_flag(load, tmp_path):
    np.save(tmp_path / "d.npy", CLIPS)
    with pytest.raises(DataError, match=r"\(--stream\)"):
        load(tmp_path / "d.npy", (1, 4))
