"""From boxes to findings, thresholds, labels, positions and the page. The detector is scripted."""

import contextlib
import csv
import io
import json
import shutil
import subprocess

import lxml.html
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import contents, put
from PIL import Image

from mmcfm.cli import main
from mmcfm.data import checking, findings, roles, source
from mmcfm.data.records import Box, Dataset, Photo
from mmcfm.evaluation import recall
from mmcfm.evaluation.scoring import Matches
from mmcfm.reports import colours, terminal

CLASSES, PARENTS = ('insulator', 'broken', '</script>'), {'broken': ['insulator']}
BOXES = [
    Box('broken', (20, 20, 40, 40), score=0.9),
    Box('broken', (150, 70, 170, 90), score=0.8),  # on no insulator
    Box('</script>', (22, 20, 42, 40), score=0.7),  # the first spot again
    Box('broken', (70, 20, 90, 40), score=0.4),
    Box('insulator', (10, 10, 100, 50), score=0.35),
]


class Scripted:
    classes, defects, parents = CLASSES, CLASSES[1:], PARENTS
    model, tile, weights_digest = None, None, 'abc'

    def __init__(self, *_, **__):
        self.thresholds = {}

    def __call__(self, image):
        shows = image.getbbox()  # None for a black photo
        return [box for box in BOXES if shows and box.score >= self.thresholds[box.label]]


@pytest.fixture
def detect(src, out, monkeypatch):
    """Over a black photo, and a grey one that is stored on its side, with a position and time."""
    monkeypatch.setattr('mmcfm.jobs.detect.Detector', Scripted)
    (src / 'images').mkdir(parents=True)
    Image.new('RGB', (200, 100)).save(src / 'a.png')
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8825).update({1: 'S', 2: (33.0, 30.0, 0.0), 3: 'E', 4: (151.0, 15.0, 0.0)})
    exif.get_ifd(0x8769).update({0x9003: '2026:03:04 05:06:07', 0x9011: '+10:00'})
    Image.new('RGB', (100, 200), 'grey').save(src / 'images/b #1.jpg', exif=exif)

    def run(*flags):
        main([*map(str, ('detect', 'config', __file__, src, '--out', out, *flags))])
        return json.loads((out / 'detections.json').read_text())['photos'][0]

    return run


def scores(boxes):
    return [(box['score'], box['finding']) for box in boxes]


def test_a_defect_on_no_insulator_is_set_aside_and_one_spot_is_one_finding(detect, capsys):
    photo = detect()
    assert scores(photo['boxes']) == [(0.9, 1), (0.7, 1), (0.4, 3), (0.35, 4)]
    assert scores(photo['set_aside']) == [(0.8, 2)]
    assert 'Set aside: 1, on no detected insulator' in capsys.readouterr().out


def test_anywhere_keeps_it(detect):
    assert (0.8, 2) in scores(detect('--anywhere')['boxes'])


def test_an_insulator_below_the_threshold_still_carries_its_defects(detect):
    assert scores(detect('--threshold', 0.85)['boxes']) == [(0.9, 1)]


def test_thresholds_come_from_the_scores_of_the_same_weights(detect, tmp_path, src, out, refusal):
    own, other = (
        dict(weights_sha256='abc', thresholds=dict(broken=0.5)),
        dict(weights_sha256='x', thresholds={}),
    )
    put(file := tmp_path / 'scores.json', other | dict(others=[]))
    assert 'other weights' in refusal(
        'detect', 'config', __file__, src, '--out', out, '--thresholds', file
    )
    put(file, other | dict(others=[own]))
    assert [box['score'] for box in detect('--thresholds', file)['boxes']] == [0.9, 0.7, 0.35]


@pytest.mark.parametrize('format', ['coco', 'yolo', 'voc'])
def test_findings_become_labels_that_prepare_reads(detect, out, format):
    detect('--format', format)
    dataset = checking.check(source.read(folder := out / 'model-labelled'), strict=True)
    blank, found = sorted(dataset.photos, key=lambda photo: len(photo.boxes))
    assert not blank.boxes and found.size_wh == (200, 100) and found.path.name == 'b #1.jpg'
    assert [box.label for box in found.boxes] == ['broken', 'broken', 'insulator']
    np.testing.assert_allclose(
        [box.xyxy for box in found.boxes], [BOXES[at].xyxy for at in (0, 3, 4)], atol=1e-3
    )
    assert any(b'model-labelled' in content for content in contents(folder).values())


def test_no_position_is_written_unless_asked_for(detect, out):
    detect('--format', 'coco')
    for name, content in contents(out).items():
        assert not any(text in content for text in (b'151.25', b'2026-03', b'2026:03', b'Exif')), (
            name
        )


def test_positions_go_into_the_table_and_a_map(detect, out):
    detect('--positions')
    row = next(csv.DictReader((out / 'detections.csv').read_text('utf-8-sig').splitlines()))
    assert (row['latitude'], row['longitude']) == ('-33.5', '151.25')
    assert row['time'] == '2026-03-04T05:06:07+10:00'
    placed, unplaced = json.loads((out / 'detections.geojson').read_text())['features']
    assert placed['geometry'] == dict(type='Point', coordinates=[151.25, -33.5])
    assert placed['properties']['findings'] == 2 and unplaced['geometry'] is None


