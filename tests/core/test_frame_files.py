import pytest
from hypothesis import given
from hypothesis import strategies as st

from savipp_core import storage
from savipp_core.errors import SavippError
from savipp_core.frame_files import find_sequences, only_sequence


def frames(names):
    return only_sequence("in", find_sequences(names, (".png", ".jpg")))


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("f_8.png f_9.JPG f_10.png f_12.png", [1, 1, 2]),
        ("9_cam2.png 10_cam2.png", [1]),
        ("t_17.05.png t_17.25.png t_17.4.png t_17.65.png t_18.png", [1, 1, 1, 2]),
        ("take1.9.png take1.10.png take1.11.png", [1, 1]),
        ("2024-01-31_23-59-59.png 2024-02-01_00-00-00.png 2024-02-01_00-00-01.png", [1, 1]),
        ("9_170.5.png 10_170.75.png 11_171.png", [1, 1]),
        ("a.png b.png c.png", [1, 1]),
        ("ulm_000001_000009_leftImg8bit.png ulm_000001_000010_leftImg8bit.png", [1]),
    ],
)
def test_order_and_gaps(names, steps):
    found = frames([*reversed(names.split()), "._hidden.png", "notes.txt"])
    assert (found.paths, found.steps()) == (tuple(names.split()), steps)


@pytest.mark.parametrize(
    ("names", "fps"),
    [
        ("1700000000.5.png 1700000000.75.png 1700000001.25.png", 4),
        ("1700000000000000.png 1700000000100000.png", 10),
        ("2024-01-01T10-00-00.png 2024-01-01T10-00-02.png", 0.5),
        ("1702101512.013217.png 1702101512.113217.png", 10),
        ("2001011512.013217.png 2001011512.113217.png", 10),
        ("1702101512_750000000.png 1702101513_000000000.png 1702101513_250000000.png", 4),
        ("20240131235959500.png 20240201000000000.png", 2),
        ("2024-01-31_23-59-59_800.png 2024-02-01_00-00-00_000.png", 5),
        ("0000000001.png 0000000002.png", None),
    ],
)
def test_names_that_are_times_give_the_rate(names, fps):
    assert frames(names.split()).fps == pytest.approx(fps)


@given(st.sets(st.integers(0, 10**12), min_size=1), st.sampled_from(["{}", "v2_{:08d}_x", "f {}"]))
def test_no_file_is_dropped_and_numbers_give_the_order(numbers, form):
    names = {number: f"{form.format(number)}.png" for number in numbers}
    assert frames(names.values()).paths == tuple(names[number] for number in sorted(numbers))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("1.png 1.jpg 2.png", "the same number"),
        ("1.png 01.png", "the same number"),
        ("a_1.png a_2.png b_1.png b_2.png", "2 from a_1.png, 2 from b_1.png"),
        ("1_1.png 1_2.png 2_1.png 2_2.png", "several sequences"),
        ("1.png 2.png 2_copy.png", "1 from 2_copy.png"),
        ("1.png 2.gif 3.png", "2.gif is named like a frame"),
        ("t1.25.png t1.5.png", "a fraction or a count"),
        ("notes.txt", "no frames"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(names, message):
    with pytest.raises(SavippError, match=message):
        frames(names.split())


def test_listing_follows_links_and_takes_brackets_in_a_real_path_as_they_are(tmp_path):
    (real := tmp_path / "[a] b/real").mkdir(parents=True)
    (real / "1.png").write_text("")
    (real / "2.png").symlink_to(real / "1.png")
    (real.parent / "link").symlink_to(real)
    link = f"{real.parent}/link"
    assert storage.folders_in(str(real.parent)) == [link, str(real)]
    for given_as in (link, f"{link}/*.png", f"{real.parent}/l*/[12].png"):
        assert storage.files_named(given_as) == [f"{link}/1.png", f"{link}/2.png"]
    (real / "3.png").symlink_to("nowhere")
    assert f"{link}/3.png" in storage.files_in(link)  # to fail when read, and not to vanish
