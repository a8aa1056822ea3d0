"""Fixes for what some trainer needs and others do not."""

from dataclasses import replace

from detcheck.model import paths
from detcheck.repair.editor import Editor
from detcheck.repair.fixes.images import rewrite_image
from detcheck.repair.fixes.registry import fixes
from detcheck.rules.registry import Hit

_MARGIN = 0.01  # of the image, which Ultralytics allows


@fixes("image-trailing-bytes")
def cut_trailing_bytes(editor: Editor, rule: str, hit: Hit) -> None:
    from detcheck.images.rewrite import without_trailing_bytes

    rewrite_image(editor, rule, hit, without_trailing_bytes, "cut them off")


@fixes("image-not-jpeg")
def rename_as_jpeg(editor: Editor, rule: str, hit: Hit) -> None:
    """The next pass finds that content and label disagree with the new name, and mends both."""
    path = hit.file or ""
    renamed = path.rpartition(".")[0] + ".jpg"
    taken = editor.workspace.source[paths.parent(path)].by_name
    if not editor.options.in_place and paths.name_of(renamed) not in taken:
        editor.record(rule, path, "changed", hit.message, hit.entry, path, renamed)
        editor.workspace.move(path, renamed)
        editor.held_entries.add(hit.entry)


@fixes("keypoint-out-of-image")
def unlabel_keypoints(editor: Editor, rule: str, hit: Hit) -> None:
    shape = editor.shape(hit.box)
    keypoints = tuple(
        point if all(-_MARGIN <= value <= 1 + _MARGIN for value in point[:2]) else (0.0, 0.0, 0.0)
        for point in shape.keypoints
    )
    editor.update(hit.box, rule, hit.message, replace(shape, keypoints=keypoints))
