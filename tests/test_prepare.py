import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmcfm.cli import main
from mmcfm.data import images, splits
from mmcfm.data.records import Box, Photo
from mmcfm.jobs.prepare import prepare


def put(path, content=None):
    """Write text, or without it a 100x50 photo."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        Image.effect_noise((100, 50), 40).convert('RGB').save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), 'utf-8')


def voc(*objects, size=(100, 50)):
    box = '<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>'
    items = ''.join(
        f'<object><name>{name}</name>{box.format(*xyxy)}</object>' for name, *xyxy in objects
    )
    return '<annotation><size><width>{}</width><height>{}</height></size>{}</annotation>'.format(
        *size, items
    )


def coco(names, categories=('insulator', 'defect'), **annotation):
    return dict(
        categories=[dict(id=number, name=name) for number, name in enumerate(categories)],
        images=[
            dict(id=number, file_name=name, width=100, height=50)
            for number, name in enumerate(names)
        ],
        annotations=[
            dict(
                id=number,
                image_id=number,
                category_id=categories.index('defect'),
                bbox=[10, 5, 20.5, 30],
            )
            | annotation
            for number in range(len(names))
        ],
    )


def labels(out, *split_names):
    """file_name -> [(class, bbox)], as written."""
    found = {}
    for split in split_names or ('train', 'val', 'test'):
        document = json.loads((out / f'{split}.json').read_text())
        names = {category['id']: category['name'] for category in document['categories']}
        for image in document['images']:
            assert (out / 'images' / image['file_name']).is_file()
            found[image['file_name']] = [
                (names[box['category_id']], box['bbox'])
                for box in document['annotations']
                if box['image_id'] == image['id']
            ]
    return found


def actions(out):
    return Counter(problem['action'] for problem in json.loads((out / 'problems.json').read_text()))


@pytest.fixture
def src(tmp_path):
    return tmp_path / 'src'


@pytest.fixture
def out(tmp_path):
    return tmp_path / 'out'


@pytest.fixture
def voc_src(src):
    for number in range(10):
        put(src / f'JPEGImages/{number}.jpg')
        put(src / f'Annotations/{number}.xml', voc(('defect', 10, 5, 30.5, 35)))
    return src


def test_voc_splits_70_20_10_and_prints_counts(voc_src, out, capsys):
    main(['prepare', str(voc_src), '--out', str(out)])
    assert labels(out) == {f'{number}.jpg': [('defect', [10, 5, 20.5, 30])] for number in range(10)}
    assert [len(labels(out, split)) for split in ('train', 'val', 'test')] == [7, 2, 1]
    assert 'split photos defect' in (printed := ' '.join(capsys.readouterr().out.split()))
    assert 'train 7 7 val 2 2 test 1 1' in printed


def test_cplid_layout_merges_label_files_and_keeps_namesakes_apart(src, out, tmp_path):
    for folder in ('Defective', 'Normal'):
        put(src / folder / 'images/1.jpg')
    put(src / 'Defective/labels/defect/1.xml', voc(('defect', 1, 2, 3, 4)))
    put(src / 'Defective/labels/insulator/1.xml', voc(('insulator', 0, 0, 9, 9)))
    put(src / 'Normal/labels/1.xml', voc(('insulator', 5, 5, 9, 9)))
    put(src / 'Defective/images/2.jpg')
    put(src / 'Normal/labels/2.xml', voc(('insulator', 5, 5, 9, 9)))  # its own photo is gone
    put(tmp_path / 'lists/train.txt', 'Defective/images/1.jpg\n')
    put(tmp_path / 'lists/val.txt', 'C:\\data\\Normal\\images\\1.jpg\r\n')
    prepare(src, out, lists=tmp_path / 'lists')
    assert labels(out, 'train') == {
        'Defective/images/1.jpg': [('defect', [1, 2, 2, 2]), ('insulator', [0, 0, 9, 9])]
    }
    assert (
        labels(out, 'val')
        == labels(out, 'test')
        == {'Normal/images/1.jpg': [('insulator', [5, 5, 4, 4])]}
    )
    assert actions(out) == {'label skipped': 1, 'photo skipped': 1}


def test_voc_image_sets_are_kept_and_the_fallback_is_said(voc_src, out, capsys):
    put(voc_src / 'ImageSets/Main/trainval.txt', '\n'.join('01234567'))
    put(voc_src / 'ImageSets/Main/test.txt', '8\n9\n')
    main(['prepare', str(voc_src), '--out', str(out)])
    assert set(labels(out, 'test')) == set(labels(out, 'val')) == {'8.jpg', '9.jpg'}
    assert 'val.json repeats test' in capsys.readouterr().err


def test_a_photo_listed_on_both_sides_is_held_out(voc_src, out):
    put(voc_src / 'train.txt', '0\n1\n')
    put(voc_src / 'val.txt', '1\nabsent\n')
    prepare(voc_src, out)
    assert set(labels(out, 'val')) == {'1.jpg'} and '1.jpg' not in labels(out, 'train')
    assert actions(out) == {'kept in val only': 1, 'line skipped': 1, 'added to train': 8}


@pytest.mark.parametrize(
    ('label_file', 'photo'),
    [
        ('{}.json', 'images/{}.jpg'),
        ('annotations/instances_{}2017.json', '{0}2017/{0}.jpg'),
        ('{}/_annotations.coco.json', '{0}/{0}.jpg'),
    ],
)
def test_coco_layouts_match_classes_by_name(src, out, label_file, photo):
    mask = dict(segmentation=[[10, 5, 30, 5, 30, 35]], area=300, iscrowd=1)
    for split, order in dict(train=('insulator', 'defect'), val=('defect', 'insulator')).items():
        put(src / photo.format(split))
        put(src / label_file.format(split), coco([f'{split}.jpg'], order, **mask))
    prepare(src, out)
    for split in ('train', 'val'):
        [(name, boxes)] = labels(out, split).items()
        assert Path(name).name == f'{split}.jpg' and boxes == [('defect', [10, 5, 20.5, 30])]
    assert mask.items() <= json.loads((out / 'val.json').read_text())['annotations'][0].items()


def test_preparing_a_prepared_folder_changes_nothing(voc_src, out, tmp_path):
    put(voc_src / 'train.txt', '\n'.join('01234567'))
    put(voc_src / 'val.txt', '8\n9')
    prepare(voc_src, out)
    prepare(out, tmp_path / 'again')
    for name in ('train.json', 'val.json', 'test.json', 'problems.json'):
        assert (out / name).read_bytes() == (tmp_path / 'again' / name).read_bytes()


def test_a_file_name_cannot_lead_out_of_the_output(src, out, tmp_path):
    names = ['../../elsewhere/a.jpg', 'b.jpg', 'c.jpg']
    for name in names:
        put((src / 'images' / name).resolve())
    put(src / 'labels.json', coco(names))
    prepare(src, out)
    assert set(labels(out)) == {'elsewhere/a.jpg', 'src/images/b.jpg', 'src/images/c.jpg'}


@pytest.mark.parametrize('layout', ['{kind}/{split}', '{split}/{kind}'])
@pytest.mark.parametrize(
    ('names_file', 'names', 'expected'),
    [
        ('data.yaml', 'names: [no, 绝缘子]', ('no', '绝缘子')),
        ('data.yaml', 'names:\n  1: b\n  0: a', ('a', 'b')),
        ('classes.txt', '\ufeffa\r\nb\r\n', ('a', 'b')),
        ('notes.md', '', ('0', '1')),
    ],
)
def test_yolo(src, out, layout, names_file, names, expected):
    put(src / names_file, names)
    for split, row in dict(train='0 0.5 0.5 0.2 0.4', val='1 0.1 0.2 0.3 0.2 0.2 0.8').items():
        put(src / layout.format(kind='images', split=split) / '1.jpg')
        put(src / layout.format(kind='labels', split=split) / '1.txt', row)
    put(src / layout.format(kind='images', split='train') / 'background.jpg')
    prepare(src, out)
    assert list(labels(out, 'train').values()) == [[(expected[0], [40, 15, 20, 20])], []]
    assert list(labels(out, 'val').values()) == [[(expected[1], [10, 10, 20, 30])]]


def test_label_files_named_like_splits_are_not_split_lists(src, out):
    for stem in ('train_01', 'test_01', 'val'):
        put(src / f'{stem}.jpg')
        put(src / f'{stem}.txt', '0 0.5 0.5 0.2 0.4')
    prepare(src, out)
    assert list(labels(out).values()) == [[('0', [40, 15, 20, 20])]] * 3


def test_a_coco_file_outside_the_splits_is_not_left_out_silently(src, out):
    for name in ('train', 'val', 'flight7'):
        put(src / f'{name}.jpg')
        put(src / f'{name}.json', coco([f'{name}.jpg']))
    prepare(src, out)
    assert set(labels(out)) == {'train.jpg', 'val.jpg'} and actions(out) == {'file skipped': 1}


def test_unusable_photos_and_boxes_are_listed(voc_src, out):
    cut = voc_src / 'JPEGImages/0.jpg'
    cut.write_bytes(cut.read_bytes()[:1500])
    put(voc_src / 'Annotations/1.xml', voc(('defect', 90, 5, 120, 35), ('defect', 200, 5, 220, 35)))
    put(voc_src / 'Annotations/2.xml', voc(('defect', 1, 1, 9, 9), size=(200, 100)))
    prepare(voc_src, out)
    assert set(labels(out)) == {f'{number}.jpg' for number in (1, *range(3, 10))}
    assert labels(out)['1.jpg'] == [('defect', [90, 5, 10, 30])]
    assert actions(out) == {'photo skipped': 2, 'box clipped': 1, 'box skipped': 1}


@pytest.mark.parametrize(
    ('file', 'content', 'cause'),
    [
        ('1.xml', '<annotation><object>', 'not valid XML'),
        ('1.xml', voc(('defect', 'nan', 1, 2, 3)), 'four numbers'),
        ('1.xml', voc(('', 1, 1, 2, 3)), 'no <name>'),
        ('1.txt', '0 .5 .5 .1 .1\n0 .5 .5', 'line 2'),
        ('1.txt', '0 50 25 10 10', 'fractions'),
        ('labels.json', '{"images": [', 'not valid JSON'),
        ('labels.json', '{"images": []}', "no 'categories'"),
        ('labels.json', coco(['1.jpg'], bbox=[1, 2]), 'four numbers'),
        ('labels.json', coco(['1.jpg'], category_id=7), 'category_id 7'),
        ('labels.json', coco(['1.jpg'], ('defect', None)), 'empty name'),
    ],
)
def test_bad_labels_name_the_file_and_write_nothing(src, out, refusal, file, content, cause):
    put(src / '1.jpg')
    put(src / file, content)
    line = refusal('prepare', src, '--out', out)
    assert file in line and cause in line and not out.exists()


def test_an_output_folder_is_never_taken_over(voc_src, out, refusal):
    assert 'outside the source' in refusal('prepare', voc_src, '--out', voc_src / 'out')
    put(out / 'mine.txt', 'precious')
    assert 'other files' in refusal('prepare', voc_src, '--out', out)
    (out / 'mine.txt').unlink()
    prepare(voc_src, out)
    prepare(voc_src, out)
    assert 'differs' in refusal('prepare', voc_src, '--out', out, '--seed', 1)
    assert len(labels(out)) == 10


@given(st.integers(0, 200), st.integers(0, 200), st.integers(0, 99))
def test_drawn_splits_keep_their_shares_of_each_class(normal, defective, seed):
    photos = [Photo(Path(), [Box(label, ())]) for label in 'a' * normal + 'b' * defective]
    splits.draw([[photo] for photo in photos], seed)
    counts = Counter((photo.split, photo.boxes[0].label) for photo in photos)
    for split, share in splits.SHARES.items():
        assert abs(counts[split, 'a'] - share * normal) < 2
        assert abs(counts[split, 'b'] - share * defective) < 2


@pytest.mark.parametrize('orientation', range(1, 9))
def test_photos_are_turned_as_the_host_turns_them(tmp_path, scene, orientation):
    import mmcv

    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(scene).save(file := tmp_path / 'photo.jpg', exif=exif)
    hosts = mmcv.imfrombytes(file.read_bytes(), channel_order='rgb')
    assert images.checked_size(file) == hosts.shape[1::-1]
    assert np.abs(images.read_rgb(file).astype(int) - hosts).mean() < 0.5


def test_sixteen_bit_grey_keeps_its_tones(tmp_path):
    Image.fromarray(np.array([[0, 0x8000, 0xFFFF]], np.uint16)).save(tmp_path / 'deep.png')
    assert images.read_rgb(tmp_path / 'deep.png')[0, :, 1].tolist() == [0, 128, 255]
