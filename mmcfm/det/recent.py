"""What the transforms that remember samples have in common."""


def identity_of(sample: dict) -> object:
    return sample.get('img_path') or sample.get('img_id', object())
