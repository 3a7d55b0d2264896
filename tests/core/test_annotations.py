"""Files of boxes and masks: as people save them, as benchmarks ship them, and as we write them."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import trackeval
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from savipp_core.annotations.labels import VideoLabels
from savipp_core.annotations.reading import read_labels
from savipp_core.annotations.records import Annotation, Footage, encode_mask
from savipp_core.annotations.seqinfo import read_seqinfo
from savipp_core.annotations.writing import FORMATS, PREDICTION, VideoInfo, writing
from savipp_core.errors import SavippError


def folder_of(numbers, size=(360, 640)):
    return Footage([f"{number:06d}.jpg" for number in numbers], size, len(numbers), numbers)


FRAMES = folder_of([1, 2, 3], (360, 1280))
KITTI = "{} 4 Van 0 0 -1 10 20 40 60 1 1 1 0 0 9 0"


@pytest.fixture
def read(tmp_path):
    def listed(text, name="boxes.csv", footage=FRAMES, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        labels = read_labels([str(tmp_path / name)], footage)
        return [each[:4] for frame in labels.frames for each in labels.in_frame(frame)]

    return listed


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plain.csv", "10.5,20,30,40\n1,2,3,4"),
        ("spaces.txt", "My two boxes\n10.5  20 30 40\n1\t2 3 4 "),
        ("windows.csv", "\ufeffleft,top,right,bottom\r\n10.5,20,30,40\r\n\r\n1,2,3,4\r\n"),
        ("european.csv", "Boxes;;;\nX Min;Y Min;X Max;Y Max\n10,5;20;30;40\n1;2;3;4\n;;;\n"),
        ("sizes.tsv", "h\tw\tx\ty\tid\n20\t19.5\t10.5\t20\t1\n2\t2\t1\t2\t2\n"),
        ("saved.csv", "# left,top,right,bottom\n10.5,20,30,40\n# 5,6,7,8\n1,2,3,4"),
        ("centres.csv", "frame,cx,cy,w,h,class\n1,20.25,30,19.5,20,2\n1,2,3,2,2,2"),
        (
            "pascal.csv",
            "filename,width,height,xmin,ymin,xmax,ymax\n"
            "000001.jpg,1280,360,10.5,20,30,40\n000001.jpg,1280,360,1,2,3,4",
        ),
        ("list.json", "\ufeff[[10.5, 20, 30, 40],\r\n[1, 2, 3, 4]]"),
        ("named.json", '{"boxes": [{"x1": 10.5, "y1": 20, "x2": 30, "y2": 40}, [1, 2, 3, 4]]}'),
        ("det.txt", "1;-1;11,5;21;19,5;20\n1;-1;2;3;2;2"),
    ],
)
def test_box_files_as_people_save_them(read, name, text):
    assert [each[1:3] for each in read(text, name)] == [(1, (10.5, 20, 30, 40)), (2, (1, 2, 3, 4))]


@pytest.mark.parametrize(
    "text",
    [
        "1.143;0,5;1.241,5;9",
        '"1,143",0.5,"1,241.5",9',
        "1\xa0143;;0,5;1 241,5;9",
        "1143,.5,1241.5,9",
    ],
)
def test_thousands_are_told_from_fractions_by_the_files_other_numbers(read, text):
    assert read(text, encoding="utf-16") == [(1, 1, (1143, 0.5, 1241.5, 9), "")]


COCO_FILE = {
    "images": [{"id": 9, "file_name": "a/000003.jpg", "width": 2560, "height": 720}],
    "categories": [{"id": 8, "name": "Van"}],
    "annotations": [
        {"image_id": 9, "category_id": 8, "bbox": [20, 40, 60, 80], "attributes": {"track_id": 4}}
    ],
}


@pytest.mark.parametrize(
    ("name", "text", "track", "category"),
    [
        ("gt.txt", "3,4,11,21,30,40,1,2,0.5", 4, "class 2"),
        ("a.csv", "frame,id,left,top,width,height\n3,4,11,21,30,40", 4, ""),
        ("a.csv", "frame,id,bb_left,bb_top,w,h,conf,x,y,z\n3,4,11,21,30,40,1,-1,-1,-1", 4, ""),
        ("visdrone.txt", "3,4,11,21,30,40,1,5,0,1\n3,0,1,1,9,9,0,0,0,0", 4, "class 5"),
        ("0006.txt", KITTI.format(2) + "\n2 -1 DontCare" + " 1 2 3 4 5 6 7" * 2, 4, "Van"),
        ("000003.txt", KITTI.format(2)[4:], 1, "Van"),
        ("000003.txt", f"7 {25 / 1280} {40 / 360} {30 / 1280} {40 / 360} 4", 4, "class 7"),
        ("groundtruth.txt", "nan,nan,nan,nan\n0,0,0,0\n11,21,30,40", 1, ""),
        ("groundtruth.txt", "0,0,0,0,0,0,0,0\n" * 2 + "25,20,40,40,25,60,10,40", 1, ""),
        ("a.json", json.dumps(COCO_FILE), 4, "Van"),
        ("a.json", '[{"image_id": 3, "category_id": 8, "bbox": [10, 20, 30, 40]}]', 1, "class 8"),
        ("a.csv", "frame,x,y,w,h,class\n3,10,20,30,40,Van", 1, "Van"),
        ("a.csv", "frame,id,x,y,w,h,class\n3.0,4.0,10,20,30,40,2.0", 4, "class 2"),
        ("a.csv", "image,x,y,w,h,label\na\\000003.jpg,10,20,30,40,Van", 1, "Van"),
        ("a.csv", "source,x,y,w,h\n/data/000003.jpg,10,20,30,40", 1, ""),
        ("a.csv", "img_name,x,y,w,h\n000003,10,20,30,40", 1, ""),
        ("a.csv", "frame,x,y,w,h\n000003.png,10,20,30,40", 1, ""),
        ("a.csv", "frame,x,y,w,h,img_width,img_height\n3,5,10,15,20,640,180", 1, ""),
    ],
)
def test_one_box_in_every_format(read, name, text, track, category):
    assert read(text, name) == [(3, track, pytest.approx((10, 20, 40, 60)), category)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3", "line 1"),
        ("1,2,3,4\n1,2,x,4", "line 2: 'x'"),
        ("50,50,10,10", "widths"),
        ("1;2;1,234;4", "thousand"),
        ("1;2;1.234;4", "thousand"),
        ("1,,3,4,5\n1,2,3,4,5", "line 1: a box with no headings is four values"),
        ("#REF!,2,3,4\n1,2,3,4", "line 1: '#REF!'"),
        ("4,10,30,26\n5,10,30,26\n6,10,30,26", "a line a frame"),
        ("frame,x,y,w,h\n1,1,2,3,4\n2,50,2,3,4", "Add an id column"),
        ("1,-1,5,5,9,9\n1,-1,50,5,9,9\n2,-1,5,5,9,9", "detections"),
        ("frame,id,x,y,w,h\n0,1,1,2,3,4\n3,2,1,2,3,4", "goes on to frame 4"),
        ("frame,id,x,y,w,h\n2,7,1,2,3,4\n2,7,5,2,3,4", "in frame 2 have the same id"),
        ("frame,image,x,y,w,h\n2,000003.jpg,1,2,3,4", "000003.jpg is frame 3"),
        ("image,x,y,w,h\n000009.jpg,1,2,3,4", "no file of the input"),
        ("x,y,w,h,angle\n1,2,3,4,30", "'angle' is 30"),
        ("x,y,w,h,units\n1,2,3,4,percent", "'units' is percent"),
        ("x,y,w,h,t\n1,2,3,4,2.5", "'t' is 2.5"),
        ("x,y,w,h\n0.1,0.2,0.3,0.4", "fractions"),
        ("width,height,x1,y1,x2,y2\n1920,1080,1,2,3,4", "neither the box's nor the frame's"),
        ("x,xmin,y,w,h\n5,1,2,3,4", "a second time"),
        ("1,1,5,5,9,9\n1,2,5,900,9,9", "outside the frame"),
        ("1 2001 2 100 100 WSV:2d", "another shape"),
    ],
)
def test_ambiguous_boxes_are_refused_with_the_cause(read, text, message):
    with pytest.raises(SavippError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("files", "line", "frames", "places"),
    [
        ([0, 2, 4], KITTI, range(6), [1, 2, 3]),  # a copy with every second frame
        ([0, 2, 4], KITTI, [1, 2, 3], [2]),
        ([1, 3, 5, 7], "{},1,5,5,9,9,1,1,1", [2, 3], [2]),
        ([1, 3, 5, 7], "{},1,5,5,9,9,0.9,-1,-1,-1", [2, 3], [2, 3]),  # as predict numbers them
        ([0, 5, 10], "{},1,5,5,9,9,1,1,1", [1, 2, 3], [1, 2, 3]),
        ([500, 501, 502], "{},1,5,5,9,9,1,1,1", [501], [2]),
        ([500, 501, 502], KITTI, [501], [2]),
        ([1, 2, 3], "{},1,5,5,9,9,1,1,1", [0, 1], [1, 2]),
    ],
)
def test_which_frame_a_number_means(read, files, line, frames, places):
    text = "\n".join(map(line.format, frames))
    assert [each[0] for each in read(text, "a.txt", folder_of(files))] == places


INSIDE, AT_EDGE = (40, 40, 60, 60), (0, 40, 9, 60)


@pytest.mark.parametrize(
    ("frames", "boxes", "labelled"),
    [
        ([1, 3, 5, 7], [AT_EDGE], "x.x.x.x."),
        ([1, 4, 8], [INSIDE], "x..x...x"),
        ([1], [AT_EDGE], "x......."),
        ([], [], "........"),
        ([3, 4, 5], [INSIDE], "..xxx..."),  # labelling started and stopped
        ([3, 4, 5], [AT_EDGE], "xxxxxxxx"),  # the object came and went
        ([1, 2, 3, 7, 8], [INSIDE], "xxxxxxxx"),  # it was hidden
        ([1, 2, 3, 7, 8], [INSIDE, AT_EDGE], "xxx...xx"),
    ],
)
def test_a_frame_with_no_line_is_empty_or_unlabelled(frames, boxes, labelled):
    listed = [Annotation(t, track, box) for t in frames for track, box in enumerate(boxes)]
    labels = VideoLabels(listed, (100, 100))
    assert "".join(".x"[labels.is_labelled(frame)] for frame in range(1, 9)) == labelled


def test_what_lies_beside_gt_txt_gives_its_size_and_classes(read, tmp_path):
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt/labels.txt").write_text("mouse\nrat\n")
    info = "\ufeff[sequence]\r\n  frameRate = 29,97 ; NTSC\r\n  imWidth={}\r\n  imHeight={}\r\n"
    for size, line, box in (
        ((2560, 720), "1,1,21,401,60,80,1,2,1", (10, 200, 40, 240)),
        ((640, 180), "1,1,6,101,15,20,1,2,1", (10, 200, 40, 240)),
    ):
        (tmp_path / "seqinfo.ini").write_text(info.format(*size))
        assert read(line, "gt/gt.txt") == [(1, 1, box, "rat")]
    assert read_seqinfo(str(tmp_path / "seqinfo.ini")) == (29.97, (180, 640))
    for size, message in (((2560, 720), "may be for the size"), ((640, 360), "another shape")):
        (tmp_path / "seqinfo.ini").write_text(info.format(*size))
        with pytest.raises(SavippError, match=message):
            read("1,1,6,101,15,20", "gt/gt.txt")


def test_a_file_may_be_of_any_length(read):
    lines = (f"{t},{n},{n}.25,100.25,30.25,40.25,1,1,1" for t in range(1, 2001) for n in range(15))
    assert len(text := "\n".join(lines)) > 1 << 20
    assert len(read(text, "gt.txt", folder_of(range(1, 2001)))) == 30_000


SIZE = 24, 40


def drawn(frame, track, corners, category):
    left, top, right, bottom = corners
    inside = np.zeros(SIZE, bool)
    inside[top:bottom, left:right] = True
    inside[top + 1 : bottom - 1, left + 1] = False
    return Annotation(frame, track, corners, category, encode_mask(inside), confidence=0)


def write(folder, name, annotations, footage):
    info = VideoInfo(SIZE, lambda frame: footage.files[frame - 1])
    with writing(name, folder, info) as add:
        for frame in range(1, footage.length + 1):
            add(frame, [each for each in annotations if each.frame == frame])
    return folder / FORMATS[name].file_name


@st.composite
def tracks(draw):
    names = st.sampled_from(
        ["car", "Person", "traffic light", "class 7", "=1+1", "'=1", 'a,"b";é', ""]
    )
    classes = draw(st.dictionaries(st.integers(0, 2**60), names, min_size=1, max_size=4))
    places = st.tuples(st.integers(1, 5), st.sampled_from(list(classes)))
    annotations = []
    for frame, track in sorted(draw(st.sets(places, min_size=1))):
        left, top = draw(st.integers(0, 30)), draw(st.integers(0, 15))
        corners = left, top, left + draw(st.integers(3, 10)), top + draw(st.integers(1, 9))
        annotations.append(drawn(frame, track, corners, classes[track]))
    return annotations


@given(tracks(), st.sampled_from([0, 1, 70]), st.sampled_from([1, 2]))
def test_tracks_come_back_unchanged_from_every_format(annotations, first, step):
    footage = folder_of(range(first, first + 5 * step, step), SIZE)
    objects = [{"id": each.track, "class": each.category} for each in annotations]
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: write(Path(folder), name, annotations, footage) for name in FORMATS}
        # Three formats hold a class's name. For the others it is in the record beside them.
        for names in (["csv", "json", "coco"], FORMATS):
            for name in names:
                labels = read_labels([str(paths[name])], footage)
                back = [each for frame in labels.frames for each in labels.in_frame(frame)]
                fields = 5 if FORMATS[name].has_masks else 4
                assert [each[:fields] for each in back] == [a[:fields] for a in annotations], name
            Path(folder, PREDICTION).write_text(json.dumps({"objects": objects}))


STREET = [
    drawn(frame, track, (left + frame, 2, left + frame + 6, 20), category)
    for frame in (1, 2, 3)
    for track, left, category in ((7, 0, "Pedestrian"), (30, 10, "Car"), (4, 20, "Cyclist"))
]


def test_a_class_has_one_number_whatever_else_is_in_the_video(tmp_path):
    def cyclists(annotations):
        mots = write(tmp_path, "kitti-mots", annotations, FRAMES).read_text().splitlines()
        coco = json.loads(write(tmp_path, "coco", annotations, FRAMES).read_text())
        return mots[-1].split()[2], coco["annotations"][-1]["category_id"]

    with_a_tram = [drawn(1, 99, (0, 0, 5, 5), "Tram"), *STREET]
    assert cyclists(STREET) == cyclists(STREET[2:3]) == cyclists(with_a_tram)


@pytest.mark.parametrize(
    ("name", "kind", "classes"),
    [
        ("mot", "MotChallenge2DBox", None),
        ("mots", "MOTSChallenge", [2, 1]),
        ("kitti-mots", "KittiMOTS", [2, 1]),
        ("kitti", "Kitti2DBox", [4, 1]),
    ],
)
def test_trackeval_reads_our_ids_and_classes(tmp_path, name, kind, classes):
    for place in ("ours/data", "label_02"):
        (tmp_path / place).mkdir(parents=True)
        shutil.copy(write(tmp_path, name, STREET, FRAMES), tmp_path / place / "drive.txt")
    (tmp_path / "evaluate_tracking.seqmap.training").write_text("drive empty 000000 000003\n")
    folders = dict.fromkeys(["GT_FOLDER", "TRACKERS_FOLDER"], str(tmp_path))
    config = {"SEQ_INFO": {"drive": 3}, "GT_LOC_FORMAT": "{gt_folder}/label_02/drive.txt"}
    dataset = getattr(trackeval.datasets, kind)(
        folders | config | {"SKIP_SPLIT_FOL": True, "TRACKERS_TO_EVAL": ["ours"]}
    )
    raw = dataset.get_raw_seq_data("ours", "drive")
    assert [ids[:2].tolist() for ids in raw["tracker_ids"]] == [[7, 30]] * 3
    if classes:
        assert [each[:2].tolist() for each in raw["tracker_classes"]] == [classes] * 3


def test_pycocotools_and_datumaro_read_our_ids_and_classes(tmp_path):
    import datumaro

    for place in ("annotations", "images"):
        (tmp_path / place).mkdir()
    path = write(tmp_path, "coco", STREET, FRAMES).rename(tmp_path / "annotations/instances_a.json")
    expected, coco = [(a.frame, a.track, a.category) for a in STREET], COCO(path)
    assert [
        (each["image_id"], each["track_id"], coco.cats[each["category_id"]]["name"])
        for each in coco.anns.values()
    ] == expected
    dataset = datumaro.Dataset.import_from(str(tmp_path), "coco_instances")
    names = dataset.categories()[datumaro.AnnotationType.label]
    assert sorted(
        (int(item.id), each.attributes["track_id"], names[each.label].name)
        for item in dataset
        for each in item.annotations
        if each.type == datumaro.AnnotationType.mask
    ) == sorted(expected)
