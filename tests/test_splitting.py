import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import labels, put, voc
from PIL import Image, ImageOps

from mmcfm import weather
from mmcfm.data import groups, images, prepared, scenes, twins
from mmcfm.data.records import Box, Photo
from mmcfm.errors import UserError
from mmcfm.jobs.augment import augment
from mmcfm.jobs.prepare import prepare

COPIES = [
    ImageOps.mirror,
    ImageOps.flip,
    lambda image: image.rotate(90, expand=True),
    lambda image: image.rotate(-90, expand=True),
    lambda image: image.rotate(3),
    lambda image: image.resize((200, 200)),
    lambda image: ImageOps.pad(image, (300, 300), color='grey'),
    lambda image: image.crop((0.07 * image.width, 0, image.width, 0.93 * image.height)),
    lambda image: Image.fromarray(weather.apply(np.asarray(image), 'fog', 1, 0)),
]


def drawn(seed):
    return Image.fromarray(scenes.draw(np.random.default_rng(seed))[0])


def save(image, path):
    put(path.with_suffix('.xml'), voc(('defect', 10, 5, 30, 35), size=image.size))
    image.save(path, quality=50)


def split_of(out):
    return {name: split for split in ('test', 'val', 'train') for name in labels(out, split)}


def test_copies_stay_with_their_photo_whatever_their_names(src, out):
    names = iter(np.random.default_rng(0).permutation(1000))
    families = [[f'{next(names)}.jpg' for _ in range(1 + len(COPIES))] for _ in range(10)]
    for seed, family in enumerate(families):
        photo = drawn(seed)
        for name, image in zip(family, (photo, *(copy(photo) for copy in COPIES)), strict=True):
            save(image, src / name)
    prepare(src, out)
    sides = [{split_of(out)[name] for name in family} for family in families]
    assert Counter(' '.join(each) for each in sides) == dict(train=7, val=2, test=1)


def test_strangers_and_blank_photos_are_no_twins():
    photos = [*map(drawn, range(40)), *(Image.new('RGB', size) for size in ((1, 1), (300, 9)))]
    numbers = np.arange(len(photos))
    twins.merge(np.stack([twins.print_of(photo) for photo in photos]), numbers)
    assert len(set(numbers)) == len(photos)


def test_a_given_split_is_kept_without_the_twins_of_its_held_out_photos(
    src, out, tmp_path, refusal
):
    for name, image in dict(
        a=drawn(0), b=drawn(1), held=drawn(2), twin=ImageOps.mirror(drawn(2)), unlisted=drawn(3),
        unlisted_twin=drawn(2).resize((200, 150)), twin_of_a=ImageOps.flip(drawn(0)),
    ).items():  # fmt: skip
        save(image, src / f'{name}.jpg')
    put(src / 'train.txt', 'a\nb\ntwin\ntwin_of_a')
    put(src / 'val.txt', 'held')
    prepare(src, out, strict=True)
    assert sorted(labels(out, 'train')) == ['a.jpg', 'b.jpg', 'twin_of_a.jpg', 'unlisted.jpg']
    listed = json.loads((out / 'problems.json').read_text())
    assert [Path(each['file']).stem for each in listed if 'held.jpg' in each['cause']] == [
        'twin',
        'unlisted_twin',
    ]

    augment(src, tmp_path / 'from-source', weathers=['fog'])
    with pytest.raises(UserError, match=r'made from twin\.jpg'):
        prepared.open_extra(tmp_path / 'from-source', out)
    prepare(src, tmp_path / 'all', group_by='none')
    assert len(labels(tmp_path / 'all', 'train')) == 6
    assert '--group-by none' in refusal(
        'prepare', src, '--out', tmp_path / 'no', '--group-by', 'folder'
    )


def test_folders_stay_whole(src, out):
    for seed in range(12):
        save(drawn(seed), src / f'tower {seed % 3}' / f'{seed}.jpg')
    prepare(src, out, group_by='folder')
    towers = {(name.split('/')[0], split) for name, split in split_of(out).items()}
    assert sorted(split for _, split in towers) == ['train', 'train', 'val']


def test_generated_images_follow_their_source(src, out):
    records = [dict(id=at, file_name=f'{at}.jpg') for at in range(30)]
    for record in records[:10]:
        record['source'] = 'drone'  # another program's use of the key
    for record in records:
        put(src / record['file_name'])  # unrelated noise: only the records can tell
    for at, record in enumerate(records[10:]):
        origin = src / f'{at % 10}.jpg'
        record |= dict(source=origin.name) if at < 10 else dict(source_sha256=images.digest(origin))
    boxes = [dict(image_id=0, category_id=1, bbox=[1, 1, 9, 9])]
    put(src / 'a.json', dict(images=records, annotations=boxes, categories=[dict(id=1, name='a')]))
    prepare(src, out)
    sides = [split_of(out)[f'{at}.jpg'] for at in range(30)]
    assert sides[:10] == sides[10:20] == sides[20:] and sides.count('train') == 21


@given(st.integers(0, 200), st.integers(0, 200), st.integers(0, 99))
def test_drawn_splits_keep_their_shares_of_each_class(normal, defective, seed):
    photos = [Photo(Path(), [Box(label, ())]) for label in 'a' * normal + 'b' * defective]
    groups.draw([[photo] for photo in photos], seed)
    counts = Counter((photo.split, photo.boxes[0].label) for photo in photos)
    for split, share in groups.SHARES.items():
        assert abs(counts[split, 'a'] - share * normal) < 2
        assert abs(counts[split, 'b'] - share * defective) < 2


@given(st.integers(0, 999))
def test_groups_of_any_size_leave_a_rare_class_in_every_split(seed):
    rng = np.random.default_rng(seed)

    def group(size, *names):
        return [Photo(Path(), [Box(name, ()) for name in names]) for _ in range(size)]

    made = [group(100, 'a'), *(group(size, 'a') for size in rng.integers(1, 9, 60))]
    made += [group(size, 'a', 'rare') for size in rng.integers(1, 4, 10)]
    groups.draw(made, seed)
    photos = [photo for each in made for photo in each]
    rare = [photo for photo in photos if len(photo.boxes) == 2]
    for split, share in groups.SHARES.items():
        assert np.mean([photo.split == split for photo in photos]) == pytest.approx(share, abs=0.03)
        assert (
            0 < np.mean([photo.split == split for photo in rare]) == pytest.approx(share, abs=0.12)
        )