def test_the_page_links_every_finding_to_its_photo(detect, out):
    detect()
    page = lxml.html.parse(out / 'report.html')
    titles = ['broken 0.90', 'broken 0.40', 'insulator 0.35', 'broken 0.80']
    assert page.xpath('//figcaption/b/text()') == titles and len(page.xpath('//script')) == 1
    assert {Image.open(out / link).size for link in page.xpath('//figure/a/@href')} == {(200, 100)}
    assert all((out / picture).is_file() for picture in page.xpath('//figure//img/@src'))


DRIVER = """<script>addEventListener('load', () => setTimeout(() => {
  const seen = [], form = document.forms[0], boxes = form.querySelectorAll('[type=checkbox]');
  const look = () => seen.push([...document.querySelectorAll('figure')]
    .filter(each => each.offsetHeight)
    .map(each => each.querySelector('b').textContent.slice(-4)).join());
  look();
  boxes[3].click(); look();
  boxes[0].click(); look();
  form.score.value = 0.6;
  form.score.dispatchEvent(new Event('input', {bubbles: true})); look();
  boxes[1].click(); look();
  document.title = JSON.stringify(seen);
}))</script>"""


@pytest.mark.skipif(not shutil.which('chromium'), reason='needs chromium on the PATH')
def test_the_filters_work_in_a_browser(detect, out, tmp_path):
    detect()
    put(page := out / 'driven.html', (out / 'report.html').read_text('utf-8') + DRIVER)
    flags = '--headless --no-sandbox --disable-gpu --disable-background-networking --no-first-run'
    flags += ' --disable-component-update --virtual-time-budget=2000 --dump-dom'
    command = ['chromium', *flags.split(), f'--user-data-dir={tmp_path / "profile"}', page.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    assert json.loads(lxml.html.fromstring(shown).findtext('.//title')) == [
        '0.90,0.40',
        '0.90,0.40,0.80',
        '0.90,0.40,0.35,0.80',
        '0.90,0.80',
        '0.90',  # its second box is of the class that is still ticked
    ]


@pytest.mark.parametrize(('on', 'off', 'required'), [(60, 1, True), (60, 5, False), (5, 0, False)])
def test_a_parent_is_required_only_where_the_labels_show_it(on, off, required):
    photos = [Photo(None, [BOXES[0], BOXES[4]])] * on + [Photo(None, [BOXES[1], BOXES[4]])] * off
    assert roles.required_parents(Dataset([*CLASSES], photos), ['broken']) == (
        PARENTS if required else {}
    )


@st.composite
def detections(draw):
    x, y, width, height = (draw(st.integers(1, 40)) for _ in range(4))
    return Box(
        draw(st.sampled_from(CLASSES)), (x, y, x + width, y + height), score=draw(st.floats(0, 1))
    )


@given(st.lists(detections(), max_size=12))
def test_grouping_loses_no_box_and_merges_no_insulators(boxes):
    found = findings.group(boxes, dict.fromkeys(CLASSES, 0.3), CLASSES[1:], PARENTS)
    assert sorted(id(box) for each in found for box in each.boxes) == sorted(
        id(box) for box in boxes if box.score >= 0.3
    )
    for each in found:
        assert each.lead.score == max(box.score for box in each.boxes)
        assert len(each.boxes) == 1 or all(box.label != 'insulator' for box in each.boxes)


@pytest.mark.parametrize(
    ('wanted', 'threshold', 'found', 'alarms'),
    [(0.5, 0.698, 50, 0), (0.75, 0.398, 75, 25), (1, 0.398, 75, 25)],
)
def test_the_threshold_for_a_recall_on_a_case_worked_by_hand(wanted, threshold, found, alarms):
    """Of four defects, three are found. One false alarm is on an insulator, and one is not."""
    string, spot, beside, away = (BOXES[at].xyxy for at in (4, 0, 3, 1))
    truth = [np.array([[*spot, 1, 0]])] * 4
    rows = [(spot, 0.9)], [(spot, 0.7), (away, 0.95)], [(spot, 0.4)], [(beside, 0.6)]
    seen = [
        np.array([[*string, 0, 0.9], *([*xyxy, 1, score] for xyxy, score in each)]) for each in rows
    ]
    table = recall.tables(Matches(truth, seen, 3), CLASSES, CLASSES[1:], PARENTS, wanted)
    assert table['thresholds'] == dict(broken=pytest.approx(threshold, abs=2e-4))
    chosen = dict(threshold=table['thresholds']['broken'], found=found, false_alarms=alarms)
    assert chosen in table['recall']['broken'] and table['recall']['broken'][-1]['found'] == 25


def test_defects_are_alarming_and_a_class_keeps_its_colour():
    names = ['insulator', 'broken', 'pollution-flashover', 'tower']
    every = colours.colours_of(names, names[1:3])
    assert [every[name] in colours.ALARMING for name in names] == [False, True, True, False]
    assert len({*every.values()}) == 4 and every == colours.colours_of(names[::-1], names[1:3])
    assert colours.colours_of(names[:2], names[1:2]).items() <= every.items()


@given(st.lists(st.text('abc -[]', min_size=1, max_size=90), min_size=2, max_size=14))
def test_any_table_fits_80_columns_and_keeps_its_figures(names):
    figures = [f'{at}.25' for at in range(100, 99 + len(names))]
    with contextlib.redirect_stdout(text := io.StringIO()):
        terminal.print_table(names, [[names[0], *figures]])
    assert max(map(len, text.getvalue().splitlines())) <= 80
    assert [word for word in text.getvalue().split() if word.endswith('.25')] == figures
