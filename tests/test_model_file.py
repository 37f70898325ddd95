import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import swiftcluster
from swiftcluster import ClusterModel

VERSION_1 = Path(__file__).parent / "fixtures" / "version-1.model"
PETS = {"kg": [4, 5, None, 30, 34], "pet": ["cat", "cat", "cat", "dog", "dog"]}


def rewritten(folder, header=(), **members):
    path = folder / "changed.model"
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content, stream = old.read(name), io.BytesIO()
            if name == "model.json":
                content = json.dumps(json.loads(content) | dict(header))
            elif name[:-4] in members:
                np.save(stream, members[name[:-4]])
                content = stream.getvalue()
            new.writestr(name, content)
    return path


def test_a_file_of_version_1_still_loads():
    model = swiftcluster.load(VERSION_1)
    assert model.columns == ("kg", "pet=cat", "pet=dog")
    assert model.means.tolist() == [[4.5, 1, 0], [32, 0, 1]]
    assert model.predict(PETS).tolist() == [0, 0, 0, 1, 1]
    deviation = np.std([4, 5, 30, 34])
    assert model.distances({"kg": [4.5 + deviation], "pet": [None]})[0, 0] == pytest.approx(1)
    assert model.summary().deviations[0] == pytest.approx(deviation)


def test_everything_but_the_rows_comes_back(tmp_path):
    result = ClusterModel({"größe \udcff": [0, 1, 5]}, 2).run(1)
    result.save(tmp_path / "first")
    pickle.loads(pickle.dumps(swiftcluster.load(tmp_path / "first"))).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    model = swiftcluster.load(str(tmp_path / "second"))
    for name in ("means", "centers", "sizes", "inertia", "history", "stop_reason", "columns"):
        np.testing.assert_array_equal(getattr(model, name), getattr(result, name))
    with pytest.raises(AttributeError, match="call predict"):
        _ = model.group_ids
    np.testing.assert_array_equal(np.load(tmp_path / "first")["centers"], result.centers)


def test_ties_survive_saving(tmp_path):
    for seed in range(6):
        result = ClusterModel([0, 2, 2], 2, initialization_rule="forgy").run(seed)
        result.save(tmp_path / "model")
        assert swiftcluster.load(tmp_path / "model").predict([1]) == result.predict([1])


def test_no_damage_goes_unnoticed(tmp_path):
    sound, path = VERSION_1.read_bytes(), tmp_path / "damaged"
    expected = swiftcluster.load(VERSION_1).distances(PETS)
    refusals = []
    for place in range(0, len(sound), 7):
        flipped = bytearray(sound)
        flipped[place] ^= 1 << place % 8
        for content in (flipped, sound[:place]):
            path.write_bytes(content)
            try:
                model = swiftcluster.load(path)
            except ValueError as error:
                refusals.append(str(error))
            else:  # Such as a member's date.
                np.testing.assert_array_equal(model.distances(PETS), expected)
    assert len(refusals) > len(sound) / 7
    assert all(str(path) in message and "is damaged" in message for message in refusals)


@pytest.mark.parametrize(
    ("header", "members", "message"),
    [
        ({"version": 3}, {}, "version 3, from a newer swiftcluster"),
        ({"format": "other"}, {}, "not a swiftcluster model"),
        ({"groups": 3}, {}, "wrong shape"),
        ({"columns": ["kg"]}, {}, "do not agree"),
        ({"categories": []}, {}, "is damaged"),
        ({"metric": "manhattan"}, {}, "manhattan"),
        ({}, {"tie_order": np.array([0, 7])}, "each group once"),
        ({}, {"centers": np.full((2, 3), np.nan)}, "not finite"),
        ({}, {"divisors": np.zeros(3)}, "not positive"),
        ({}, {"centers": np.full((2, 3), None)}, "allow_pickle=False"),
    ],
)
def test_unsound_contents_are_refused(tmp_path, header, members, message):
    with pytest.raises(ValueError, match=message):
        swiftcluster.load(rewritten(tmp_path, header, **members))


def test_other_files(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(swiftcluster.load(VERSION_1)))
    np.savez(tmp_path / "arrays.npz", centers=[1])
    for name in ("pickle", "arrays.npz"):
        with pytest.raises(ValueError, match="not a swiftcluster model"):
            swiftcluster.load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        swiftcluster.load(tmp_path / "absent")
